"""The GMM scorer: MFCC or PLP features, a linear transform, and diagonal Gaussian mixtures."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.codebooks import Codebooks
from stationvoice.acoustic.gmm import DiagonalGmms
from stationvoice.features.filterbank import Filterbank
from stationvoice.features.mfcc import FrontEnd
from stationvoice.kernels.arrays import require


class GmmScorer(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="mixtures"):
    """A `Scorer` whose scores are GMM log densities."""

    front_end: FrontEnd
    mixtures: DiagonalGmms
    codebooks: Codebooks | None = None  # with these, each "state" of the mixtures is one shared Gaussian

    scores_are_relative: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require(len(self.front_end.projection) == self.mixtures.dimensions, "the features do not fit the mixtures")
        require(not self.codebooks or self.codebooks.sizes.sum() == self.mixtures.states, "the codebooks do not fit")

    @property
    def bank(self) -> Filterbank:
        """The filterbank whose energies it takes."""
        return self.front_end.config.bank

    @property
    def states(self) -> int:
        """The number of tied states."""
        return (self.codebooks or self.mixtures).states

    def score(self, energies: np.ndarray) -> np.ndarray:
        """Convert mel energies [frames, bands] to log likelihoods, float32 [frames, states]."""
        scores = self.mixtures.score(self.front_end.features(energies))
        return self.codebooks.score(scores) if self.codebooks else scores

    def describe(self) -> str:
        """Summarise its size for a person to read."""
        bits = 8 * self.mixtures.mean_codes.itemsize
        shared = " shared" if self.codebooks else ""
        gaussians = len(self.mixtures.constants)
        return f"{gaussians:,}{shared} Gaussians of {self.mixtures.dimensions} dimensions, {bits}-bit"
