"""Pieces, stacked into batches of one length, with parts of their spectra masked."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.network import BANDS, STRIDE, WINDOW, log_mel
from stationvoice_tools.hmm.pieces import UNLABELLED, Piece

BATCH_FRAMES = 1600
_LENGTH_STEP = 4  # torch prepares its kernels anew for each shape, so shapes should be few
_MAX_MASKED_BANDS = 12
_MAX_MASKED_FRAMES = 5


class Example(NamedTuple):
    spectrum: np.ndarray  # [frames, bands]
    states: np.ndarray  # [frames], or UNLABELLED
    targets: np.ndarray  # [steps, width] the teacher's, or zeros where it has none


class Batch(NamedTuple):
    spectra: np.ndarray  # [pieces, frames, bands]
    states: np.ndarray
    targets: np.ndarray


def examples(pieces: Iterable[Piece], table: np.ndarray, taught: np.ndarray) -> list[Example]:
    """`table` gives each context's tied state, and `taught` the teacher's targets for the batch."""
    made = []
    for energies, contexts, origins in pieces:
        states = np.where(contexts == UNLABELLED, UNLABELLED, table[contexts])[:WINDOW]
        origins = origins[:WINDOW:STRIDE]
        targets = taught.take((origins + 1) // STRIDE, axis=0, mode="clip")
        targets[origins == UNLABELLED] = 0
        made.append(Example(log_mel(energies)[:WINDOW], states, targets))
    return made


def batches(pool: list[Example], random: np.random.Generator) -> list[Batch]:
    groups: list[list[Example]] = [[]]
    for example in sorted(pool, key=lambda example: len(example.states)):
        if groups[-1] and (len(groups[-1]) + 1) * len(example.states) > BATCH_FRAMES:
            groups.append([])
        groups[-1].append(example)
    return [_stack(groups[i], random) for i in random.permutation(len(groups)) if groups[i]]


def _stack(group: list[Example], random: np.random.Generator) -> Batch:
    frames = -(-len(group[-1].states) // _LENGTH_STEP) * _LENGTH_STEP
    spectra, states = np.zeros((len(group), frames, BANDS), np.float32), np.full((len(group), frames), UNLABELLED)
    targets = np.zeros((len(group), frames // STRIDE, group[0].targets.shape[1]), np.float16)
    for row, (spectrum, labels, taught) in enumerate(group):
        targets[row, : len(taught)] = taught
        spectra[row, : len(labels)], states[row, : len(labels)] = spectrum, labels
        band, frame = random.integers(BANDS), random.integers(len(labels))
        masked = spectra[row, : len(labels), band : band + random.integers(_MAX_MASKED_BANDS + 1)]
        masked[:] = spectrum.mean()
        spectra[row, frame : frame + random.integers(_MAX_MASKED_FRAMES + 1)] = spectrum.mean(axis=0)
    return Batch(spectra, states, targets)
