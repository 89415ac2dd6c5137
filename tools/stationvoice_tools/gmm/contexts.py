"""Sufficient statistics of each triphone state, from which trees are grown and their leaves are initialised."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import Tying
from stationvoice_tools.gmm.gaussians import Gaussians, moments


class ContextStatistics(NamedTuple):
    """Single-Gaussian statistics of each context that occurs in the data."""

    contexts: np.ndarray  # those seen, ascending
    moments: np.ndarray  # a row of `gaussians.moments` for each


def context_statistics(features: np.ndarray, contexts: np.ndarray) -> ContextStatistics:
    """Accumulate [frames, dimensions] features by their [frames] contexts."""
    seen, classes = np.unique(contexts, return_inverse=True)
    return ContextStatistics(seen, moments(features, classes.astype(np.int32), len(seen)))


def merge_statistics(parts: Iterable[ContextStatistics]) -> ContextStatistics:
    """Sum statistics whose sets of contexts may differ."""

    def merge(first: ContextStatistics, second: ContextStatistics) -> ContextStatistics:
        seen = np.union1d(first.contexts, second.contexts)
        rows = np.zeros((len(seen), first.moments.shape[1]))
        for part in (first, second):
            rows[np.searchsorted(seen, part.contexts)] += part.moments
        return ContextStatistics(seen, rows)

    return functools.reduce(merge, parts)


def single_gaussians(tying: Tying, statistics: ContextStatistics) -> Gaussians:
    """One Gaussian for each tied state, from the pooled statistics of its contexts."""
    rows = np.zeros((tying.states, statistics.moments.shape[1]))
    np.add.at(rows, tying.table().ravel()[statistics.contexts], statistics.moments)
    return Gaussians.flat(tying.states, rows.shape[1] // 2).updated(rows)
