"""What a scorer learns from: aligned sentences cut into pieces of a word or two, each augmented anew.

A passenger says one word, and it is normalised on its own. So each piece is too, and the phones at its edges get
silence for a neighbour. Labels come from the alignment of the recording as it was.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soxr
from msgspec.structs import replace

from stationvoice.acoustic.spectrum import Filterbank
from stationvoice.acoustic.tying import SILENCE
from stationvoice_tools.corpus.augment import Augmentation, Surroundings
from stationvoice_tools.corpus.sounds import sound_files, speech_power
from stationvoice_tools.hmm.aligner import Aligner, Alignment
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.hmm.transcripts import PAUSE, context_shape
from stationvoice_tools.workspace import fingerprint

UNLABELLED = -1  # a frame of the neighbouring word
_MAX_PAUSE = 20  # frames of a real pause kept on either side
_MAX_OVERLAP = 4  # frames of the neighbouring word kept on either side
_USUAL_PADDING, _MAX_PADDING = 16, 80  # frames of silence added on either side of an isolated piece
_BACKGROUND_FRAMES = (30, 120)
_BACKGROUND_SHARE = 0.04  # pieces with no speech at all
_ECHO = 30  # frames before a piece whose reverberation reaches into it
_FRAGMENT_PHONES = (3, 9)


class Piece(NamedTuple):
    energies: np.ndarray  # [frames, bands]
    contexts: np.ndarray  # [frames]
    origins: np.ndarray  # [frames] the frame of the batch that each was made from, or UNLABELLED if it is no speech


class _Span(NamedTuple):
    first: int  # frames
    end: int
    whole_words: bool


class Cutter:
    def __init__(self, speech: Speech, aligner: Aligner, settings: Augmentation, bank: Filterbank, seed: int) -> None:
        self._speech, self._aligner, self._settings, self._bank, self._seed = speech, aligner, settings, bank, seed
        self.batches = len(speech.batches)
        self.count = settings.copies * self.batches
        sounds = [
            (file, file.stat().st_size) for place in (settings.noise, settings.rooms) for file in sound_files(place)
        ]
        self.key = fingerprint(aligner.key, replace(settings, copies=1), sounds, seed)
        # A speaker with four times the usual amount of speech counts twice, not four times.
        seconds = speech.seconds_by_speaker()
        usual = np.median(list(seconds.values()))
        self._kept_share = {speaker: np.sqrt(usual / total) for speaker, total in seconds.items()}
        self._surroundings = Surroundings(settings, bank.rate)

    def pieces(self, index: int) -> list[Piece]:
        """Copy `index // batches` of batch `index % batches`. The same index always gives the same pieces."""
        number = index % self.batches
        batch, alignment = self._speech.batch(number), self._aligner.alignment(number)
        random = np.random.default_rng([self._seed, index])
        usable = {i: u for i, u in enumerate(self._speech.batches[number]) if u not in self._speech.skipped}
        voices = [batch.audio(i) for i in usable]
        pieces = []
        for (i, utterance), audio in zip(usable.items(), voices, strict=True):
            own = alignment.within(batch.frames(i))
            for span in self._spans(own, random):
                if random.random() < self._kept_share[utterance.speaker]:
                    piece = self._piece(audio, own, span, voices, random)
                    piece.origins[piece.origins != UNLABELLED] += batch.frames(i).start
                    pieces.append(piece)
        pieces += [self._background(voices, random) for _ in range(round(_BACKGROUND_SHARE * len(pieces)))]
        return [piece for piece in pieces if (piece.contexts != UNLABELLED).any()]

    def _spans(self, alignment: Alignment, random: np.random.Generator) -> Iterator[_Span]:
        """Runs of whole words, or else fragments cut between any two phones, which are words that nobody said."""
        whole_words = random.random() >= self._settings.fragment_share
        parts, spoken = alignment.words if whole_words else alignment.units, alignment.words != PAUSE
        sizes = (1, self._settings.max_words + 1) if whole_words else _FRAGMENT_PHONES
        remaining = np.unique(parts[spoken])
        while len(remaining):
            taken, remaining = np.split(remaining, [random.integers(*sizes)])
            frames = np.flatnonzero(spoken & (parts >= taken[0]) & (parts <= taken[-1]))
            yield _Span(int(frames[0]), int(frames[-1]) + 1, whole_words)

    def _piece(
        self,
        audio: np.ndarray,
        alignment: Alignment,
        span: _Span,
        voices: list[np.ndarray],
        random: np.random.Generator,
    ) -> Piece:
        settings, bank, (first, end, _) = self._settings, self._bank, span
        isolated = random.random() < settings.isolated_share
        lead = _margin(alignment.words[:first][::-1], isolated, random)
        trail = _margin(alignment.words[end:], isolated, random)
        labels = self._labels(alignment, span, lead, trail)
        stretch = np.pad(self._rhythm(alignment.units[first:end], isolated, random), (lead, trail), constant_values=1)

        # From here on a frame stands for one hop of samples, around its centre.
        centre = (bank.length - bank.hop) // 2
        echo = 0 if isolated else min(_ECHO, first - lead)
        samples = audio[centre + (first - lead - echo) * bank.hop : centre + (end + trail) * bank.hop]
        power = speech_power(audio[centre + first * bank.hop : centre + end * bank.hop], bank.rate)
        origin = first - lead
        if isolated:
            fade = np.minimum(1, np.arange(len(samples), dtype=np.float32) / bank.hop)
            padding = np.minimum(1 + random.geometric(1 / _USUAL_PADDING, size=2), _MAX_PADDING)
            samples = np.pad(samples * fade * fade[::-1], padding * bank.hop)
            labels, stretch = np.pad(labels, padding), np.pad(stretch, padding, constant_values=1)
            origin -= padding[0]

        speed = _log_uniform(settings.speed, random)
        samples = self._surroundings.reverberate(soxr.resample(samples, bank.rate * speed, bank.rate, "LQ"), random)
        samples = self._surroundings.disturb(samples[round(echo * bank.hop / speed) :], power, voices, random)

        # Tempo changes by taking frames closer together or further apart.
        elapsed = np.append(0, np.cumsum(stretch)) / speed
        places = np.interp(np.arange(0.5, elapsed[-1]), elapsed, np.arange(len(elapsed)))
        starts = (places * bank.hop / speed - bank.length / 2).astype(np.int64)
        inside = (starts >= 0) & (starts <= len(samples) - bank.length)
        energies = bank.energies(samples, starts[inside]) * self._surroundings.channel_gains(bank.centres, random)
        frames = places[inside].astype(int)
        spoken = (origin + frames >= first) & (origin + frames < end)
        return Piece(energies, labels[frames], np.where(spoken, origin + frames, UNLABELLED))

    def _background(self, voices: list[np.ndarray], random: np.random.Generator) -> Piece:
        sound = self._surroundings.background(
            int(random.integers(*_BACKGROUND_FRAMES)) * self._bank.hop, voices, random
        )
        energies = self._bank.energies(sound) * self._surroundings.channel_gains(self._bank.centres, random)
        return Piece(energies, np.zeros(len(energies), int), np.full(len(energies), UNLABELLED))

    def _rhythm(self, units: np.ndarray, isolated: bool, random: np.random.Generator) -> np.ndarray:
        """How much longer each frame is to last."""
        phones = np.cumsum(np.diff(units, prepend=units[0]) != 0)
        stretch = random.lognormal(0, self._settings.rhythm, phones[-1] + 1) / _log_uniform(
            self._settings.tempo, random
        )
        if isolated:
            stretch[-2:] *= _log_uniform((1, self._settings.final_lengthening), random)
        return stretch[phones]

    def _labels(self, alignment: Alignment, span: _Span, lead: int, trail: int) -> np.ndarray:
        first, end, whole_words = span
        shape, units = context_shape(len(self._speech.phones)), alignment.units[first:end]
        left, phone, right, position = np.unravel_index(alignment.contexts[first:end], shape)
        if whole_words:  # the edge of a fragment still sounds like the middle of a word
            left, right = np.where(units == units[0], SILENCE, left), np.where(units == units[-1], SILENCE, right)
        labels = np.where(alignment.words[first - lead : end + trail] == PAUSE, 0, UNLABELLED)
        labels[lead : lead + end - first] = np.ravel_multi_index((left, phone, right, position), shape)
        return labels


def _margin(outwards: np.ndarray, isolated: bool, random: np.random.Generator) -> int:
    """How many frames to keep beside a piece, given the words of the frames that lead away from it."""
    pause = int(np.argmax(np.append(outwards[:_MAX_PAUSE] != PAUSE, True)))
    return pause if isolated else min(len(outwards), int(random.integers(max(pause, _MAX_OVERLAP) + 1)))


def _log_uniform(limits: tuple[float, float], random: np.random.Generator) -> float:
    return float(limits[0] * (limits[1] / limits[0]) ** random.random())
