"""Phon-NCM's statistics: how well each phone usually fits when it really was said."""

import numpy as np

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE, Tying
from stationvoice.meaning.confidence import MIN_DEVIATION, PhoneNorms, phone_ratios

_PRIOR_EXAMPLES = 10  # a rare phone leans on the statistics of all phones as if by this many examples


class NormCollector:
    def __init__(self, tying: Tying) -> None:
        self._table, self._starts = tying.table().reshape(-1, STATES_PER_PHONE), tying.tree_starts()
        self._phones = len(tying.phones) - 1

    def statistics(self, scores: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """[3, phones] count, sum and sum of squares of cm_p, for one piece's scores and aligned contexts."""
        triphones = contexts // STATES_PER_PHONE
        spoken = self._table[triphones, 0] != SILENCE
        sequence = triphones[spoken][np.diff(triphones[spoken], prepend=-1) != 0]
        states = self._table[sequence].ravel().astype(np.int32)
        if not 0 < len(states) <= spoken.sum():
            return np.zeros((3, self._phones))
        phones, ratios = phone_ratios(scores[spoken], states, self._starts)
        return np.array([np.bincount(phones, ratios**power, self._phones) for power in range(3)])


def phone_norms(statistics: np.ndarray) -> PhoneNorms:
    overall = statistics.sum(axis=1, keepdims=True)
    counts, sums, squares = statistics + _PRIOR_EXAMPLES * overall / max(overall[0, 0], 1) + [[1e-9], [0], [0]]
    means = sums / counts
    deviations = np.sqrt(np.maximum(squares / counts - means**2, MIN_DEVIATION**2))
    return PhoneNorms(means.astype(np.float32), deviations.astype(np.float32))
