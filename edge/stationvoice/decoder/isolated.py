"""Isolated-word recognition: Viterbi beam search by token passing over the vocabulary's three trees, with n-best.

One kernel makes three passes. The first finds, for every frame, the best way to get there by silence and fillers.
The second runs backwards, and finds the best way from every frame to the end by an ending and silence. The third
runs the names between the two. So each name keeps its own best score, although all share one set of endings.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.tying import SILENCE
from stationvoice.decoder.vocabulary import PrefixTree, Vocabulary
from stationvoice.kernels.arrays import offsets, require
from stationvoice.kernels.jit import kernel

type Penalty = Annotated[float, Meta(ge=-1e3, le=1e3)]

_LOG_ZERO = np.float32(-np.inf)
_PRUNING = np.array([_LOG_ZERO, 0], np.float32)  # added to a token, indexed by whether it survives
_UNROLLED = 2  # children handled without a branch: nine nodes in ten have no more


class SearchSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The beam and penalties of the isolated-word search, in units of log likelihood."""

    beam: Annotated[float, Meta(ge=1, le=1e6)] = 150.0
    max_tokens: Annotated[int, Meta(ge=10, le=10**7)] = 4000  # the beam narrows while more are alive
    state_penalty: Penalty = -1.0
    filler_penalty: Penalty = 45.0
    ending_penalty: Penalty = 35.0


class Hypothesis(NamedTuple):
    """One entry of the n-best list, with its best path."""

    entry: int  # an index into the vocabulary's entries
    score: float  # log likelihood, relative to silence throughout
    start: int  # the name's frames, without filler, ending or silence
    end: int
    node: int  # where its pronunciation ends in the name tree


class _Graph(NamedTuple):
    """A prefix tree, laid out for the kernel."""

    states: np.ndarray
    parents: np.ndarray
    first_child: np.ndarray
    first_exit: np.ndarray
    exit_joints: np.ndarray
    exit_labels: np.ndarray

    @classmethod
    def of(cls, tree: PrefixTree) -> _Graph:
        nodes = np.arange(len(tree.states))
        parents = np.concatenate([[0], np.repeat(nodes, tree.children)])
        first_exit = offsets(np.bincount(tree.exit_nodes, minlength=len(nodes)))
        arrays = (parents, offsets(tree.children, first=1), first_exit, tree.exit_joints, tree.exit_labels)
        indices = (array.astype(np.uint32) for array in arrays)  # unsigned, they skip numba's test for negatives
        return cls(tree.states.astype(np.uint16, copy=False), *indices)


class IsolatedWordDecoder:
    """Finds the best names in an utterance. It keeps no state between utterances, so threads may share one."""

    def __init__(self, vocabulary: Vocabulary, settings: SearchSettings) -> None:
        self._settings = settings
        self.entries, self._joints = len(vocabulary.entries), vocabulary.joints
        self._highest_state = vocabulary.highest_state
        self._openings = _Graph.of(vocabulary.openings)
        self._names = _Graph.of(vocabulary.names)
        self._endings = _Graph.of(vocabulary.endings)

    def decode(self, scores: np.ndarray, count: int, before: np.ndarray | None = None) -> list[Hypothesis]:
        """Return the best `count` entries for scores [frames, states], best first, and any that tie with the last.

        `before` [frames + 1] is the score of all that precedes a name at each frame; by default, silence and fillers.
        """
        require(scores.ndim == 2 and scores.shape[1] > self._highest_state, "the scores do not fit the vocabulary")
        settings = self._settings
        if before is None:
            before = self._margin(scores, self._openings, 1, settings.filler_penalty, backwards=False)[:, 0].copy()
        after = self._margin(scores, self._endings, self._joints, settings.ending_penalty, backwards=True)
        after = after[::-1].copy()
        for beam in (settings.beam, np.inf):  # a very short clip can end before any surviving token is through a name
            totals, traces = np.full(self.entries, _LOG_ZERO), np.zeros((self.entries, 3), np.int32)
            limits = (beam, settings.max_tokens, settings.state_penalty)
            _pass_tokens(scores, False, self._names, before, after, limits, 0, totals, traces)
            if (found := np.flatnonzero(totals > _LOG_ZERO)).size:
                order = found[np.argsort(-totals[found], kind="stable")]
                kept = order[totals[order] >= totals[order[:count][-1]]]
                return [Hypothesis(entry, float(totals[entry]), *traces[entry].tolist()) for entry in kept.tolist()]
        return []

    def states(self, node: int) -> np.ndarray:
        """Return the tied states of the pronunciation that ends at a node of the name tree."""
        path = []
        while node:
            path.append(node)
            node = int(self._names.parents[node])
        return self._names.states[path[::-1]].astype(np.int32)

    def _margin(self, scores: np.ndarray, graph: _Graph, labels: int, penalty: float, backwards: bool) -> np.ndarray:
        """Return [frames + 1, labels]: the best score of the first t frames, or if `backwards` of the last t."""
        size = len(scores) + 1
        totals = np.full((size, labels), _LOG_ZERO)
        totals[:, graph.exit_labels[: graph.first_exit[1]]] = 0  # exits at the root: silence alone
        before, after = np.zeros(size, np.float32), np.full((size, 1), -penalty, np.float32)
        limits = (self._settings.beam, self._settings.max_tokens, self._settings.state_penalty)
        no_traces = np.zeros((0, 3), np.int32)
        _pass_tokens(scores, backwards, graph, before, after, limits, labels, totals.reshape(-1), no_traces)
        return totals


@kernel
def _pass_tokens(
    scores: np.ndarray,
    backwards: bool,
    graph: _Graph,
    before: np.ndarray,
    after: np.ndarray,
    limits: tuple[float, int, float],
    stride: int,
    totals: np.ndarray,
    traces: np.ndarray,
) -> None:
    """Search one prefix tree. Tokens enter at frame t with `before[t]`, and leave with `after[t, joint]`.

    The best total after t frames is kept in `totals[t * stride + label]`, with its start, end and node in `traces` if
    that has rows. Scores are relative to silence, so silence around a path adds nothing.
    """
    states, parents, first_child, first_exit, exit_joints, exit_labels = graph
    max_beam, max_tokens, penalty = np.float32(limits[0]), limits[1], np.float32(limits[2])
    frames, nodes, one = len(scores), len(states), np.uint64(1)
    tokens, starts = np.empty(nodes + _UNROLLED, np.float32), np.empty(nodes, np.int32)  # each node's score and start
    tokens[:] = _LOG_ZERO
    alive, leaving = np.empty(nodes + _UNROLLED, np.uint32), np.empty(nodes, np.uint32)
    next_scores, next_starts = np.empty(nodes, np.float32), np.empty(nodes, np.int32)
    alive[0], count, beam, finished = 0, one, max_beam, _LOG_ZERO  # the root is always there
    # Pruning is unpredictable, so it is branchless: lists are always written, and only their lengths depend on it.
    for t in range(frames):
        row = scores[frames - 1 - t if backwards else t]
        silence, proposed = row[SILENCE], count
        tokens[0], starts[0] = before[t], t
        for i in range(count):  # each empty child gets a token
            first, end = first_child[alive[i]], first_child[alive[i] + one]
            for step in range(_UNROLLED):
                child = first + np.uint64(step)
                alive[proposed] = child
                proposed += np.uint64((child < end) & (tokens[child] == _LOG_ZERO))
            for child in range(first + np.uint64(_UNROLLED), end):
                alive[proposed] = child
                proposed += np.uint64(tokens[child] == _LOG_ZERO)
        best = max(finished, before[t + 1])
        for i in range(one, proposed):  # a node keeps its token, or takes its parent's
            node, parent = alive[i], parents[alive[i]]
            moved = tokens[parent] - penalty
            next_starts[i] = starts[parent if moved > tokens[node] else node]
            next_scores[i] = max(moved, tokens[node]) + (row[states[node]] - silence)
            best = max(best, next_scores[i])
        count, exits, cutoff = one, np.uint64(0), best - beam
        for i in range(one, proposed):
            node, survives = alive[i], next_scores[i] > cutoff
            tokens[node], starts[node] = next_scores[i] + _PRUNING[np.uint64(survives)], next_starts[i]
            alive[count] = leaving[exits] = node
            count += np.uint64(survives)
            exits += np.uint64(survives & (first_exit[node] < first_exit[node + one]))
        for i in range(exits):
            node = leaving[i]
            finished = max(finished, tokens[node])
            for arc in range(first_exit[node], first_exit[node + one]):
                total, slot = tokens[node] + after[t + 1, exit_joints[arc]], (t + 1) * stride + exit_labels[arc]
                if total > totals[slot]:
                    totals[slot] = total
                    if len(traces):
                        traces[slot, 0], traces[slot, 1], traces[slot, 2] = starts[node], t + 1, node
        beam = beam * np.float32(0.9) if count > max_tokens else min(max_beam, beam * np.float32(1.05))
