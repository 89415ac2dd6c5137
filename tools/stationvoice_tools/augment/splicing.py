"""Choosing the frames of an aligned sentence that make up a segment: a few of its words, or a made-up word.

The words of a corpus end in a handful of particles, and station names do not. So a made-up word, or *fragment*, starts
where a word does and stops after any syllable. On the way it may jump from the middle of a phone to the middle of the
same phone elsewhere in the sentence. As in diphone synthesis, every transition stays as it was spoken.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice_tools.align.forced import Alignment
from stationvoice_tools.align.transcript_graph import context_shape
from stationvoice_tools.g2p.phones import CLASSES

_SYLLABLE_SHARES = (0.3, 0.4, 0.2, 0.1)  # of fragments with one, two, three and four
_JUMP_SHARE = 0.3  # of phones
_AFTER_PAUSE_WEIGHT = 4.0  # only such a word starts as a word on its own does
_OPEN_END_SHARE = 0.5  # of fragments that end in no stop are kept: final stops are rare, and hard to hear
_PHONES_PER_FRAGMENT = 7  # one fragment is made for so many phones of the sentence


class PhoneKinds(NamedTuple):
    """bool [phones] masks of the phonetic classes that splicing and prosody need."""

    vowel: np.ndarray
    coda: np.ndarray
    final_stop: np.ndarray
    burst: np.ndarray

    @classmethod
    def of(cls, phones: tuple[str, ...], korean: bool) -> PhoneKinds:
        """The masks for a phone set. In any language but Korean, every phone counts as a vowel."""
        if not korean:
            return cls(np.arange(len(phones)) != SILENCE, *np.zeros((3, len(phones)), bool))
        names = (
            CLASSES["vowel"],
            CLASSES["coda"],
            CLASSES["stop coda"],
            f"{CLASSES['plosive']} {CLASSES['affricate']} r",
        )
        return cls(*(np.isin(phones, members.split()) for members in names))


class Splice(NamedTuple):
    """The frames of a sentence that make up one segment."""

    frames: np.ndarray  # indices into the sentence
    units: np.ndarray  # [frames] which of the splice's phones and pauses each belongs to, from 0


class AlignedSentence:
    """One aligned utterance, from which splices are drawn. A *unit* is one of its phones or pauses."""

    def __init__(self, alignment: Alignment, kinds: PhoneKinds) -> None:
        self.kinds = kinds
        _, self.phones, _, self.positions = np.unravel_index(alignment.contexts, context_shape(len(kinds.vowel)))
        changes = np.diff(alignment.units, prepend=-1) != 0
        self._units = np.cumsum(changes) - 1
        self._starts = np.append(np.flatnonzero(changes), len(changes))
        self._unit_phones, words = self.phones[changes], alignment.words[changes]
        middle = self.positions == 1
        self._middles = np.bincount(self._units[middle], np.flatnonzero(middle)) // np.bincount(self._units[middle])
        spoken = self._unit_phones != SILENCE
        self._word_starts = np.flatnonzero(spoken & (np.diff(words, prepend=-2) != 0))
        self._word_ends = np.flatnonzero(spoken & (np.diff(words, append=-2) != 0)) + 1
        # A syllable ends with its coda, or with a vowel that no coda follows.
        self._following = np.append(self._unit_phones[1:], SILENCE)
        self._closes = kinds.coda[self._unit_phones] | (kinds.vowel[self._unit_phones] & ~kinds.coda[self._following])

    def words(self, most: int, random: np.random.Generator) -> Iterator[Splice]:
        """Cut the whole sentence into splices of up to `most` words, most often one."""
        weights, first = np.cumsum(1 / np.arange(1, most + 1) ** 2), 0
        while first < len(self._word_starts):
            last = min(first + int(np.searchsorted(weights, random.uniform(0, weights[-1]))), len(self._word_ends) - 1)
            frames = np.arange(self._starts[self._word_starts[first]], self._starts[self._word_ends[last]])
            yield Splice(frames, self._units[frames] - self._units[frames[0]])
            first = last + 1

    def fragments(self, random: np.random.Generator) -> Iterator[Splice]:
        """Draw made-up words of one to four syllables, favouring those that end in a stop."""
        after_pause = np.append(SILENCE, self._unit_phones)[self._word_starts] == SILENCE
        weights = np.where(after_pause, _AFTER_PAUSE_WEIGHT, 1)
        tries = round(len(self._unit_phones) / _PHONES_PER_FRAGMENT / _OPEN_END_SHARE) or 1
        starts = random.choice(self._word_starts, tries, p=weights / weights.sum())
        for start, more in zip(starts, random.choice(len(_SYLLABLE_SHARES), tries, p=_SYLLABLE_SHARES), strict=True):
            splice = self._walk(start, 1 + more, random)
            if self.kinds.final_stop[self.phones[splice.frames[-1]]] or random.random() < _OPEN_END_SHARE:
                yield splice

    def _walk(self, unit: int, syllables: int, random: np.random.Generator) -> Splice:
        """Follow the sentence from `unit`, with random jumps, for so many syllables or until a pause."""
        phones: list[np.ndarray] = []
        while True:
            phone, landing = self._unit_phones[unit], unit
            if (phones or self.kinds.vowel[phone]) and random.random() < _JUMP_SHARE:
                same = np.flatnonzero(self._unit_phones == phone)
                landing = same[random.integers(len(same))]
            halves = (self._starts[unit], self._middles[unit]), (self._middles[landing], self._starts[landing + 1])
            phones.append(np.concatenate([np.arange(*half, dtype=int) for half in halves]))
            syllables -= self._closes[landing]
            if not syllables or self._following[landing] == SILENCE:
                return Splice(np.concatenate(phones), np.repeat(np.arange(len(phones)), [len(p) for p in phones]))
            unit = landing + 1
