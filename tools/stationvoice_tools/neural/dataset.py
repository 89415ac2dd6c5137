"""Segments stacked into padded batches of similar length. A *pool* is a group of batches that are shuffled together."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import threadpoolctl
import torch
from torch.utils.data import DataLoader, Dataset

from stationvoice.acoustic.transformer import WINDOW
from stationvoice.features.log_mel import BANDS, log_mel
from stationvoice_tools.augment.prosody import UNLABELLED
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import fingerprint
from stationvoice_tools.corpus.recordings import Recordings

PADDING = UNLABELLED - 1
_SHARDS_IN_POOL = 6
_LENGTH_STEP = 4  # torch prepares its kernels anew for each shape, so shapes should be few
_MAX_MASKED_BANDS = 12
_MAX_MASKED_FRAMES = 5


class Batch(NamedTuple):
    """Padded log-mel spectra and their labels."""

    spectra: torch.Tensor  # [segments, frames, bands]
    states: torch.Tensor  # [segments, frames], or UNLABELLED, or PADDING

    def spec_augmented(self, seed: int) -> torch.Tensor:
        """SpecAugment (Park et al., 2019): one frequency mask and one time mask a segment, filled with the mean."""
        (segments, frames, _), device = self.spectra.shape, self.spectra.device
        draws = torch.rand((4, segments, 1), generator=torch.Generator(device).manual_seed(seed), device=device)
        present = self.states != PADDING
        lengths = present.sum(dim=1, keepdim=True)
        bands = torch.arange(BANDS, device=device) - (draws[0] * BANDS).int()
        times = torch.arange(frames, device=device) - (draws[1] * lengths).int()
        bands = (bands >= 0) & (bands < (draws[2] * (_MAX_MASKED_BANDS + 1)).int())
        times = (times >= 0) & (times < (draws[3] * (_MAX_MASKED_FRAMES + 1)).int())
        means = self.spectra.sum(dim=1, keepdim=True) / lengths[..., None]
        spectra = torch.where(bands[:, None], means.mean(dim=2, keepdim=True), self.spectra)
        return torch.where(times[..., None], means, spectra) * present[..., None]


class Pool(NamedTuple):
    """Batches end to end, so that they pass between processes and to a GPU as one tensor."""

    spectra: torch.Tensor
    states: torch.Tensor
    shapes: list[tuple[int, int]]

    def batches(self, device: torch.device) -> list[Batch]:
        """The pool's batches, on `device`."""
        sizes = [segments * frames for segments, frames in self.shapes]
        parts = self.spectra.to(device).float().split(sizes), self.states.to(device).long().split(sizes), self.shapes
        return [Batch(x.view(*shape, BANDS), y.view(*shape)) for x, y, shape in zip(*parts, strict=True)]


class SegmentDataset(Dataset[Pool]):
    """The pools of `copies` augmented copies of the corpus, in batches of about `batch_frames`.

    `table` maps contexts to tied states. Each shard comes with one batch of every `untranscribed` corpus.
    """

    def __init__(
        self,
        sampler: SegmentSampler,
        table: np.ndarray,
        copies: int,
        batch_frames: int,
        untranscribed: Sequence[Recordings] = (),
    ) -> None:
        self._sampler, self._table, self.batch_frames, self._untranscribed = sampler, table, batch_frames, untranscribed
        self._shards = range(copies * sampler.batches)
        self.key = fingerprint(sampler.key, table.tolist(), copies, batch_frames, [c.key for c in untranscribed])

    def __len__(self) -> int:
        return -(-len(self._shards) // _SHARDS_IN_POOL)

    def __getitem__(self, number: int) -> Pool:
        segments = []
        for shard in self._shards[number * _SHARDS_IN_POOL :][:_SHARDS_IN_POOL]:
            segments += self._sampler.segments(shard)
            for corpus in self._untranscribed:
                segments += self._sampler.untranscribed_segments(corpus, shard)
        groups: list[list[tuple[np.ndarray, np.ndarray]]] = [[]]
        for energies, contexts in sorted(segments, key=lambda segment: len(segment.contexts)):
            states = np.where(contexts == UNLABELLED, UNLABELLED, self._table[contexts])[:WINDOW]
            if groups[-1] and (len(groups[-1]) + 1) * len(states) > self.batch_frames:
                groups.append([])
            groups[-1].append((log_mel(energies)[:WINDOW], states))
        groups = [groups[i] for i in np.random.default_rng(number).permutation(len(groups)) if groups[i]]
        shapes = [(len(group), -(-len(group[-1][1]) // _LENGTH_STEP) * _LENGTH_STEP) for group in groups]
        total, at = sum(rows * frames for rows, frames in shapes), 0
        spectra, labels = np.zeros((total, BANDS), np.float16), np.full(total, PADDING, np.int32)
        for group, (_, frames) in zip(groups, shapes, strict=True):
            for spectrum, states in group:
                spectra[at : at + len(states)], labels[at : at + len(states)] = spectrum, states
                at += frames
        return Pool(torch.from_numpy(spectra), torch.from_numpy(labels), shapes)

    def pools(self, numbers: Sequence[int], workers: int) -> Iterator[Pool]:
        """These pools in order, made by worker processes: augmentation is mostly Python, and holds the GIL."""
        multiprocessing.set_forkserver_preload([__name__])  # import torch once, and not in every worker
        workers = min(workers, len(numbers))
        return iter(DataLoader(self, None, sampler=numbers, num_workers=workers, worker_init_fn=_start_worker))


def _start_worker(_: int) -> None:
    """Compute on one thread, and exit with the training process, even if that is killed.

    torch's own watchdog watches the worker's parent. That is the fork server, which in turn waits for its workers.
    """
    threadpoolctl.threadpool_limits(1)

    def exit_with_trainer() -> None:
        if trainer := multiprocessing.parent_process():
            trainer.join()
            os._exit(1)

    threading.Thread(target=exit_with_trainer, daemon=True).start()
