"""Augmented segments as normalised cepstra on disk, since GMM training goes over them many times."""

import functools
from typing import NamedTuple

import numpy as np

from stationvoice.features.mfcc import FeatureConfig
from stationvoice.kernels.arrays import offsets
from stationvoice_tools.augment.prosody import UNLABELLED
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace, fingerprint


class Shard(NamedTuple):
    """The labelled frames of one copy of one batch."""

    cepstra: np.ndarray  # float16; each segment has the rows that splicing needs on either side
    rows: np.ndarray  # [frames] the first row of each frame's window
    contexts: np.ndarray  # [frames]
    starts: np.ndarray  # [segments + 1] into the frames

    def spliced(self, size: int) -> np.ndarray:
        """float32 [frames, size]: each labelled frame's cepstra with those of its neighbours."""
        windows = np.lib.stride_tricks.sliding_window_view(self.cepstra.astype(np.float32).ravel(), size)
        return windows[self.rows.astype(np.intp) * self.cepstra.shape[1]]


class Shards:
    """The sampler's `count` shards, each computed once and checkpointed."""

    def __init__(self, sampler: SegmentSampler, config: FeatureConfig, cmn_prior: np.ndarray, work: Workspace) -> None:
        self._sampler, self._config, self._work = sampler, config, work
        self.cmn_prior, self.batches, self.count = cmn_prior, sampler.batches, sampler.count
        self._name = f"segments-{fingerprint(sampler.key, config)}"
        self.key = fingerprint(self._name, self.count)

    def shard(self, index: int) -> Shard:
        """Load a shard, computing it first if it has no checkpoint."""
        return self._work.step(f"{self._name}-{index}", Shard, functools.partial(self._make, index))

    def make_all(self) -> None:
        """Compute every shard in parallel."""
        made = self._work.map(lambda index: len(self.shard(index).rows), range(self.count))
        for _ in self._work.track(made, self.count, "augmenting"):
            pass

    def _make(self, index: int) -> Shard:
        config = self._config
        cepstra = [np.zeros((2 * config.context + 1, config.cepstra))]  # so that even an empty shard has a window
        rows, contexts, first_row = [np.zeros(0, int)], [np.zeros(0, int)], len(cepstra[0])
        for segment in self._sampler.segments(index):
            labelled = np.flatnonzero(segment.contexts != UNLABELLED)
            cepstra.append(config.normalised_cepstra(segment.energies, self.cmn_prior))
            rows.append(first_row + labelled)
            contexts.append(segment.contexts[labelled])
            first_row += len(cepstra[-1])
        return Shard(
            np.concatenate(cepstra).astype(np.float16),
            np.concatenate(rows).astype(np.int32),
            np.concatenate(contexts).astype(np.int32),
            offsets(np.array([len(labels) for labels in contexts[1:]], int)),
        )
