"""The training corpus: transcripts as phones, and audio decoded once, in batches that are loaded as needed."""

import collections
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.features import Analysis
from stationvoice.acoustic.tying import MAX_PHONES, SILENCE_NAME, STATES_PER_PHONE
from stationvoice.arrays import offsets
from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.lexicon import Lexicon, look_up
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.corpus.sounds import read_mono
from stationvoice_tools.korean.phones import Phones, phones_of
from stationvoice_tools.korean.rules import spoken_forms
from stationvoice_tools.korean.spelling import readings
from stationvoice_tools.recipe import Recipe
from stationvoice_tools.workspace import Workspace, fingerprint

MAX_SECONDS = 60.0
_MIN_SECONDS = 0.1
_MAX_CHARACTERS = 2000
_BATCH = 64  # utterances


class Batch(NamedTuple):
    """Utterances end to end. One that could not be read has no samples, and a complaint."""

    samples: np.ndarray  # int16, each utterance at full scale
    starts: np.ndarray
    complaints: np.ndarray
    energies: np.ndarray
    first_frames: np.ndarray

    def readable(self) -> list[int]:
        return np.flatnonzero(np.diff(self.first_frames)).tolist()

    def audio(self, index: int) -> np.ndarray:
        return self.samples[self.starts[index] : self.starts[index + 1]].astype(np.float32)

    def frames(self, index: int) -> slice:
        return slice(self.first_frames[index], self.first_frames[index + 1])


class Speech:
    def __init__(self, recipe: Recipe, utterances: list[Utterance], lexicon: Lexicon | None, work: Workspace) -> None:
        self.analysis, self._work = recipe.features, work
        self.skipped: dict[Utterance, str] = {}
        transcripts = {}
        for utterance in utterances:
            try:
                transcripts[utterance] = _transcribe(utterance, lexicon)
            except StationVoiceError as error:
                self.skipped[utterance] = str(error)
        self._require_some(transcripts)
        used = {phone for words in transcripts.values() for word in words for variant in word for phone in variant}
        if not 2 <= len(used) < MAX_PHONES or SILENCE_NAME in used:
            raise StationVoiceError(
                f"the transcripts use {len(used)} phones: there must be 2 to {MAX_PHONES - 1}, none '{SILENCE_NAME}'"
            )
        self.phones = (SILENCE_NAME, *sorted(used))
        number = {phone: i for i, phone in enumerate(self.phones)}
        self.words = {
            utterance: [[tuple(number[phone] for phone in variant) for variant in word] for word in words]
            for utterance, words in transcripts.items()
        }
        usable = list(transcripts)
        order = np.random.default_rng(0).permutation(len(usable))
        self.batches = [[usable[i] for i in part] for part in np.array_split(order, -(-len(usable) // _BATCH))]
        files = [[(u.path.resolve(), u.start, u.end, _stamp(u)) for u in batch] for batch in self.batches]
        self._keys = [fingerprint(batch, self.analysis.rate, self.analysis.bands) for batch in files]
        self.key = fingerprint(self._keys, self.phones, list(self.words.values()), [u.speaker for u in usable])
        self.seconds: dict[Utterance, float] = {}
        self._decode()

    def batch(self, index: int) -> Batch:
        return self._work.step(f"audio-{self._keys[index]}", Batch, lambda: self._read(self.batches[index]))

    def phone_counts(self) -> np.ndarray:
        """For each tree, how often its phone occurs in the list of distinct words."""
        distinct = {word[0] for words in self.words.values() for word in words}
        counts = np.bincount([phone for word in distinct for phone in word], minlength=len(self.phones))
        return np.repeat(counts[1:], STATES_PER_PHONE)

    def seconds_by_speaker(self) -> dict[str, float]:
        totals: dict[str, float] = collections.defaultdict(float)
        for utterance, seconds in self.seconds.items():
            totals[utterance.speaker] += seconds
        return totals

    def typical_cepstrum(self, analysis: Analysis) -> np.ndarray:
        """The mean of speech, over all utterances."""
        means = []
        for batch in self._work.map(self.batch, range(len(self.batches))):
            for i in batch.readable():
                cepstra, weights = analysis.levelled_cepstra(batch.energies[batch.frames(i)])
                means.append(np.average(cepstra, axis=0, weights=weights))
        return np.array(np.mean(means, axis=0, dtype=np.float64), np.float32)

    def _decode(self) -> None:
        batches = self._work.map(self.batch, range(len(self.batches)))
        tracked = self._work.track(batches, len(self.batches), "reading audio")
        for batch, utterances in zip(tracked, self.batches, strict=True):
            for utterance, complaint, length in zip(utterances, batch.complaints, np.diff(batch.starts), strict=True):
                if complaint:
                    self.skipped[utterance] = str(complaint)
                else:
                    self.seconds[utterance] = int(length) / self.analysis.rate
        self._require_some(self.seconds)

    def _require_some(self, usable: dict) -> None:
        if not usable:
            utterance, complaint = next(iter(self.skipped.items()))
            raise StationVoiceError(f"no utterance can be used. For example, {utterance.source}: {complaint}")

    def _read(self, utterances: list[Utterance]) -> Batch:
        clips, complaints = [], []
        for utterance in utterances:
            try:
                clips.append(_full_scale(utterance, self.analysis.rate))
                complaints.append("")
            except StationVoiceError as error:
                clips.append(np.zeros(0, np.int16))
                complaints.append(str(error))
        energies = [self.analysis.bank.energies(clip.astype(np.float32)) for clip in clips]
        starts, first_frames = (offsets(np.array([len(part) for part in parts])) for parts in (clips, energies))
        return Batch(np.concatenate(clips), starts, np.array(complaints), np.concatenate(energies), first_frames)


def _transcribe(utterance: Utterance, lexicon: Lexicon | None) -> list[list[Phones]]:
    if len(utterance.text) > _MAX_CHARACTERS:
        raise StationVoiceError(f"the text is longer than {_MAX_CHARACTERS} characters")
    if lexicon is not None:
        return look_up(utterance.text, lexicon)
    return [list(dict.fromkeys(map(phones_of, spoken_forms(word)))) for word in readings(utterance.text)[0].split()]


def _stamp(utterance: Utterance) -> tuple[int, int] | None:
    try:
        status = utterance.path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _full_scale(utterance: Utterance, rate: int) -> np.ndarray:
    samples = read_mono(utterance.path, rate, MAX_SECONDS + 1, utterance.start, utterance.end)
    if not _MIN_SECONDS <= len(samples) / rate <= MAX_SECONDS:
        raise StationVoiceError(f"the audio must last {_MIN_SECONDS} to {MAX_SECONDS:.0f} s")
    peak = np.abs(samples).max()
    if not 0 < peak < np.inf:
        raise StationVoiceError("the audio is silent, or holds samples that are not numbers")
    return np.round(samples / peak * 32767).astype(np.int16)
