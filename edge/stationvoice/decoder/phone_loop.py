"""The phone loop: any string of phones that the language allows. Confidence compares a hypothesis with its score."""

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.tying import MAX_STATES, SILENCE
from stationvoice.kernels.arrays import check_integers, offsets, require
from stationvoice.kernels.jit import kernel

MAX_ARCS = 4_000_000
_BEAM_SHARE = 0.4  # of the beam for names: an unconstrained path recovers within a few frames


class PhoneLoop(Struct, frozen=True, forbid_unknown_fields=True):
    """The arcs between tied states. Paths begin and end as they would next to silence."""

    fans: np.ndarray  # [states] the number of each state's successors
    targets: np.ndarray  # [arcs] the successors, state after state

    def __post_init__(self) -> None:
        check_integers("fans", self.fans, range(MAX_STATES + 1), None)
        require(0 < len(self.fans) <= MAX_STATES and self.fans.sum() <= MAX_ARCS, "the free loop is too large")
        check_integers("targets", self.targets, range(len(self.fans)), int(self.fans.sum()))


class PhoneLoopDecoder:
    """Viterbi beam search of the phone loop, without a backtrace."""

    def __init__(self, loop: PhoneLoop, name_beam: float, state_penalty: float) -> None:
        states = np.arange(len(loop.fans), dtype=np.uint32)
        sources = states.repeat(loop.fans)[np.argsort(loop.targets, kind="stable")]
        self._graph = offsets(np.bincount(loop.targets, minlength=len(states))).astype(np.uint32), sources
        self._limits = np.float32(_BEAM_SHARE * name_beam), np.float32(state_penalty)

    def score(self, scores: np.ndarray) -> float:
        """Return the best path's log likelihood through scores [frames, states], relative to silence throughout."""
        require(scores.shape[1] == len(self._graph[0]) - 1, "the scores do not fit the free loop")
        return _best_path(scores, *self._graph, *self._limits)


@kernel
def _best_path(
    scores: np.ndarray, first_arc: np.ndarray, sources: np.ndarray, beam: np.float32, penalty: np.float32
) -> float:
    states = scores.shape[1]
    current, moving = np.full(states, -np.inf, np.float32), np.empty(states, np.float32)
    current[SILENCE] = best = np.float32(0)
    for t in range(len(scores)):
        for state in range(states):
            moving[state] = current[state] if current[state] > best - beam else -np.inf
        moving[SILENCE], best = current[SILENCE], np.float32(-np.inf)
        for state in range(states):
            arriving = np.float32(-np.inf)
            for arc in range(first_arc[state], first_arc[state + 1]):
                arriving = max(arriving, moving[sources[arc]])
            arriving -= np.float32(0) if state == SILENCE else penalty
            current[state] = max(current[state], arriving) + (scores[t, state] - scores[t, SILENCE])
            best = max(best, current[state])
    total = max(current[SILENCE], best - beam)
    for arc in range(first_arc[SILENCE], first_arc[SILENCE + 1]):
        total = max(total, current[sources[arc]])
    return float(total)
