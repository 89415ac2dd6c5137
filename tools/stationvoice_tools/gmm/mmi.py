"""Lattice-free boosted maximum mutual information (MMI), for either scorer:

    log P(segment | its own states) - log P(segment | any sequence of states)

The first term is the numerator and the second the denominator. A path gains a little, the *boost*, for each frame where
its phone is wrong, which enforces a margin. See Povey et al. (2008) for boosting, and (2016) for lattice-free MMI.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import STATES_PER_PHONE, Tying
from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel

_SLACK = 4  # frames that a boundary of the alignment may move
_LEAK = 1e-4  # leaky HMM: this share may jump to any node at any frame, so that no path is impossible
_NEGLIGIBLE = 1e-7  # a node with a smaller share of the probability passes none on


class StateLoop(NamedTuple):
    """The denominator graph: a bigram of tied states, as sparse arcs."""

    first_arc: np.ndarray  # [states + 1]
    targets: np.ndarray
    weights: np.ndarray
    initial: np.ndarray  # [states]
    final: np.ndarray

    @classmethod
    def of(cls, follows: np.ndarray) -> StateLoop:
        """`follows[a, b]` counts changes from state a to b. Its last row and column stand for a segment's edges."""
        probabilities = follows / np.maximum(follows.sum(axis=1, keepdims=True), 1)
        sources, targets = np.nonzero(follows[:-1, :-1])
        first_arc = offsets(np.bincount(sources, minlength=len(follows) - 1))
        weights = probabilities[sources, targets], probabilities[-1, :-1] + _LEAK, (follows[:-1, -1] > 0) + _LEAK
        return cls(first_arc.astype(np.uint32), targets.astype(np.uint32), *(w.astype(np.float32) for w in weights))


class BoostedMmi:
    """The gradient of the boosted MMI loss."""

    def __init__(self, tying: Tying, examples: Iterable[np.ndarray], scale: float, boost: float) -> None:
        """`examples` are the frame-level states of many segments, for the bigram. `scale` is the acoustic scale."""
        edge = tying.states
        follows = np.zeros((edge + 1, edge + 1), np.float32)
        for states in examples:
            sequence = np.concatenate([[edge], states[np.diff(states, prepend=-1) != 0], [edge]])
            np.add.at(follows, (sequence[:-1], sequence[1:]), 1)
        self._loop, self._scale, self._boost = StateLoop.of(follows), scale, boost
        self._phone_starts = np.append(0, tying.tree_starts()[::STATES_PER_PHONE])

    def errors(self, scores: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The loss's gradient by one segment's scaled [frames, states] scores: denominator less numerator occupancy."""
        likelihoods = np.exp(_scaled_and_boosted(scores, states, self._phone_starts, self._scale, self._boost))
        occupancy = loop_occupancy(likelihoods, self._loop)
        subtract_chain_occupancy(likelihoods, states, occupancy)
        return occupancy


@kernel
def _scaled_and_boosted(
    scores: np.ndarray, states: np.ndarray, phone_starts: np.ndarray, scale: float, boost: float
) -> np.ndarray:
    """Scale and boost the scores, and bring each frame's to between -15 and 0, so that no product underflows."""
    scores = scores.copy()
    for t in range(len(scores)):
        row, phone = scores[t], np.searchsorted(phone_starts, states[t], side="right")
        row[phone_starts[phone - 1] : phone_starts[phone]] -= np.float32(boost / scale)
        best = row[0]
        for state in range(len(row)):
            best = max(best, row[state])
        for state in range(len(row)):
            row[state] = max(np.float32(scale) * (row[state] - best), np.float32(-15))
    return scores


@kernel
def loop_occupancy(likelihoods: np.ndarray, loop: StateLoop) -> np.ndarray:
    """[frames, states] posteriors in the denominator, by forward-backward. Self-loops are free, as in the decoder."""
    frames, states = likelihoods.shape
    first_arc, targets, weights, initial, final = loop
    forward = np.empty((frames, states), np.float32)
    arriving, leak = initial.copy(), np.float32(_LEAK / states)
    for t in range(frames):
        row, total = forward[t], np.float32(0)
        for s in range(states):
            row[s] = arriving[s] * likelihoods[t, s]
            total += row[s]
        for s in range(states):
            row[s] /= total
            arriving[s] = row[s] + leak
        for s in range(states):
            if row[s] > _NEGLIGIBLE:
                for arc in range(first_arc[s], first_arc[s + 1]):
                    arriving[targets[arc]] += row[s] * weights[arc]
    backward, ahead = final.copy(), np.empty(states, np.float32)
    for t in range(frames - 1, -1, -1):
        row, total, jump = forward[t], np.float32(0), np.float32(0)
        for s in range(states):
            row[s] *= backward[s]
            ahead[s] = backward[s] * likelihoods[t, s]
            total += row[s]
            jump += ahead[s]
        for s in range(states):
            row[s] /= total
            ahead[s] /= jump
            backward[s] = ahead[s] + leak
        for s in range(states if t else 0):
            if forward[t - 1, s] > _NEGLIGIBLE:
                onward = np.float32(0)
                for arc in range(first_arc[s], first_arc[s + 1]):
                    onward += weights[arc] * ahead[targets[arc]]
                backward[s] += onward
    return forward


@kernel
def subtract_chain_occupancy(likelihoods: np.ndarray, labels: np.ndarray, occupancy: np.ndarray) -> None:
    """Subtract the numerator's posteriors from `occupancy`. Each boundary in `labels` may move by `_SLACK` frames."""
    frames = len(labels)
    chain, places = np.empty(frames, np.int32), np.empty(frames, np.int32)
    nodes = 0
    for t in range(frames):
        if t == 0 or labels[t] != labels[t - 1]:
            chain[nodes] = labels[t]
            nodes += 1
        places[t] = nodes - 1
    forward, backward = np.zeros((frames, nodes + 1)), np.zeros(nodes + 1)
    forward[0, 0] = backward[nodes - 1] = 1
    for t in range(1, frames):
        for n in range(places[max(0, t - _SLACK)], places[min(frames - 1, t + _SLACK)] + 1):
            forward[t, n] = (forward[t - 1, n] + forward[t - 1, n - 1]) * likelihoods[t, chain[n]]
        forward[t] /= forward[t].sum()
    for t in range(frames - 1, -1, -1):
        total = 0.0
        for n in range(nodes):
            total += forward[t, n] * backward[n]
        for n in range(nodes):
            occupancy[t, chain[n]] -= forward[t, n] * backward[n] / total
            backward[n] *= likelihoods[t, chain[n]] / total if forward[t, n] else 0.0
        for n in range(nodes):
            backward[n] += backward[n + 1]
