"""The bundle format (.svb): its only reader and writer. docs/bundles.md describes it."""

import importlib.resources
import os
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.scorer import Scorer, StoredScorer
from stationvoice.acoustic.tying import Tying
from stationvoice.bundle.container import Format
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.ncm import PhoneNorms
from stationvoice.decoder.isolated import SearchSettings
from stationvoice.decoder.phone_loop import PhoneLoop
from stationvoice.decoder.vocabulary import Vocabulary
from stationvoice.errors import FormatError
from stationvoice.kernels.arrays import check_floats, check_integers, require
from stationvoice.nlu.language import Language
from stationvoice_bridge.protocol.messages import MAX_BUNDLE_BYTES

SHIPPED = ("standard", "lite")  # the first is the default
_TEST_SAMPLES = range(1000, 16_001)

type Prose = Annotated[str, Meta(max_length=2000)]


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """A corpus that the model was trained on."""

    name: Prose
    licence: Prose
    hours: float
    speakers: int


class Provenance(Struct, frozen=True, forbid_unknown_fields=True):
    """A model's name and licence, and how it was trained."""

    name: Prose
    licence: Prose
    language: Literal["korean", "lexicon"]
    sources: tuple[Source, ...]
    method: Prose


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """The part of a bundle that does not depend on the vocabulary."""

    scorer: StoredScorer
    tying: Tying
    norms: PhoneNorms
    loop: PhoneLoop
    search: SearchSettings
    decision: DecisionSettings
    provenance: Provenance

    def __post_init__(self) -> None:
        require(self.scorer.states == self.tying.states == len(self.loop.fans), "the parts have different states")
        require(len(self.norms.means) == len(self.tying.phones) - 1, "the confidence norms do not fit the phones")


class SelfTest(Struct, frozen=True, forbid_unknown_fields=True):
    """A sound, and the best score of each of its frames on the machine that packed the bundle."""

    samples: np.ndarray  # int8 [samples]
    best_scores: np.ndarray  # [frames]

    def __post_init__(self) -> None:
        check_integers("samples", self.samples, range(-128, 128), None)
        require(len(self.samples) in _TEST_SAMPLES, "the self-test's sound has the wrong length")
        check_floats("best_scores", self.best_scores, None)

    @classmethod
    def of(cls, scorer: Scorer) -> SelfTest:
        """Score a noisy chirp, and keep the result."""
        times = np.arange(2000)
        chirp = 100 * np.sin(np.pi * times**2 / 6000) + np.random.default_rng(0).uniform(-20, 20, len(times))
        return cls(chirp.astype(np.int8), _best_scores(scorer, chirp.astype(np.int8)))

    def check(self, scorer: Scorer) -> None:
        """Raise `FormatError` if the scorer does not reproduce the stored scores."""
        found = _best_scores(scorer, self.samples)
        if found.shape != self.best_scores.shape or not np.allclose(found, self.best_scores, rtol=0.01, atol=0.5):
            raise FormatError("the bundle fails its self-test: it does not score here as it did when it was packed")


class Bundle(Struct, frozen=True, forbid_unknown_fields=True):
    """All that the kiosk loads: a model, its compiled vocabulary and, for whole requests, a language."""

    model: Model
    vocabulary: Vocabulary
    self_test: SelfTest
    language: Language | None = None

    def __post_init__(self) -> None:
        if self.language:
            require(self.language.network.highest_state < self.model.tying.states, "a unit uses an unknown state")
            require(self.language.name_entries.max() < len(self.vocabulary.entries), "a name has no entry")
        require(self.vocabulary.highest_state < self.model.tying.states, "the vocabulary uses an unknown state")


BUNDLE = Format(
    "bundle",
    version=2,
    content=Bundle,
    max_bytes=MAX_BUNDLE_BYTES,
    advice=frozendict({"trained model": "`pack` its folder first"}),
)


def locate(bundle: str | os.PathLike[str] | None) -> Path:
    """Resolve a path, the name of a shipped bundle, or `None` for the default, to a file."""
    if bundle is None or bundle in SHIPPED:
        return Path(str(importlib.resources.files("stationvoice.models") / f"{bundle or SHIPPED[0]}.svb"))
    return Path(bundle)


def _best_scores(scorer: Scorer, samples: np.ndarray) -> np.ndarray:
    return scorer.score(scorer.bank.energies(samples.astype(np.float32) / 128)).max(axis=1)
