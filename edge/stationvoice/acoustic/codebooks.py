"""Tied mixtures: the states of one decision tree share a codebook of Gaussians, and each has its own weights."""

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.gmm import MAX_GAUSSIANS
from stationvoice.acoustic.tying import MAX_STATES
from stationvoice.kernels.arrays import check_integers, offsets, require
from stationvoice.kernels.jit import kernel

WEIGHT_STEP = 0.05  # nats


class Codebooks(Struct, frozen=True, forbid_unknown_fields=True):
    """Each state's weights over its codebook. A state's score is that of its best weighted Gaussian."""

    sizes: np.ndarray  # [codebooks] Gaussians in each
    users: np.ndarray  # [codebooks] states that share each
    weights: np.ndarray  # minus the log mixture weights, in WEIGHT_STEP, state after state

    def __post_init__(self) -> None:
        check_integers("sizes", self.sizes, range(1, MAX_GAUSSIANS + 1), None)
        check_integers("users", self.users, range(1, MAX_STATES + 1), len(self.sizes))
        require(0 < self.states <= MAX_STATES, f"there must be 1 to {MAX_STATES} states")
        check_integers("weights", self.weights, range(256), int(self.sizes.astype(int) @ self.users.astype(int)))

    @property
    def states(self) -> int:
        """The number of tied states."""
        return int(self.users.sum())

    def score(self, densities: np.ndarray) -> np.ndarray:
        """Convert log densities [frames, gaussians] to log likelihoods [frames, states]."""
        require(densities.shape[1] == self.sizes.sum(), "the codebooks do not fit the Gaussians")
        firsts = np.repeat(offsets(self.sizes)[:-1].astype(np.uint32), self.users)
        sizes = np.repeat(self.sizes.astype(np.uint32), self.users)
        return _best_weighted(densities, firsts, sizes, np.float32(WEIGHT_STEP) * self.weights.astype(np.float32))


@kernel
def _best_weighted(densities: np.ndarray, firsts: np.ndarray, sizes: np.ndarray, costs: np.ndarray) -> np.ndarray:
    scores = np.empty((len(densities), len(firsts)), np.float32)
    for t in range(len(densities)):
        row, at = densities[t], np.uint32(0)
        for state in range(len(firsts)):
            best = np.float32(-np.inf)
            for i in range(sizes[state]):
                best = max(best, row[firsts[state] + i] - costs[at + i])
            scores[t, state], at = best, at + sizes[state]
    return scores
