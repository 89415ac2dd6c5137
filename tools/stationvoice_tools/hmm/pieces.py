"""What the final model learns from: aligned sentences cut into pieces of a word or two, each augmented anew.

A passenger says one word, and it is normalised on its own. So each piece is too, and the phones at its edges get
silence for a neighbour. Labels come from the alignment of the recording as it was.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soxr
from msgspec.structs import replace

from stationvoice.acoustic.spectrum import FRAMES_PER_SECOND
from stationvoice.acoustic.tying import SILENCE
from stationvoice.arrays import offsets
from stationvoice_tools.corpus.augment import Surroundings
from stationvoice_tools.corpus.sounds import sound_files, speech_power
from stationvoice_tools.hmm.aligner import Aligner, Alignment
from stationvoice_tools.hmm.recipe import Recipe
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.hmm.transcripts import PAUSE, context_shape
from stationvoice_tools.hmm.workspace import Workspace, fingerprint

UNLABELLED = -1  # a frame of the neighbouring word
_MAX_PAUSE = 20  # frames of a real pause kept on either side
_MAX_OVERLAP = 4  # frames of the neighbouring word kept on either side
_MAX_PADDING = 30  # frames of silence added on either side of an isolated piece
_ECHO = 30  # frames before a piece whose reverberation reaches into it


class Shard(NamedTuple):
    """The pieces of one copy of one batch."""

    cepstra: np.ndarray  # float16; each piece has the rows that splicing needs on either side
    rows: np.ndarray  # [frames] the first row of each labelled frame's window
    contexts: np.ndarray  # [frames]
    starts: np.ndarray  # [pieces + 1] into the frames

    def spliced(self, size: int, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(self.cepstra.astype(np.float32).ravel(), size)
        return windows[self.rows[frames].astype(np.intp) * self.cepstra.shape[1]]


class Pieces:
    def __init__(self, recipe: Recipe, speech: Speech, aligner: Aligner, work: Workspace) -> None:
        self._speech, self._aligner, self._work, self._seed = speech, aligner, work, recipe.seed
        self._settings = recipe.augment
        self.typical = speech.typical_cepstrum(speech.analysis)
        self.batches = len(speech.batches)
        self.count = self._settings.copies * self.batches
        sounds = [(f, f.stat().st_size) for d in (self._settings.noise, self._settings.rooms) for f in sound_files(d)]
        self._key = fingerprint(aligner.key, speech.analysis, replace(self._settings, copies=1), sounds, recipe.seed)
        self.key = fingerprint(self._key, self.count)
        # A speaker with four times the usual amount of speech counts twice, not four times.
        seconds = speech.seconds_by_speaker()
        usual = np.median(list(seconds.values()))
        self._kept_share = {speaker: np.sqrt(usual / total) for speaker, total in seconds.items()}
        self._surroundings = Surroundings(self._settings, speech.analysis.rate)

    def shard(self, index: int) -> Shard:
        return self._work.step(f"pieces-{self._key}-{index}", Shard, functools.partial(self._make_shard, index))

    def _make_shard(self, index: int) -> Shard:
        analysis, number = self._speech.analysis, index % self.batches
        batch, alignment = self._speech.batch(number), self._aligner.alignment(number)
        random = np.random.default_rng([self._seed, index])
        usable = {i: u for i, u in enumerate(self._speech.batches[number]) if u not in self._speech.skipped}
        voices = [batch.audio(i) for i in usable]
        cepstra, contexts = [np.zeros((2 * analysis.context + 1, analysis.cepstra))], [np.full(1, UNLABELLED)]
        for (i, utterance), audio in zip(usable.items(), voices, strict=True):
            own = Alignment(*(labels[batch.frames(i)] for labels in alignment[:3]), alignment.misfits)
            for first, end in self._spans(own.words, random):
                if random.random() < self._kept_share[utterance.speaker]:
                    energies, labels = self._piece(audio, own, first, end, voices, random)
                    if len(energies):
                        cepstra.append(analysis.normalised_cepstra(energies, self.typical))
                        contexts.append(labels)
        labelled = [np.flatnonzero(labels != UNLABELLED) for labels in contexts]
        first_rows = offsets(np.array([len(rows) for rows in cepstra]))
        return Shard(
            np.concatenate(cepstra).astype(np.float16),
            np.concatenate([row + frames for row, frames in zip(first_rows, labelled, strict=False)]).astype(np.int32),
            np.concatenate([c[frames] for c, frames in zip(contexts, labelled, strict=True)]).astype(np.int32),
            np.unique(offsets(np.array([len(frames) for frames in labelled]))),
        )

    def _spans(self, words: np.ndarray, random: np.random.Generator) -> Iterator[tuple[int, int]]:
        word, count = 0, words.max() + 1
        while word < count:
            following = word + random.integers(1, self._settings.max_words + 1)
            frames = np.flatnonzero((words >= word) & (words < following))
            yield int(frames[0]), int(frames[-1]) + 1
            word = following

    def _piece(
        self,
        audio: np.ndarray,
        alignment: Alignment,
        first: int,
        end: int,
        voices: list[np.ndarray],
        random: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mel energies and contexts for the words in frames `first` to `end`."""
        settings, bank, rate = self._settings, self._speech.analysis.bank, self._speech.analysis.rate
        isolated = random.random() < settings.isolated_share
        lead = _margin(alignment.words[:first][::-1], isolated, random)
        trail = _margin(alignment.words[end:], isolated, random)
        labels = self._labels(alignment, first, end, lead, trail)

        # From here on a frame stands for one hop of samples, around its centre.
        centre = (bank.length - bank.hop) // 2
        echo = 0 if isolated else min(_ECHO, first - lead)
        samples = audio[centre + (first - lead - echo) * bank.hop : centre + (end + trail) * bank.hop]
        power = speech_power(audio[centre + first * bank.hop : centre + end * bank.hop], rate)
        if isolated:
            fade = np.minimum(1, np.arange(len(samples), dtype=np.float32) / (rate / FRAMES_PER_SECOND))
            padding = random.integers(2, _MAX_PADDING, size=2)
            samples, labels = np.pad(samples * fade * fade[::-1], padding * bank.hop), np.pad(labels, padding)

        speed = _log_uniform(settings.speed, random)
        samples = self._surroundings.reverberate(soxr.resample(samples, rate * speed, rate, "LQ"), random)
        samples = self._surroundings.disturb(samples[round(echo * bank.hop / speed) :], power, voices, random)
        hop = round(bank.hop * _log_uniform(settings.tempo, random))
        energies = bank.energies(samples, hop) * self._surroundings.channel_gains(bank.centres, random)
        source_frames = (np.arange(len(energies)) * hop + bank.length / 2) * speed / bank.hop
        return energies, labels.take(source_frames.astype(int), mode="clip")

    def _labels(self, alignment: Alignment, first: int, end: int, lead: int, trail: int) -> np.ndarray:
        shape, units = context_shape(len(self._speech.phones)), alignment.units[first:end]
        left, phone, right, position = np.unravel_index(alignment.contexts[first:end], shape)
        left, right = np.where(units == units[0], SILENCE, left), np.where(units == units[-1], SILENCE, right)
        labels = np.where(alignment.words[first - lead : end + trail] == PAUSE, 0, UNLABELLED)
        labels[lead : lead + end - first] = np.ravel_multi_index((left, phone, right, position), shape)
        return labels


def _margin(outwards: np.ndarray, isolated: bool, random: np.random.Generator) -> int:
    """How many frames to keep beside a piece, given the words of the frames that lead away from it."""
    pause = int(np.argmax(np.append(outwards[:_MAX_PAUSE] != PAUSE, True)))
    return pause if isolated else min(len(outwards), int(random.integers(max(pause, _MAX_OVERLAP) + 1)))


def _log_uniform(limits: tuple[float, float], random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(limits))))
