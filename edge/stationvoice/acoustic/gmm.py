"""Diagonal-covariance Gaussian mixture models (GMMs), scored straight from their 8-bit codes."""

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.tying import MAX_STATES
from stationvoice.kernels import simd
from stationvoice.kernels.arrays import check_floats, check_integers, check_shape, require
from stationvoice.kernels.jit import kernel
from stationvoice.kernels.simd import WIDTH

MAX_GAUSSIANS = 200_000
_CHUNK = 4 * WIDTH  # frames scored together: their features stay in the first-level cache


class DiagonalGmms(Struct, frozen=True, forbid_unknown_fields=True):
    """One GMM for each tied state, stored state after state. A state's score is that of its best Gaussian:

        score = constant - sum((inverse_deviation * (x - mean)) ** 2) / 2
        mean = mean_offset + mean_step * mean_code
        inverse_deviation = (root_step * root_code) ** 2

    Bundles hold uint8 codes. Training passes float32 "codes" with steps of one.
    """

    sizes: np.ndarray  # [states] the number of Gaussians in each
    constants: np.ndarray  # [gaussians] log weight plus log normaliser
    mean_codes: np.ndarray  # [gaussians, dimensions]
    root_codes: np.ndarray  # [gaussians, dimensions]
    scales: np.ndarray  # [3, dimensions] mean_offset, mean_step, root_step

    def __post_init__(self) -> None:
        check_integers("sizes", self.sizes, range(1, MAX_GAUSSIANS + 1), None)
        gaussians = int(self.sizes.sum())
        require(0 < len(self.sizes) <= MAX_STATES, f"there must be 1 to {MAX_STATES} states")
        require(gaussians <= MAX_GAUSSIANS, f"there are more than {MAX_GAUSSIANS} Gaussians")
        check_floats("constants", self.constants, gaussians)
        check_floats("scales", self.scales, 3, None)
        require(self.constants.dtype == self.scales.dtype == np.float32, "constants and scales must be float32")
        for name, codes in (("mean_codes", self.mean_codes), ("root_codes", self.root_codes)):
            check_shape(name, codes, gaussians, self.dimensions)
            require(codes.dtype in (np.uint8, np.float32), f"{name} must be uint8 or float32")

    @property
    def states(self) -> int:
        """The number of mixtures."""
        return len(self.sizes)

    @property
    def dimensions(self) -> int:
        """The length of a feature vector."""
        return self.scales.shape[1]

    def score(self, features: np.ndarray) -> np.ndarray:
        """Convert features, float32 [frames, dimensions], to log likelihoods [frames, states]."""
        check_shape("features", features, None, self.dimensions)
        sizes = self.sizes.astype(np.int32)
        return _score(features, sizes, self.constants, self.mean_codes, self.root_codes, self.scales)


@kernel
def _score(
    features: np.ndarray,
    sizes: np.ndarray,
    constants: np.ndarray,
    mean_codes: np.ndarray,
    root_codes: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    """Each SIMD lane holds one frame, so a Gaussian is decoded once for many frames and no sum crosses lanes."""
    frames, dimensions = features.shape
    scores = np.empty((frames, len(sizes)), np.float32)
    columns = np.zeros((_CHUNK // WIDTH, dimensions, WIDTH), np.float32)
    slope, intercept = np.zeros(dimensions, np.float32), np.zeros(dimensions, np.float32)
    best = np.empty(_CHUNK, np.float32)
    for first in range(0, frames, _CHUNK):
        count = min(_CHUNK, frames - first)
        blocks = (count + WIDTH - 1) // WIDTH
        for t in range(count):
            for d in range(dimensions):
                columns[t // WIDTH, d, t % WIDTH] = features[first + t, d] - scales[0, d]
        g = 0
        for state in range(len(sizes)):
            for block in range(blocks):
                simd.store(best, block * WIDTH, simd.repeat(-1e30))  # finite, whatever the model holds
            for _ in range(sizes[state]):
                for d in range(dimensions):
                    root = scales[2, d] * np.float32(root_codes[g, d])
                    slope[d] = root * root
                    intercept[d] = -slope[d] * scales[1, d] * np.float32(mean_codes[g, d])
                for block in range(blocks):
                    distance = simd.repeat(-2 * constants[g])
                    for d in range(dimensions):
                        x = simd.load(columns, (block * dimensions + d) * WIDTH)
                        x = simd.multiply_add(x, simd.repeat(slope[d]), simd.repeat(intercept[d]))
                        distance = simd.multiply_add(x, x, distance)
                    score = distance * simd.repeat(-0.5)
                    simd.store(best, block * WIDTH, simd.maximum(score, simd.load(best, block * WIDTH)))
                g += 1
            for t in range(count):
                scores[first + t, state] = best[t]
    return scores
