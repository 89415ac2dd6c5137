"""Training examples: aligned sentences cut into segments of a word or so, each resynthesised and augmented.

A passenger says one word, which is normalised on its own, so each segment is too. The labels come from the alignment
of the clean recording.
"""

from typing import NamedTuple

import numpy as np
import soxr
from msgspec.structs import replace

from stationvoice.features.activity import active_span
from stationvoice.features.filterbank import Filterbank
from stationvoice_tools.align.forced import Alignments
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.augment.environment import Augmentation, Environment, log_uniform
from stationvoice_tools.augment.prosody import UNLABELLED, Prosody, isolated, running, untranscribed
from stationvoice_tools.augment.psola import FramePlan, resynthesise
from stationvoice_tools.augment.splicing import AlignedSentence, PhoneKinds
from stationvoice_tools.compute.workspace import fingerprint
from stationvoice_tools.corpus.audio import sound_files, speech_power
from stationvoice_tools.corpus.pitch_marks import Marks
from stationvoice_tools.corpus.recordings import Recordings

_USUAL_PADDING, _MAX_PADDING = 16, 80  # frames of silence added on either side of an isolated segment
_BACKGROUND_FRAMES = (30, 120)
_BACKGROUND_SHARE = 0.04  # segments with no speech at all
_UNTRANSCRIBED_FRAMES = (100, 220)


class Segment(NamedTuple):
    """One training example."""

    energies: np.ndarray  # [frames, bands] mel energies
    contexts: np.ndarray  # [frames] the label of each, or UNLABELLED


class SegmentSampler:
    """Makes `count` shards of segments. A shard is one augmented copy of one of the corpus's `batches`."""

    def __init__(
        self, speech: TranscribedCorpus, alignments: Alignments, settings: Augmentation, bank: Filterbank, seed: int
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
        self._kinds = PhoneKinds.of(speech.phones, alignments.korean)
        self._environment = Environment(settings, bank.rate)

    def segments(self, index: int) -> list[Segment]:
        """Copy `index // batches` of batch `index % batches`. The same index always gives the same segments."""
        number, settings = index % self.batches, self._settings
        batch, alignment = self._speech.batch(number), self._alignments.alignment(number)
        random = np.random.default_rng([self._seed, index])
        usable = {i: u for i, u in enumerate(self._speech.batches[number]) if u not in self._speech.skipped}
        voices = [batch.audio(i) for i in usable]
        segments = []
        for (i, utterance), audio in zip(usable.items(), voices, strict=True):
            sentence = AlignedSentence(alignment.within(batch.frames(i)), self._kinds)
            in_fragments = random.random() < settings.fragment_share
            for splice in sentence.fragments(random) if in_fragments else sentence.words(settings.max_words, random):
                if random.random() < self._kept_share.get(utterance.speaker, 1):
                    alone = random.random() < settings.isolated_share
                    prosody = (isolated if alone else running)(sentence, splice, settings, random)
                    segments.append(self._segment(audio, batch.marks(i), prosody, alone, voices, random))
        segments += [self._background(voices, random) for _ in range(round(_BACKGROUND_SHARE * len(segments)))]
        return [segment for segment in segments if (segment.contexts != UNLABELLED).any()]

    def untranscribed_segments(self, recordings: Recordings, index: int) -> list[Segment]:
        """One unlabelled segment from each recording of a batch."""
        batch = recordings.batch(index % len(recordings.batches))
        random = np.random.default_rng([self._seed, index, 1])
        voices, segments = [batch.audio(i) for i in batch.readable()], []
        for i, audio in zip(batch.readable(), voices, strict=True):
            energies = batch.energies[batch.frames(i)]
            frames, length = range(len(energies))[active_span(energies)], random.integers(*_UNTRANSCRIBED_FRAMES)
            frames = frames[random.integers(max(1, len(frames) - int(length))) :][: int(length)]
            prosody = untranscribed(frames, self._settings, random)
            segments.append(self._segment(audio, batch.marks(i), prosody, False, voices, random))
        return [segment for segment in segments if len(segment.energies)]

    def _segment(
        self,
        audio: np.ndarray,
        marks: Marks,
        prosody: Prosody,
        alone: bool,
        voices: list[np.ndarray],
        random: np.random.Generator,
    ) -> Segment:
        """Resynthesise one segment, then apply speed perturbation, a room, noise and a microphone."""
        bank, contexts = self._bank, prosody.contexts[prosody.echo :]
        sources = prosody.sources * bank.hop + (bank.length - bank.hop) // 2  # a frame stands for the hop at its centre
        plan = FramePlan(sources, prosody.paces, np.exp(prosody.log_pitches), 10 ** (prosody.decibels / 20))
        samples = resynthesise(audio, marks, plan, bank.hop, random)
        spoken = samples.reshape(-1, bank.hop)[prosody.contexts > 0]
        power = speech_power(spoken.ravel() if len(spoken) else samples, bank.rate)
        if alone:
            fade = np.linspace(0, 1, bank.hop, dtype=np.float32)
            samples[: bank.hop] *= fade
            samples[-bank.hop :] *= fade[::-1]
            before, after = np.minimum(1 + random.geometric(1 / _USUAL_PADDING, size=2), _MAX_PADDING)
            samples, contexts = _padded(samples, before * bank.hop, after * bank.hop), _padded(contexts, before, after)

        speed = log_uniform(self._settings.speed, random)
        samples = self._environment.reverberate(soxr.resample(samples, bank.rate * speed, bank.rate, "LQ"), random)
        samples = self._environment.disturb(samples[round(prosody.echo * bank.hop / speed) :], power, voices, random)
        energies = self._environment.capture(samples, bank, random)
        frames = ((np.arange(len(energies)) + bank.length / bank.hop / 2) * speed).astype(int)
        return Segment(energies, contexts.take(frames, mode="clip"))

    def _background(self, voices: list[np.ndarray], random: np.random.Generator) -> Segment:
        length = int(random.integers(*_BACKGROUND_FRAMES)) * self._bank.hop
        energies = self._environment.capture(self._environment.background(length, voices, random), self._bank, random)
        return Segment(energies, np.zeros(len(energies), int))


def _padded(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """As `np.pad`, which is ten times slower."""
    return np.concatenate([np.zeros(before, values.dtype), values, np.zeros(after, values.dtype)])
