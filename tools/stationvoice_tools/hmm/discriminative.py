"""Frame-level maximum mutual information: move the Gaussians and the projection so that the right state wins.

Maximum likelihood fits each state to its own frames. This step also pushes rival states away from them, by Adam on

    log softmax(SCALE * score + log prior)[aligned state]
"""

import functools
from typing import NamedTuple

import numpy as np

from stationvoice.arrays import offsets
from stationvoice.jit import kernel
from stationvoice_tools.hmm.gaussians import Gaussians, best_gaussian
from stationvoice_tools.hmm.likelihood import Estimate
from stationvoice_tools.hmm.pieces import Pieces
from stationvoice_tools.hmm.workspace import Workspace, fingerprint

_SCALE = 0.5
_SHARDS_AT_ONCE = 8  # shuffled together, with a checkpoint after each such round
_BATCH = 4096
_PARTS = 4  # of a batch, worked on side by side. Fixed, so that the model does not depend on the number of cores
_RATES = (1e-2, 5e-3, 2e-3, 3e-4)  # constants, means, log sharpness, projection
_MIN_ERROR = 1e-3  # a state with a smaller share of a frame's error gets no gradient
_MOMENTUM, _DECAY = 0.9, 0.99


class _Progress(NamedTuple):
    values: np.ndarray  # every parameter, end to end
    momentum: np.ndarray
    energy: np.ndarray
    counts: np.ndarray  # rounds and steps done


def discriminate(estimate: Estimate, pieces: Pieces, passes: int, work: Workspace) -> tuple[np.ndarray, Gaussians]:
    """The new projection and Gaussians."""
    return _Trainer(estimate, pieces, work).train(passes)


class _Trainer:
    def __init__(self, estimate: Estimate, pieces: Pieces, work: Workspace) -> None:
        self._estimate, self._pieces, self._work = estimate, pieces, work
        self._table, self._size = estimate.tying.table().ravel(), estimate.projection.shape[1]
        model = estimate.gaussians
        self._start = (model.constants, model.means, np.log(model.sharpness), np.zeros_like(estimate.projection))
        self._bounds = offsets(np.array([part.size for part in self._start]))
        counts = np.ones(estimate.tying.states)
        for shard in work.map(pieces.shard, range(pieces.batches)):
            counts += np.bincount(self._table[shard.contexts], minlength=len(counts))
        self._log_priors = np.log(counts / counts.sum()).astype(np.float32)
        # The projection moves in whitened coordinates, since neighbouring frames are nearly the same.
        spliced = self._frames(0)[0].astype(np.float64)
        strengths, directions = np.linalg.eigh(spliced.T @ spliced / max(1, len(spliced)))
        self._whitening = (directions / np.sqrt(strengths + 1e-4 * strengths.mean() + 1e-6)).T.astype(np.float32)

    def train(self, passes: int) -> tuple[np.ndarray, Gaussians]:
        random = np.random.default_rng(0)
        order = [int(index) for _ in range(passes) for index in random.permutation(self._pieces.count)]
        rounds = [order[i : i + _SHARDS_AT_ONCE] for i in range(0, len(order), _SHARDS_AT_ONCE)]
        name = f"discriminative-{fingerprint(self._estimate.key, passes, _SCALE, _RATES,2)}"
        values = np.concatenate([part.ravel() for part in self._start])
        fresh = _Progress(values, np.zeros_like(values), np.zeros_like(values), np.zeros(2, int))
        progress = self._work.load(name, _Progress) or fresh
        remaining = range(progress.counts[0], len(rounds))
        for number in self._work.track(remaining, len(remaining), "discriminative training"):
            self._one_round(progress, rounds[number], pace=1 - number / len(rounds))
            self._work.save(name, progress)
        return self._model(progress.values)

    def _one_round(self, progress: _Progress, shards: list[int], pace: float) -> None:
        spliced, states = (np.concatenate(part) for part in zip(*self._work.map(self._frames, shards), strict=True))
        rates = np.repeat(np.array(_RATES, np.float32) * np.float32(pace), np.diff(self._bounds))
        order = np.random.default_rng(progress.counts[0]).permutation(len(states))
        for batch in np.array_split(order, max(1, len(order) // _BATCH)):
            gradient = functools.partial(self._gradient, *self._model(progress.values), spliced, states)
            total = functools.reduce(np.add, self._work.map(gradient, np.array_split(batch, _PARTS)))
            progress.counts[1] += 1
            _adam(progress.values, progress.momentum, progress.energy, total, rates, progress.counts[1])
        progress.counts[0] += 1

    def _frames(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        shard = self._pieces.shard(index)
        return shard.spliced(self._size), self._table[shard.contexts]

    def _parts(self, values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, self._bounds[1:-1])
        return [part.reshape(start.shape) for part, start in zip(parts, self._start, strict=True)]

    def _model(self, values: np.ndarray) -> tuple[np.ndarray, Gaussians]:
        constants, means, log_sharpness, shift = self._parts(values)
        first = self._estimate.gaussians
        constants = constants + (log_sharpness - self._start[2]).sum(axis=1)  # each Gaussian stays normalised
        gaussians = Gaussians(first.sizes, constants, means, np.exp(log_sharpness))
        return self._estimate.projection + shift @ self._whitening, gaussians

    def _gradient(
        self, projection: np.ndarray, model: Gaussians, spliced: np.ndarray, states: np.ndarray, frames: np.ndarray
    ) -> np.ndarray:
        inputs = spliced[frames]
        features = inputs @ projection.T
        shares = model.scorer().score(features)
        shares *= np.float32(_SCALE)
        shares += self._log_priors
        shares -= shares.max(axis=1, keepdims=True)
        np.exp(np.maximum(shares, np.float32(-30), out=shares), out=shares)  # tiny floats are slow
        gradient = np.zeros(self._bounds[-1], np.float32)
        *of_gaussians, of_shift = self._parts(gradient)
        of_features = _backward(features, shares, states[frames], offsets(model.sizes), *model[1:], *of_gaussians)
        of_shift[:] = of_features.T @ inputs @ self._whitening.T
        return gradient


@kernel
def _backward(
    features: np.ndarray,
    shares: np.ndarray,
    states: np.ndarray,
    starts: np.ndarray,
    constants: np.ndarray,
    means: np.ndarray,
    sharpness: np.ndarray,
    of_constants: np.ndarray,
    of_means: np.ndarray,
    of_log_sharpness: np.ndarray,
) -> np.ndarray:
    """Add up the Gaussians' gradients, and return those of the features. `shares` are unnormalised posteriors."""
    of_features = np.zeros_like(features)
    for t in range(len(features)):
        x, of_x, total = features[t], of_features[t], np.float32(0)
        for state in range(shares.shape[1]):
            total += shares[t, state]
        least, kept = np.float32(_MIN_ERROR) * total, np.float32(0)
        for state in range(shares.shape[1]):
            shares[t, state] *= shares[t, state] > least
            kept += shares[t, state]
        shares[t, states[t]] -= kept  # errors must add up to nothing, or the projection would shrink all features
        for state in range(shares.shape[1]):
            if shares[t, state]:
                error = -shares[t, state] / total
                g = best_gaussian(x, starts[state], starts[state + 1], constants, means, sharpness)
                of_constants[g] += error
                for d in range(len(x)):
                    z = sharpness[g, d] * (x[d] - means[g, d])
                    of_means[g, d] += error * z * sharpness[g, d]
                    of_x[d] -= error * z * sharpness[g, d]
                    of_log_sharpness[g, d] += error * (np.float32(1) - z * z)
    return of_features


@kernel
def _adam(
    values: np.ndarray, momentum: np.ndarray, energy: np.ndarray, gradient: np.ndarray, rates: np.ndarray, step: int
) -> None:
    correction = np.float32(np.sqrt(1 - _DECAY**step) / (1 - _MOMENTUM**step))
    for i in range(len(values)):
        momentum[i] += np.float32(1 - _MOMENTUM) * (gradient[i] - momentum[i]) + np.float32(1e-20)
        energy[i] += np.float32(1 - _DECAY) * (gradient[i] * gradient[i] - energy[i]) + np.float32(1e-20)
        values[i] += rates[i] * correction * momentum[i] / (np.sqrt(energy[i]) + np.float32(1e-3))
