"""Viterbi forced alignment through a known graph of states. Training and confidence both use it."""

from typing import NamedTuple

import numpy as np

from stationvoice.kernels.jit import kernel


class StateGraph(NamedTuple):
    """An HMM whose nodes each have a self-loop, and arcs from earlier nodes. All arrays are int32."""

    states: np.ndarray  # [nodes]
    first_source: np.ndarray  # [nodes + 1] into `sources`
    sources: np.ndarray
    initial: np.ndarray  # the nodes in which a path may start
    final: np.ndarray  # and end

    @classmethod
    def chain(cls, states: np.ndarray) -> StateGraph:
        """Build the left-to-right HMM that passes through `states` in order."""
        steps = np.arange(-1, len(states), dtype=np.int32).clip(0)
        return cls(states, steps, steps[1:], steps[:1], steps[-1:])


@kernel
def viterbi_align(scores: np.ndarray, graph: StateGraph) -> np.ndarray:
    """Return the best path's node in each frame of scores [frames, states]. It is empty if the frames are too few."""
    frames, nodes = len(scores), len(graph.states)
    backpointers = np.empty((frames, nodes), np.int32)
    previous, current = np.full(nodes, -np.inf), np.full(nodes, -np.inf)
    for t in range(frames):
        previous, current = current, previous
        for node in range(nodes):
            best, origin = previous[node], node
            for arc in range(graph.first_source[node], graph.first_source[node + 1]):
                if previous[graph.sources[arc]] > best:
                    best, origin = previous[graph.sources[arc]], graph.sources[arc]
            current[node], backpointers[t, node] = best + scores[t, graph.states[node]], origin
        if t == 0:
            for node in graph.initial:
                current[node] = scores[0, graph.states[node]]
    last = graph.final[0]
    for node in graph.final:
        if current[node] > current[last]:
            last = node
    path = np.empty(frames if current[last] > -np.inf else 0, np.int32)
    for t in range(len(path) - 1, -1, -1):
        path[t] = last
        last = backpointers[t, last]
    return path
