"""Phon-NCM's statistics: how well each phone usually fits when it really was said."""

import numpy as np

from stationvoice.acoustic.scorer import Scorer
from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE, Tying
from stationvoice.meaning.confidence import MIN_DEVIATION, PhoneNorms, phone_ratios
from stationvoice_tools.hmm.pieces import UNLABELLED, Cutter
from stationvoice_tools.workspace import Workspace

_SHARDS = 12
_PRIOR_EXAMPLES = 10  # a rare phone leans on the statistics of all phones as if by this many examples


def phone_norms(scorer: Scorer, tying: Tying, cutter: Cutter, work: Workspace) -> PhoneNorms:
    table, starts, count = tying.table().reshape(-1, STATES_PER_PHONE), tying.tree_starts(), len(tying.phones) - 1

    def statistics(index: int) -> np.ndarray:
        """[3, phones] count, sum and sum of squares of cm_p, on a copy that training did not use."""
        total = np.zeros((3, count))
        for energies, contexts, _ in cutter.pieces(cutter.count + index):
            triphones = contexts // STATES_PER_PHONE
            spoken = (contexts != UNLABELLED) & (table[triphones, 0] != SILENCE)
            states = table[triphones[spoken][np.diff(triphones[spoken], prepend=-1) != 0]].ravel().astype(np.int32)
            if 0 < len(states) <= spoken.sum():
                phones, ratios = phone_ratios(scorer.score(energies)[spoken], states, starts, scorer.relative)
                total += [np.bincount(phones, ratios**power, count) for power in range(3)]
        return total

    indices = range(min(_SHARDS, cutter.count))
    total = np.sum(list(work.track(work.map(statistics, indices), len(indices), "confidence norms")), axis=0)
    overall = total.sum(axis=1, keepdims=True)
    counts, sums, squares = total + _PRIOR_EXAMPLES * overall / max(overall[0, 0], 1) + [[1e-9], [0], [0]]
    means = sums / counts
    deviations = np.sqrt(np.maximum(squares / counts - means**2, MIN_DEVIATION**2))
    return PhoneNorms(means.astype(np.float32), deviations.astype(np.float32))
