"""What a scorer learns from: aligned sentences cut into pieces of a word or so, each said and augmented anew.

A passenger says one word, and it is normalised on its own. So each piece is too. Labels come from the alignment of
the recording as it was.
"""

from typing import NamedTuple

import numpy as np
import soxr
from msgspec.structs import replace

from stationvoice.acoustic.activity import active_span
from stationvoice.acoustic.spectrum import Filterbank
from stationvoice_tools.corpus.augment import Augmentation, Surroundings, log_uniform
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.corpus.sounds import sound_files, speech_power
from stationvoice_tools.corpus.voice import Delivery, Marks, resynthesise
from stationvoice_tools.hmm import takes
from stationvoice_tools.hmm.alignment import Alignments
from stationvoice_tools.hmm.routes import Kinds, Sentence
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.hmm.takes import UNLABELLED, Take
from stationvoice_tools.workspace import fingerprint

_USUAL_PADDING, _MAX_PADDING = 16, 80  # frames of silence added on either side of an isolated piece
_BACKGROUND_FRAMES = (30, 120)
_BACKGROUND_SHARE = 0.04  # pieces with no speech at all
_UNTRANSCRIBED_FRAMES = (100, 220)


class Piece(NamedTuple):
    energies: np.ndarray  # [frames, bands]
    contexts: np.ndarray  # [frames]


class Cutter:
    def __init__(
        self, speech: Speech, alignments: Alignments, settings: Augmentation, bank: Filterbank, seed: int
    ) -> None:
        self._speech, self._alignments = speech, alignments
        self._settings, self._bank, self._seed = settings, bank, seed
        self.batches = len(speech.batches)
        self.count = settings.copies * self.batches
        sounds = [
            (file, file.stat().st_size) for place in (settings.noise, settings.rooms) for file in sound_files(place)
        ]
        self.key = fingerprint(alignments.key, replace(settings, copies=1), sounds, seed)
        # A speaker with four times the usual amount of speech counts twice, not four times.
        seconds = speech.seconds_by_speaker()
        usual = np.median(list(seconds.values()) or 1)
        self._kept_share = {speaker: np.sqrt(usual / total) for speaker, total in seconds.items()}
        self._kinds = Kinds.of(speech.phones, alignments.korean)
        self._surroundings = Surroundings(settings, bank.rate)

    def pieces(self, index: int) -> list[Piece]:
        """Copy `index // batches` of batch `index % batches`. The same index always gives the same pieces."""
        number, settings = index % self.batches, self._settings
        batch, alignment = self._speech.batch(number), self._alignments.alignment(number)
        random = np.random.default_rng([self._seed, index])
        usable = {i: u for i, u in enumerate(self._speech.batches[number]) if u not in self._speech.skipped}
        voices = [batch.audio(i) for i in usable]
        pieces = []
        for (i, utterance), audio in zip(usable.items(), voices, strict=True):
            sentence = Sentence(alignment.within(batch.frames(i)), self._kinds)
            in_fragments = random.random() < settings.fragment_share
            for route in sentence.fragments(random) if in_fragments else sentence.words(settings.max_words, random):
                if random.random() < self._kept_share.get(utterance.speaker, 1):
                    alone = random.random() < settings.isolated_share
                    take = (takes.isolated if alone else takes.running)(sentence, route, settings, random)
                    pieces.append(self._piece(audio, batch.marks(i), take, alone, voices, random))
        pieces += [self._background(voices, random) for _ in range(round(_BACKGROUND_SHARE * len(pieces)))]
        return [piece for piece in pieces if (piece.contexts != UNLABELLED).any()]

    def untranscribed_pieces(self, recordings: Recordings, index: int) -> list[Piece]:
        """One piece of each recording of a batch, with no labels."""
        batch = recordings.batch(index % len(recordings.batches))
        random = np.random.default_rng([self._seed, index, 1])
        voices, pieces = [batch.audio(i) for i in batch.readable()], []
        for i, audio in zip(batch.readable(), voices, strict=True):
            energies = batch.energies[batch.frames(i)]
            frames, length = range(len(energies))[active_span(energies)], random.integers(*_UNTRANSCRIBED_FRAMES)
            frames = frames[random.integers(max(1, len(frames) - int(length))) :][: int(length)]
            take = takes.untranscribed(frames, self._settings, random)
            pieces.append(self._piece(audio, batch.marks(i), take, False, voices, random))
        return [piece for piece in pieces if len(piece.energies)]

    def _piece(
        self,
        audio: np.ndarray,
        marks: Marks,
        take: Take,
        alone: bool,
        voices: list[np.ndarray],
        random: np.random.Generator,
    ) -> Piece:
        bank, contexts = self._bank, take.contexts[take.echo :]
        sources = take.sources * bank.hop + (bank.length - bank.hop) // 2  # a frame stands for the hop at its centre
        delivery = Delivery(sources, take.paces, np.exp(take.log_pitches), 10 ** (take.decibels / 20))
        samples = resynthesise(audio, marks, delivery, bank.hop, random)
        spoken = samples.reshape(-1, bank.hop)[take.contexts > 0]
        power = speech_power(spoken.ravel() if len(spoken) else samples, bank.rate)
        if alone:
            fade = np.linspace(0, 1, bank.hop, dtype=np.float32)
            samples[: bank.hop] *= fade
            samples[-bank.hop :] *= fade[::-1]
            before, after = np.minimum(1 + random.geometric(1 / _USUAL_PADDING, size=2), _MAX_PADDING)
            samples, contexts = _padded(samples, before * bank.hop, after * bank.hop), _padded(contexts, before, after)

        speed = log_uniform(self._settings.speed, random)
        samples = self._surroundings.reverberate(soxr.resample(samples, bank.rate * speed, bank.rate, "LQ"), random)
        samples = self._surroundings.disturb(samples[round(take.echo * bank.hop / speed) :], power, voices, random)
        energies = self._surroundings.capture(samples, bank, random)
        frames = ((np.arange(len(energies)) + bank.length / bank.hop / 2) * speed).astype(int)
        return Piece(energies, contexts.take(frames, mode="clip"))

    def _background(self, voices: list[np.ndarray], random: np.random.Generator) -> Piece:
        length = int(random.integers(*_BACKGROUND_FRAMES)) * self._bank.hop
        energies = self._surroundings.capture(self._surroundings.background(length, voices, random), self._bank, random)
        return Piece(energies, np.zeros(len(energies), int))


def _padded(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """As `np.pad`, which takes ten times as long."""
    return np.concatenate([np.zeros(before, values.dtype), values, np.zeros(after, values.dtype)])
