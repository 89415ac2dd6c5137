"""Audio decoded once, in batches that are loaded as needed."""

from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from stationvoice.errors import StationVoiceError
from stationvoice.features.filterbank import Filterbank
from stationvoice.kernels.arrays import offsets
from stationvoice_tools.compute.workspace import Workspace, file_stamp, fingerprint
from stationvoice_tools.corpus.audio import read_mono
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.corpus.pitch_marks import Marks, pitch_marks

MAX_SECONDS = 60.0
_MIN_SECONDS = 0.1
_BATCH = 64  # utterances


class Batch(NamedTuple):
    """Utterances stored end to end. One that could not be read has no samples, and an error message."""

    samples: np.ndarray  # int16, each utterance at full scale
    starts: np.ndarray  # [utterances + 1] into `samples`
    errors: np.ndarray  # [utterances] empty where there is none
    energies: np.ndarray  # [frames, bands] mel energies
    first_frames: np.ndarray  # [utterances + 1] into `energies`
    mark_places: np.ndarray
    voiced: np.ndarray
    first_marks: np.ndarray  # [utterances + 1] into `mark_places` and `voiced`

    def readable(self) -> list[int]:
        """The indices of the utterances that have audio."""
        return np.flatnonzero(np.diff(self.first_frames)).tolist()

    def audio(self, index: int) -> np.ndarray:
        """An utterance's samples, as float32 on the scale of int16."""
        return self.samples[self.starts[index] : self.starts[index + 1]].astype(np.float32)

    def frames(self, index: int) -> slice:
        """An utterance's rows in `energies`."""
        return slice(self.first_frames[index], self.first_frames[index + 1])

    def marks(self, index: int) -> Marks:
        """An utterance's pitch marks."""
        own = slice(self.first_marks[index], self.first_marks[index + 1])
        return Marks(self.mark_places[own], self.voiced[own])


class Recordings:
    """A corpus's audio in shuffled batches. The constructor decodes it all into checkpoints.

    `seconds` has the length of each usable utterance, and `skipped` the reason for each other one.
    """

    def __init__(self, utterances: list[Utterance], bank: Filterbank, work: Workspace) -> None:
        self._bank, self._work = bank, work
        order = np.random.default_rng(0).permutation(len(utterances))
        self.batches = [[utterances[i] for i in part] for part in np.array_split(order, -(-len(order) // _BATCH))]
        files = ([(u.path.resolve(), u.start, u.end, file_stamp(u.path)) for u in batch] for batch in self.batches)
        self._keys = [fingerprint(batch, bank.rate, bank.bands) for batch in files]
        self.key = fingerprint(self._keys)
        self.seconds: dict[Utterance, float] = {}
        self.skipped: dict[Utterance, str] = {}
        count = len(self.batches)
        outcomes = work.track(work.map(self._outcome, range(count)), count, "reading audio")
        for (errors, lengths), batch in zip(outcomes, self.batches, strict=True):
            for utterance, message, length in zip(batch, errors, lengths, strict=True):
                if message:
                    self.skipped[utterance] = message
                else:
                    self.seconds[utterance] = length / bank.rate
        require_some(self.seconds, self.skipped)

    def batch(self, index: int) -> Batch:
        """Load a batch, decoding it first if it has no checkpoint."""
        return self._work.step(f"audio-{self._keys[index]}", Batch, lambda: self._read(self.batches[index]))

    def _outcome(self, index: int) -> tuple[list[str], list[int]]:
        batch = self.batch(index)
        return batch.errors.tolist(), np.diff(batch.starts).tolist()

    def _read(self, utterances: list[Utterance]) -> Batch:
        clips, errors, marks = [], [], []
        for utterance in utterances:
            try:
                clips.append(_full_scale(utterance, self._bank.rate))
                errors.append("")
                marks.append(pitch_marks(clips[-1], self._bank.rate))
            except StationVoiceError as error:
                clips.append(np.zeros(0, np.int16))
                errors.append(str(error))
                marks.append(Marks(np.zeros(0, np.int32), np.zeros(0, bool)))
        energies = [self._bank.energies(clip.astype(np.float32)) for clip in clips]
        places, voiced = zip(*marks, strict=True)
        return Batch(
            *_joined(clips), np.array(errors), *_joined(energies), np.concatenate(places), *_joined(list(voiced))
        )


def require_some(usable: Sized, skipped: dict[Utterance, str]) -> None:
    """Raise if nothing is `usable`, quoting the first reason in `skipped`."""
    if not usable:
        utterance, message = next(iter(skipped.items()))
        raise StationVoiceError(f"no utterance can be used. For example, {utterance.source}: {message}")


def _joined(parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(parts), offsets(np.array([len(part) for part in parts]))


def check_audio(samples: np.ndarray, rate: int) -> None:
    """Raise unless mono `samples` are of a usable length, finite, and not silent."""
    if not _MIN_SECONDS <= len(samples) / rate <= MAX_SECONDS:
        raise StationVoiceError(f"the audio must last {_MIN_SECONDS} to {MAX_SECONDS:.0f} s")
    if not 0 < np.abs(samples).max() < np.inf:
        raise StationVoiceError("the audio is silent, or holds samples that are not numbers")


def _full_scale(utterance: Utterance, rate: int) -> np.ndarray:
    samples = read_mono(utterance.path, rate, MAX_SECONDS + 1, utterance.start, utterance.end)
    check_audio(samples, rate)
    return np.round(samples / np.abs(samples).max() * 32767).astype(np.int16)
