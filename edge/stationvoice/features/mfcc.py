"""The GMM's front end: MFCC or PLP cepstra, cepstral mean normalisation (CMN), splicing and a linear projection.

CMN uses this utterance alone, so one passenger never changes the next one's result. Deltas and LDA+MLLT are both linear
in a window of cepstra, so the runtime implements one form: splice, then project.
"""

import functools
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from stationvoice.features import plp
from stationvoice.features.activity import speech_level
from stationvoice.features.filterbank import Filterbank, filterbank
from stationvoice.kernels.arrays import check_floats, require
from stationvoice.kernels.jit import kernel

MAX_DIMENSIONS = 128
_PLP_SCALE = 20.0  # brings PLP cepstra to the range of MFCCs


class FeatureConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of the MFCC or PLP features, as a recipe gives them."""

    rate: Literal[8000, 16000] = 16000
    bands: Annotated[int, Meta(ge=8, le=64)] = 32
    cepstra: Annotated[int, Meta(ge=4, le=64)] = 14
    floor_db: Annotated[float, Meta(ge=5, le=100)] = 32.0  # bands are floored this far under the speech level
    prior_frames: Annotated[float, Meta(ge=0, le=1e6)] = 50.0  # the weight of the CMN prior
    context: Annotated[int, Meta(ge=4, le=15)] = 5  # frames spliced on either side
    kind: Literal["mel", "plp"] = "mel"

    def __post_init__(self) -> None:
        require(self.cepstra <= self.bands, "there cannot be more cepstra than bands")

    @property
    def bank(self) -> Filterbank:
        """The mel filterbank for these settings."""
        return filterbank(self.rate, self.bands)

    @property
    def spliced_size(self) -> int:
        """The length of a spliced vector: a frame's cepstra and those of its context."""
        return (2 * self.context + 1) * self.cepstra

    def gain_normalised_cepstra(self, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert mel energies to gain-independent cepstra [frames, cepstra], and speech weights [frames].

        Bands are floored `floor_db` under the speech level, which makes all quiet backgrounds look alike.
        """
        level, speech = speech_level(energies)
        floored = energies / np.float32(level) + np.float32(10 ** (-self.floor_db / 10))
        if self.kind == "plp":
            loudness = floored ** np.float32(plp.COMPRESSION)
            cepstra = plp.all_pole_cepstra(_project(loudness, plp.autocorrelations(self.cepstra, self.bands)))
            return cepstra * np.float32(_PLP_SCALE), speech
        return _project(np.log(floored), _dct_matrix(self.cepstra, self.bands)), speech

    def normalised_cepstra(self, energies: np.ndarray, cmn_prior: np.ndarray) -> np.ndarray:
        """Return cepstra after CMN, with the edge frames repeated: [frames + 2 * context, cepstra].

        The mean of one short word is mostly its vowels, so the channel is a MAP estimate. With n frames of speech, only
        the share n / (n + prior_frames) of their mean's distance from `cmn_prior` is attributed to the channel.
        """
        cepstra, speech = self.gain_normalised_cepstra(energies)
        cepstra -= cmn_prior
        cepstra -= (speech[:, None] * cepstra).sum(axis=0) / (speech.sum() + np.float32(self.prior_frames))
        return cepstra.take(np.arange(-self.context, len(cepstra) + self.context), axis=0, mode="clip")


class FrontEnd(Struct, frozen=True, forbid_unknown_fields=True, rename={"config": "analysis", "cmn_prior": "typical"}):
    """A trained front end: the feature settings, the CMN prior, and the delta or LDA+MLLT projection."""

    config: FeatureConfig
    cmn_prior: np.ndarray  # [cepstra] the cepstral mean of the training speech
    projection: np.ndarray  # [dimensions, spliced_size]

    def __post_init__(self) -> None:
        check_floats("typical", self.cmn_prior, self.config.cepstra)
        check_floats("projection", self.projection, None, self.config.spliced_size)
        require(0 < len(self.projection) <= MAX_DIMENSIONS, f"features must have 1 to {MAX_DIMENSIONS} dimensions")
        require(self.projection.dtype == self.cmn_prior.dtype == np.float32, "the front end must be float32")

    def features(self, energies: np.ndarray) -> np.ndarray:
        """Convert mel energies [frames, bands] to features [frames, dimensions], for one frame or more."""
        return _project(self.config.normalised_cepstra(energies, self.cmn_prior), self.projection)


@functools.cache
def _dct_matrix(cepstra: int, bands: int) -> np.ndarray:
    """Return the DCT-II as [cepstra, bands]."""
    angles = np.pi / bands * np.outer(np.arange(cepstra), np.arange(bands) + 0.5)
    return (np.sqrt(2 / bands) * np.cos(angles)).astype(np.float32)


@kernel
def _project(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Splice adjacent rows and multiply by `matrix`. BLAS would wake its threads for this small job."""
    width, size = rows.shape[1], matrix.shape[1]
    flat = rows.reshape(rows.size)
    result = np.empty((len(rows) - size // width + 1, len(matrix)), np.float32)
    for t in range(len(result)):
        window = flat[t * width : t * width + size]
        for d in range(len(matrix)):
            total = np.float32(0)
            for i in range(size):
                total += matrix[d, i] * window[i]
            result[t, d] = total
    return result
