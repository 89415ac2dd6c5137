"""The statistics of Phon-NCM: the mean and deviation of each phone's likelihood ratio when it really was said."""

import itertools
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.scorer import Scorer
from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE, Tying
from stationvoice.confidence.ncm import MIN_DEVIATION, PhoneNorms, phone_ratios
from stationvoice_tools.augment.prosody import UNLABELLED
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace

_SHARDS, _COPIES = 24, 4  # at most
_PRIOR_EXAMPLES = 10  # each unit's statistics are smoothed with this many examples of the global ones


class Ratios(NamedTuple):
    """Log-likelihood ratios of training speech, with one row for each phone that was said."""

    triphones: np.ndarray  # its three tied states
    phones: np.ndarray
    ratios: np.ndarray  # cm_p


def training_ratios(scorer: Scorer, tying: Tying, sampler: SegmentSampler, work: Workspace) -> Ratios:
    """Measure the ratios on augmented copies of the corpus that training did not use."""
    table, starts = tying.table().reshape(-1, STATES_PER_PHONE), tying.tree_starts()

    def of_shard(index: int) -> list[tuple[np.ndarray, ...]]:
        found: list[tuple[np.ndarray, ...]] = []
        for energies, contexts in sampler.segments(sampler.count + index):
            triphones = contexts // STATES_PER_PHONE
            spoken = (contexts != UNLABELLED) & (table[triphones, 0] != SILENCE)
            states = table[triphones[spoken][np.diff(triphones[spoken], prepend=-1) != 0]].astype(np.int32)
            if 0 < states.size <= spoken.sum():
                scores = scorer.score(energies)[spoken]
                phones, ratios, *_ = phone_ratios(scores, states.ravel(), starts, scorer.scores_are_relative)
                found.append((states, phones, ratios))
        return found

    indices = range(min(_SHARDS, _COPIES * sampler.batches))
    segments = itertools.chain(*work.track(work.map(of_shard, indices), len(indices), "confidence norms"))
    return Ratios._make(np.concatenate(column) for column in zip(*segments, strict=True))


def unit_norms(units: np.ndarray, ratios: np.ndarray, count: int) -> PhoneNorms:
    """The smoothed mean and standard deviation of the `ratios` of each of `count` units."""
    counts, sums, squares = (
        np.bincount(units, ratios**power, count) + _PRIOR_EXAMPLES * (ratios**power).mean() for power in range(3)
    )
    means = sums / counts
    deviations = np.sqrt(np.maximum(squares / counts - means**2, MIN_DEVIATION**2))
    return PhoneNorms(means.astype(np.float32), deviations.astype(np.float32))
