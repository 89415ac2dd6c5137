"""Unit-selection synthesis: diphones cut from one speaker's talks, and joined in the middles of phones.

The cuts come from a forced alignment. Units are chosen by their phones, length and smoothness, never by a
recogniser's score.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice.bundle.format import Model
from stationvoice.decoder.viterbi import viterbi_align
from stationvoice.errors import StationVoiceError
from stationvoice.features.log_mel import log_mel
from stationvoice_tools.align.transcript_graph import context_shape, transcript_graph
from stationvoice_tools.augment.psola import FramePlan, resynthesise
from stationvoice_tools.corpus.audio import read_mono, speech_power
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.corpus.pitch_marks import pitch_marks
from stationvoice_tools.g2p.normalisation import readings
from stationvoice_tools.g2p.phones import CLASSES, phones_of
from stationvoice_tools.g2p.rules import spoken_forms

RATE, _HOP = 16000, 160
_CANDIDATES = 40
_CONTEXT = 0.1  # the weight of the phones on either side of a diphone
_MIN_FRAMES = 4  # of half a phone, once stretched
_PAUSE_FRAMES = 12


class Voice:
    """One speaker's diphones, aligned by `model`."""

    def __init__(self, model: Model, utterances: Sequence[Utterance]) -> None:
        self._numbers = {phone: number for number, phone in enumerate(model.tying.phones)}
        table, clips, spectra, phones, changes = model.tying.table().ravel(), [], [], [], []
        for utterance in utterances:
            try:
                words = [[self._phones(f) for f in spoken_forms(w)] for w in readings(utterance.text)[0].split()]
            except StationVoiceError, KeyError:
                continue
            samples, transcript = read_mono(utterance.path, RATE, 60), transcript_graph(words, len(self._numbers))
            energies = model.scorer.bank.energies(samples)
            path = viterbi_align(
                model.scorer.score(energies), transcript.graph._replace(states=table[transcript.graph.states])
            )
            if len(path):
                clips.append(samples[120:][: len(path) * _HOP] / np.float32(speech_power(samples, RATE) ** 0.5))
                spectra.append(log_mel(energies))
                phones.append(np.unravel_index(transcript.graph.states[path], context_shape(len(self._numbers)))[1])
                changes.append(np.diff(transcript.units[path], prepend=-1) != 0)
        self._samples, self._spectra = np.concatenate(clips), np.concatenate(spectra)
        self._marks, starts = pitch_marks(self._samples, RATE), np.flatnonzero(np.concatenate(changes))
        self._phone_at, self._starts = np.concatenate(phones)[starts], np.append(starts, len(self._spectra))
        self._lengths = np.diff(self._starts)
        self._middles = starts + self._lengths // 2
        self._first_of_clip = np.isin(starts, np.cumsum([0, *map(len, spectra)]))
        levels = np.log(np.sqrt(np.square(self._samples).reshape(-1, _HOP).mean(axis=1)) + 1e-4)
        levels = np.add.reduceat(levels, starts) / self._lengths
        # For each phone of the recordings: the log gain to its usual level, and how unusual it is.
        self._gains, self._oddness = np.zeros((2, len(starts)))
        for phone in set(self._phone_at):
            own = self._phone_at == phone
            self._gains[own] = np.median(levels[own]) - levels[own]
            self._oddness[own] = 2 * np.abs(np.log(self._lengths[own] / np.quantile(self._lengths[own], 0.75)))
        self._oddness += 0.7 * np.abs(self._gains)
        members = np.array([np.isin(model.tying.phones, names.split()) for names in CLASSES.values()], float)
        self._distances = 6 + 0.5 * np.abs(members[:, :, None] - members[:, None]).sum(axis=0)
        np.fill_diagonal(self._distances, 0)

    def say(self, text: str, random: np.random.Generator) -> np.ndarray:
        """Synthesise `text` at 16 kHz, with a pause between some of the words."""
        punctuated = "".join(word + str(random.choice([" ", ","], p=[0.8, 0.2])) for word in text.split())
        phrases = punctuated[:-1].split(",")
        wanted = [SILENCE]
        for phrase in phrases:
            wanted += [*self._phones(spoken_forms(phrase)[0]), SILENCE]
        sources, paces, gains = [], [], []
        for number, unit in enumerate(self._choose(wanted, random)):
            halves = (self._middles[unit], self._starts[unit + 1]), (self._starts[unit + 1], self._middles[unit + 1])
            levelling = [0 if SILENCE in self._phone_at[u : u + 1] else self._gains[u] for u in (unit, unit + 1)]
            for side, (first, end) in enumerate(halves):
                if wanted[number + side] == SILENCE:
                    first, end = (first, min(end, first + 4)) if side else (max(first, end - 4), end)
                length = max(end - first, _MIN_FRAMES)
                sources.append(np.linspace(first, end, length, endpoint=False))
                paces.append(np.full(length, max(end - first, 1) / length))
                gains.append(np.exp(np.interp(np.linspace(side, side + 1, length), [0, 2], levelling)))
            if wanted[number + 1] == SILENCE:
                for values, rest in ((sources, 0.0), (paces, 1.0), (gains, 0.0)):
                    values.append(np.full(_PAUSE_FRAMES, rest))
        frames, loudness = np.concatenate(sources), np.convolve(np.concatenate(gains), [0.01, 0.03, 0.01], "same")
        plan = FramePlan(frames * _HOP, np.concatenate(paces), np.ones(len(frames)), loudness)
        return np.pad(resynthesise(self._samples, self._marks, plan, _HOP, random), (RATE // 4, RATE // 8))

    def _phones(self, spoken: str) -> tuple[int, ...]:
        return tuple(self._numbers[phone] for phone in phones_of(spoken))

    def _choose(self, wanted: list[int], random: np.random.Generator) -> list[int]:
        """Viterbi search over target and join costs. For each diphone, return the recorded phone that starts it."""
        totals, units, trail = np.zeros(1), np.zeros(1, int), []
        for at, (first, second) in enumerate(itertools.pairwise(wanted)):
            costs = self._distances[first, self._phone_at[:-1]] + self._distances[second, self._phone_at[1:]]
            costs[1:] += _CONTEXT * self._distances[wanted[max(0, at - 1)], self._phone_at[:-2]]
            costs[:-1] += _CONTEXT * self._distances[wanted[min(len(wanted) - 1, at + 2)], self._phone_at[2:]]
            costs += (
                self._oddness[:-1] + self._oddness[1:] + 100 * self._first_of_clip[1:] + 0.2 * random.random(len(costs))
            )
            chosen = np.argpartition(costs, _CANDIDATES)[:_CANDIDATES]
            ends, starts = self._spectra[self._middles[units + 1]], self._spectra[self._middles[chosen]]
            joins = (1 + 8 * np.abs(ends[:, None] - starts).mean(axis=2)) * (units[:, None] + 1 != chosen)
            paths = totals[:, None] + joins * (first != SILENCE)
            totals, units = paths.min(axis=0) + costs[chosen], chosen
            trail.append((chosen, paths.argmin(axis=0)))
        at, picked = int(totals.argmin()), []
        for chosen, before in reversed(trail):
            picked.append(int(chosen[at]))
            at = before[at]
        return picked[::-1]
