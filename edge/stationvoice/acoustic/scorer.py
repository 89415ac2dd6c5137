"""The scorer interface. A scorer turns an utterance's mel energies into scores of the tied states.

Search, confidence and the service see nothing else of it. A new kind implements `Scorer`, and joins `StoredScorer`.
"""

from typing import ClassVar, Protocol

import numpy as np

from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.acoustic.transformer import TransformerScorer
from stationvoice.features.filterbank import Filterbank


class Scorer(Protocol):
    """An acoustic model."""

    scores_are_relative: ClassVar[bool]  # true if each frame's scores have an arbitrary offset, unlike log densities

    @property
    def bank(self) -> Filterbank:
        """The filterbank whose energies it takes."""

    @property
    def states(self) -> int:
        """The number of tied states."""

    def score(self, energies: np.ndarray) -> np.ndarray:
        """Convert mel energies [frames, bands] to log likelihoods, float32 [frames, states], for one frame or more."""

    def describe(self) -> str:
        """Summarise its kind and size for a person to read."""


StoredScorer = GmmScorer | TransformerScorer  # the kinds that a bundle may hold, told apart by their stored `kind`
