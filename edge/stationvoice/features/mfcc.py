"""From one utterance's mel energies to the vectors that the mixtures score.

Normalisation looks at this utterance alone, so one passenger never changes the next one's result. Deltas and
LDA+MLLT are both linear in a window of cepstra, so the runtime knows one form: splice, then project.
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
_PLP_SCALE = 20.0  # brings them to the range of mel cepstra


class FeatureConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of the cepstra, as a recipe gives them."""

    rate: Literal[8000, 16000] = 16000
    bands: Annotated[int, Meta(ge=8, le=64)] = 32
    cepstra: Annotated[int, Meta(ge=4, le=64)] = 14
    floor_db: Annotated[float, Meta(ge=5, le=100)] = 32.0
    prior_frames: Annotated[float, Meta(ge=0, le=1e6)] = 50.0
    context: Annotated[int, Meta(ge=4, le=15)] = 5
    kind: Literal["mel", "plp"] = "mel"

    def __post_init__(self) -> None:
        require(self.cepstra <= self.bands, "there cannot be more cepstra than bands")

    @property
    def bank(self) -> Filterbank:
        return filterbank(self.rate, self.bands)

    @property
    def spliced_size(self) -> int:
        return (2 * self.context + 1) * self.cepstra

    def levelled_cepstra(self, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cepstra [frames, cepstra] that do not depend on gain, and how far each frame counts as speech (0 to 1).

        Bands are floored `floor_db` under the speech level, which makes all quiet backgrounds look alike.
        """
        level, speech = speech_level(energies)
        floored = energies / np.float32(level) + np.float32(10 ** (-self.floor_db / 10))
        if self.kind == "plp":
            loudness = floored ** np.float32(plp.COMPRESSION)
            cepstra = plp.all_pole_cepstra(_project(loudness, plp.autocorrelations(self.cepstra, self.bands)))
            return cepstra * np.float32(_PLP_SCALE), speech
        return _project(np.log(floored), _cosines(self.cepstra, self.bands)), speech

    def normalised_cepstra(self, energies: np.ndarray, cmn_prior: np.ndarray) -> np.ndarray:
        """Cepstra less the estimated channel, with `context` copies of the edge frames on either side.

        The mean of one short word is mostly its vowels. So with n frames of speech, only the share
        n / (n + prior_frames) of its distance from the `cmn_prior` mean is put down to the channel.
        """
        cepstra, speech = self.levelled_cepstra(energies)
        cepstra -= cmn_prior
        cepstra -= (speech[:, None] * cepstra).sum(axis=0) / (speech.sum() + np.float32(self.prior_frames))
        return cepstra.take(np.arange(-self.context, len(cepstra) + self.context), axis=0, mode="clip")


class FrontEnd(Struct, frozen=True, forbid_unknown_fields=True, rename={"config": "analysis", "cmn_prior": "typical"}):
    config: FeatureConfig
    cmn_prior: np.ndarray  # [cepstra] the mean of speech in training
    projection: np.ndarray  # [dimensions, spliced_size]

    def __post_init__(self) -> None:
        check_floats("typical", self.cmn_prior, self.config.cepstra)
        check_floats("projection", self.projection, None, self.config.spliced_size)
        require(0 < len(self.projection) <= MAX_DIMENSIONS, f"features must have 1 to {MAX_DIMENSIONS} dimensions")
        require(self.projection.dtype == self.cmn_prior.dtype == np.float32, "the front end must be float32")

    def features(self, energies: np.ndarray) -> np.ndarray:
        """[frames, bands] -> [frames, dimensions], for one frame or more."""
        return _project(self.config.normalised_cepstra(energies, self.cmn_prior), self.projection)


@functools.cache
def _cosines(cepstra: int, bands: int) -> np.ndarray:
    angles = np.pi / bands * np.outer(np.arange(cepstra), np.arange(bands) + 0.5)
    return (np.sqrt(2 / bands) * np.cos(angles)).astype(np.float32)


@kernel
def _project(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply `matrix` into each window of adjacent rows. BLAS would wake its threads for this small job."""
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
