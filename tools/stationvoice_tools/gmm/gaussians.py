"""Diagonal GMMs in floating point: statistics, maximum-likelihood re-estimation, and mixture splitting."""

from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.gmm import DiagonalGmms
from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.acoustic.tying import SILENCE
from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel

_VARIANCE_FLOOR = 0.02  # of the variance over all states
_PRIOR_FRAMES = 10.0  # a Gaussian's variance is smoothed towards its state's, with the weight of this many frames
_MIN_FRAMES = 3.0  # a Gaussian with fewer is dropped
_FRAMES_TO_SPLIT = 40.0  # for each Gaussian that a state is to have
_OCCUPANCY_POWER = 0.4  # a state's share of the Gaussians grows as its frames to this power
_SILENCE_SHARE = 3.0  # times its usual share: silence has one state for every kind of noise
_SPLIT_DISTANCE = 0.2  # standard deviations


class Gaussians(NamedTuple):
    """The GMMs of all tied states, one after another, in float32. `DiagonalGmms` gives the formula."""

    sizes: np.ndarray  # [states] how many Gaussians each has
    constants: np.ndarray  # [gaussians] log weight plus log normaliser
    means: np.ndarray  # [gaussians, dimensions]
    inverse_deviations: np.ndarray  # [gaussians, dimensions]

    @classmethod
    def flat(cls, states: int, dimensions: int) -> Gaussians:
        """One standard normal Gaussian for each state."""
        shape = states, dimensions
        return cls._of(np.ones(states), np.ones(states), np.zeros(shape), np.ones(shape))

    @classmethod
    def decoded(cls, mixtures: DiagonalGmms) -> Gaussians:
        """The float parameters of stored GMMs, which may be quantised."""
        offset, mean_step, root_step = mixtures.scales
        means, inverse_deviations = offset + mean_step * mixtures.mean_codes, (root_step * mixtures.root_codes) ** 2
        return cls(mixtures.sizes.astype(np.int32), mixtures.constants, means, inverse_deviations)

    @classmethod
    def _of(cls, sizes: np.ndarray, weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Gaussians:
        constants = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        return cls(sizes.astype(np.int32), *(array.astype(np.float32) for array in (constants, means, variances**-0.5)))

    def unweighted(self) -> Gaussians:
        """Each Gaussian as a state of its own, without its mixture weight."""
        ones = np.ones(len(self.means))
        return self._of(ones, ones, self.means, self.inverse_deviations.astype(np.float64) ** -2)

    def scorer(self) -> DiagonalGmms:
        """The same GMMs in the runtime's form, not quantised."""
        scales = np.repeat(np.array([[0], [1], [1]], np.float32), self.means.shape[1], axis=1)
        return DiagonalGmms(self.sizes, self.constants, self.means, np.sqrt(self.inverse_deviations), scales)

    def assign(self, features: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The best Gaussian of each frame's state. The scorer also uses the best one, and not their sum."""
        return _assign(features, states, offsets(self.sizes), self.constants, self.means, self.inverse_deviations)

    def statistics(self, features: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The `moments` of each Gaussian, from [frames, dimensions] features and their [frames] states."""
        return moments(features, self.assign(features, states), len(self.means))

    def updated(self, statistics: np.ndarray, total: int = 0) -> Gaussians:
        """The maximum-likelihood model, split towards `total` Gaussians. A state at most doubles."""
        by_state = np.add.reduceat(statistics, offsets(self.sizes)[:-1])
        overall = statistics.sum(axis=0)
        floor = variance_floor(overall)
        shares = by_state[:, 0] ** _OCCUPANCY_POWER
        shares[SILENCE] *= _SILENCE_SHARE
        wanted = np.minimum(_apportion(total, shares), by_state[:, 0] // _FRAMES_TO_SPLIT)
        random = np.random.default_rng(len(statistics))
        states = []
        for own, pooled, size in zip(np.split(statistics, offsets(self.sizes)[1:-1]), by_state, wanted, strict=True):
            if pooled[0] < _MIN_FRAMES:
                pooled = overall
            own = own[own[:, 0] >= _MIN_FRAMES]
            states.append(_fit_state(own if len(own) else pooled[None], pooled, floor, int(size), random))
        sizes = np.array([len(weights) for weights, _, _ in states])
        return self._of(sizes, *(np.concatenate(part) for part in zip(*states, strict=True)))


def state_means(mixtures: DiagonalGmms) -> np.ndarray:
    """[states, dimensions]: the weighted mean of each state's Gaussians."""
    model = Gaussians.decoded(mixtures)
    weights = np.exp(model.constants - np.log(model.inverse_deviations).sum(axis=1, dtype=float))[:, None]
    starts = offsets(model.sizes)[:-1]
    return np.add.reduceat(weights * model.means, starts) / np.add.reduceat(weights, starts)


def mean_and_variance(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and variances that rows of `moments` stand for."""
    means, squares = np.split(statistics[..., 1:] / np.maximum(statistics[..., :1], 1e-10), 2, axis=-1)
    return means, squares - means**2


def variance_floor(overall: np.ndarray) -> np.ndarray:
    """The least variance in each dimension, from the `moments` of all frames."""
    return _VARIANCE_FLOOR * mean_and_variance(overall)[1] + 1e-6


def _apportion(total: int, shares: np.ndarray) -> np.ndarray:
    """Give each state one Gaussian, and divide the rest of `total` by `shares`."""
    return 1 + np.round(max(0, total - len(shares)) * shares / shares.sum())


def _fit_state(
    own: np.ndarray, pooled: np.ndarray, floor: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One state's weights, means and variances, with its heaviest Gaussians split to reach `size`."""
    counts = own[:, :1]
    means, variances = mean_and_variance(own)
    variances = (counts * variances + _PRIOR_FRAMES * mean_and_variance(pooled)[1]) / (counts + _PRIOR_FRAMES)
    variances = np.maximum(variances, floor)
    weights = counts[:, 0] / counts.sum()
    heaviest = np.argsort(-weights, kind="stable")[: max(0, size - len(own))]
    shifts = _SPLIT_DISTANCE * np.sqrt(variances[heaviest]) * random.standard_normal(means[heaviest].shape)
    weights[heaviest] /= 2
    means[heaviest] += shifts
    return (
        np.concatenate([weights, weights[heaviest]]),
        np.concatenate([means, means[heaviest] - 2 * shifts]),
        np.concatenate([variances, variances[heaviest]]),
    )


@kernel
def moments(features: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """[count, 1 + 2 * dimensions]: each class's frame count, sum of features, and sum of their squares."""
    dimensions = features.shape[1]
    rows = np.zeros((count, 1 + 2 * dimensions))
    for t in range(len(features)):
        row, x = rows[classes[t]], features[t]
        row[0] += 1
        for d in range(dimensions):
            row[1 + d] += x[d]
        for d in range(dimensions):
            row[1 + dimensions + d] += x[d] * x[d]
    return rows


@kernel
def _assign(
    features: np.ndarray,
    states: np.ndarray,
    starts: np.ndarray,
    constants: np.ndarray,
    means: np.ndarray,
    inverse_deviations: np.ndarray,
) -> np.ndarray:
    chosen = np.empty(len(features), np.int32)
    for t in range(len(features)):
        chosen[t] = best_gaussian(
            features[t], starts[states[t]], starts[states[t] + 1], constants, means, inverse_deviations
        )
    return chosen


@kernel
def best_gaussian(
    x: np.ndarray, first: int, end: int, constants: np.ndarray, means: np.ndarray, inverse_deviations: np.ndarray
) -> int:
    """The index, from `first` up to `end`, of the Gaussian under which the frame `x` is likeliest."""
    best, chosen = -np.inf, first
    for g in range(first, end):
        distance = np.float32(0)
        for d in range(len(x)):
            z = inverse_deviations[g, d] * (x[d] - means[g, d])
            distance += z * z
        if constants[g] - 0.5 * distance > best:
            best, chosen = constants[g] - 0.5 * distance, g
    return chosen


def gmm_state_vectors(scorer: GmmScorer) -> np.ndarray:
    """[states, dimensions]: the mean of each tied state. States that share a codebook get the codebook's mean."""
    means = state_means(scorer.mixtures)
    if scorer.codebooks is None:
        return means
    sizes = scorer.codebooks.sizes
    return (np.add.reduceat(means, offsets(sizes)[:-1]) / sizes[:, None]).repeat(scorer.codebooks.users, axis=0)
