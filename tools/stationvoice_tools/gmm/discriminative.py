"""Discriminative training of the GMMs and their feature projection, by Adam on the boosted MMI of mmi.py.

Maximum likelihood fits each state to its own frames. This step also pushes competing states away from them.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import Tying
from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.gmm.gaussians import Gaussians, best_gaussian
from stationvoice_tools.gmm.mmi import BoostedMmi
from stationvoice_tools.gmm.shards import Shards

_SCALE = 0.12  # the acoustic scale
_BOOST = 0.25
_SHARDS_AT_ONCE = 8  # shuffled together, with a checkpoint after each such round
_SAMPLE_SHARDS = 64  # from which the denominator's state bigram is counted
_BATCH = 64  # segments
_PARTS = 4  # of a batch, worked on side by side. Fixed, so that the model does not depend on the number of cores
_RATES = (3e-2, 6e-3, 1.2e-3, 1.2e-4)  # constants, means, log inverse deviations, projection
_MIN_ERROR = 1e-3  # a state with a smaller share of a frame's error gets no gradient
_BETA1, _BETA2 = 0.9, 0.99


class InitialModel(NamedTuple):
    """The model that discriminative training starts from. `key` fingerprints it."""

    key: str
    projection: np.ndarray
    tying: Tying
    gaussians: Gaussians


class _Progress(NamedTuple):
    values: np.ndarray  # every parameter, end to end
    momentum: np.ndarray  # Adam's running mean of the gradient
    mean_square: np.ndarray  # and of its square
    counts: np.ndarray  # rounds and steps done


def discriminate(start: InitialModel, shards: Shards, passes: int, work: Workspace) -> tuple[np.ndarray, Gaussians]:
    """Train for `passes` over all shards, with checkpoints. Returns the new projection and Gaussians."""
    return _Trainer(start, shards, work).train(passes)


class _Trainer:
    def __init__(self, start: InitialModel, shards: Shards, work: Workspace) -> None:
        self._start, self._shards, self._work = start, shards, work
        self._table, self._size = start.tying.table().ravel(), start.projection.shape[1]
        model = start.gaussians
        no_shift = np.zeros_like(start.projection)
        self._initial = model.constants, model.means, np.log(model.inverse_deviations), no_shift
        self._bounds = offsets(np.array([part.size for part in self._initial]))
        sampled = range(min(shards.count, 2 * shards.batches, _SAMPLE_SHARDS))
        sample = itertools.chain(*work.map_here(self._labels, sampled))
        self._criterion = BoostedMmi(start.tying, sample, _SCALE, _BOOST)
        # The projection moves in whitened coordinates, since neighbouring frames are nearly the same.
        spliced = shards.shard(0).spliced(self._size).astype(np.float64)
        eigenvalues, eigenvectors = np.linalg.eigh(spliced.T @ spliced / max(1, len(spliced)))
        self._whitening = (eigenvectors / np.sqrt(eigenvalues + 1e-4 * eigenvalues.mean() + 1e-6)).T.astype(np.float32)

    def train(self, passes: int) -> tuple[np.ndarray, Gaussians]:
        random = np.random.default_rng(0)
        order = [int(index) for _ in range(passes) for index in random.permutation(self._shards.count)]
        rounds = [order[i : i + _SHARDS_AT_ONCE] for i in range(0, len(order), _SHARDS_AT_ONCE)]
        name = f"discriminative-{fingerprint(self._start.key, passes, _SCALE, _RATES, _BOOST)}"
        values = np.concatenate([part.ravel() for part in self._initial])
        fresh = _Progress(values, np.zeros_like(values), np.zeros_like(values), np.zeros(2, int))
        progress = self._work.load(name, _Progress) or fresh
        remaining = range(progress.counts[0], len(rounds))
        for number in self._work.track(remaining, len(remaining), "discriminative training"):
            self._one_round(progress, rounds[number], rate_scale=1 - number / len(rounds))
            self._work.save(name, progress)
        return self._model(progress.values)

    def _one_round(self, progress: _Progress, indices: list[int], rate_scale: float) -> None:
        examples = list(itertools.chain(*self._work.map_here(self._examples, indices)))
        rates = np.repeat(np.array(_RATES, np.float32) * np.float32(rate_scale), np.diff(self._bounds))
        order = np.random.default_rng(progress.counts[0]).permutation(len(examples))
        for batch in np.array_split(order, max(1, len(order) // _BATCH)):
            parts = [[examples[i] for i in part] for part in np.array_split(batch, _PARTS) if len(part)]
            gradient = functools.partial(self._gradient, *self._model(progress.values))
            total = functools.reduce(np.add, self._work.map_here(gradient, parts), np.zeros_like(rates))
            progress.counts[1] += 1
            _adam(progress.values, progress.momentum, progress.mean_square, total, rates, progress.counts[1])
        progress.counts[0] += 1

    def _labels(self, index: int) -> list[np.ndarray]:
        return [states for _, states in self._examples(index)]

    def _examples(self, index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each segment's spliced cepstra and tied states."""
        shard = self._shards.shard(index)
        spliced, states = shard.spliced(self._size), self._table[shard.contexts]
        return [(spliced[first:end], states[first:end]) for first, end in itertools.pairwise(shard.starts)]

    def _parts(self, values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, self._bounds[1:-1])
        return [part.reshape(first.shape) for part, first in zip(parts, self._initial, strict=True)]

    def _model(self, values: np.ndarray) -> tuple[np.ndarray, Gaussians]:
        constants, means, log_inverse_deviations, shift = self._parts(values)
        first = self._start.gaussians
        # Each Gaussian stays normalised.
        constants = constants + (log_inverse_deviations - self._initial[2]).sum(axis=1)
        gaussians = Gaussians(first.sizes, constants, means, np.exp(log_inverse_deviations))
        return self._start.projection + shift @ self._whitening, gaussians

    def _gradient(
        self, projection: np.ndarray, model: Gaussians, examples: list[tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        inputs, states = (np.concatenate(part) for part in zip(*examples, strict=True))
        features = inputs @ projection.T
        errors = model.scorer().score(features)
        for first, end in itertools.pairwise(offsets(np.array([len(labels) for _, labels in examples]))):
            errors[first:end] = self._criterion.errors(errors[first:end], states[first:end])
        gradient = np.zeros(self._bounds[-1], np.float32)
        *of_gaussians, of_shift = self._parts(gradient)
        of_features = _backward(features, errors, offsets(model.sizes), *model[1:], *of_gaussians)
        of_shift[:] = of_features.T @ inputs @ self._whitening.T
        return gradient


@kernel
def _backward(
    features: np.ndarray,
    errors: np.ndarray,
    starts: np.ndarray,
    constants: np.ndarray,
    means: np.ndarray,
    inverse_deviations: np.ndarray,
    of_constants: np.ndarray,
    of_means: np.ndarray,
    of_log_inverse_deviations: np.ndarray,
) -> np.ndarray:
    """Accumulate the Gaussians' gradients into the `of_` arrays, and return that of the features.

    `errors` is [frames, states]: the denominator's occupancy less the numerator's.
    """
    of_features = np.zeros_like(features)
    for t in range(len(features)):
        x, of_x, row = features[t], of_features[t], errors[t]
        # The errors that are kept must still sum to zero, or the projection would shrink all features.
        pushed, pulled = np.float32(0), np.float32(0)
        for state in range(len(row)):
            row[state] = row[state] if abs(row[state]) > np.float32(_MIN_ERROR) else np.float32(0)
            pushed += max(row[state], np.float32(0))
            pulled -= min(row[state], np.float32(0))
        for state in range(len(row) if pushed and pulled else 0):
            if row[state]:
                error = -row[state] * (pulled / pushed if row[state] > 0 else np.float32(1))
                g = best_gaussian(x, starts[state], starts[state + 1], constants, means, inverse_deviations)
                of_constants[g] += error
                for d in range(len(x)):
                    z = inverse_deviations[g, d] * (x[d] - means[g, d])
                    of_means[g, d] += error * z * inverse_deviations[g, d]
                    of_x[d] -= error * z * inverse_deviations[g, d]
                    of_log_inverse_deviations[g, d] += error * (np.float32(1) - z * z)
    return of_features


@kernel
def _adam(
    values: np.ndarray,
    momentum: np.ndarray,
    mean_square: np.ndarray,
    gradient: np.ndarray,
    rates: np.ndarray,
    step: int,
) -> None:
    """One step of Adam (Kingma and Ba, 2015) up the gradient, in place."""
    correction = np.float32(np.sqrt(1 - _BETA2**step) / (1 - _BETA1**step))
    for i in range(len(values)):
        momentum[i] += np.float32(1 - _BETA1) * (gradient[i] - momentum[i]) + np.float32(1e-20)
        mean_square[i] += np.float32(1 - _BETA2) * (gradient[i] * gradient[i] - mean_square[i]) + np.float32(1e-20)
        values[i] += rates[i] * correction * momentum[i] / (np.sqrt(mean_square[i]) + np.float32(1e-3))
