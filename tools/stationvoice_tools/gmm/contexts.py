"""Statistics of each context that was seen: what trees are grown from, and their leaves' first Gaussians."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import Tying
from stationvoice_tools.gmm.gaussians import Gaussians, moments


class ContextStatistics(NamedTuple):
    contexts: np.ndarray  # those seen, ascending
    moments: np.ndarray  # a row of `gaussians.moments` for each


def context_statistics(features: np.ndarray, contexts: np.ndarray) -> ContextStatistics:
    seen, classes = np.unique(contexts, return_inverse=True)
    return ContextStatistics(seen, moments(features, classes.astype(np.int32), len(seen)))


def merge_statistics(parts: Iterable[ContextStatistics]) -> ContextStatistics:
    def merge(first: ContextStatistics, second: ContextStatistics) -> ContextStatistics:
        seen = np.union1d(first.contexts, second.contexts)
        rows = np.zeros((len(seen), first.moments.shape[1]))
        for part in (first, second):
            rows[np.searchsorted(seen, part.contexts)] += part.moments
        return ContextStatistics(seen, rows)

    return functools.reduce(merge, parts)


def single_gaussians(tying: Tying, statistics: ContextStatistics) -> Gaussians:
    rows = np.zeros((tying.states, statistics.moments.shape[1]))
    np.add.at(rows, tying.table().ravel()[statistics.contexts], statistics.moments)
    return Gaussians.flat(tying.states, rows.shape[1] // 2).updated(rows)
