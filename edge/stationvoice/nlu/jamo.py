"""Text as jamo (the letters of Hangul), and approximate dictionary look-up over them. Spacing is ignored."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel

ONSETS = "".join(map(chr, range(0x1100, 0x1113)))
VOWELS = "".join(map(chr, range(0x1161, 0x1176)))
CODAS = "".join(map(chr, range(0x11A8, 0x11C3)))
ALPHABET = f"\0?{ONSETS}{VOWELS}{CODAS}0123456789abcdefghijklmnopqrstuvwxyz:/"  # 0 is a gap, and 1 is unknown
SYMBOLS = len(ALPHABET)
MAX_JAMO = 60  # in one word

_SYMBOL_OF = frozendict({letter: number for number, letter in enumerate(ALPHABET)})
_SYLLABLE = re.compile(r"\d+(?:[.,]\d+)*|[^\W_]|[:/…]")  # a whole number counts as one
_SILENT_ONSET = "\u110b"
# A prefix of n jamo is pruned once its edit cost exceeds min(_MAX_COST, _SLACK + n * _SLACK_PER_JAMO).
_SLACK, _SLACK_PER_JAMO, _MAX_COST = 3.5, 0.7, 10.0
_BAND = 3  # a match may have this many jamo more or fewer than the word
_MAX_MATCHES = 20_000
# The costs of exact matching. The unknown symbol matches nothing, not even itself.
_EXACT = np.where(np.eye(SYMBOLS) * (np.arange(SYMBOLS) != 1), 0, np.inf).astype(np.float32)

MATCH = np.dtype([("start", np.int32), ("end", np.int32), ("node", np.int32), ("cost", np.float32)])


class JamoText(NamedTuple):
    """Normalised text with its jamo and syllable boundaries."""

    text: str
    sounds: np.ndarray  # uint8 [jamo] indices into ALPHABET
    starts: list[int]  # each syllable's first jamo, then the number of jamo
    offsets: list[int]  # each syllable's index in the text, then the text's length


@functools.lru_cache(20_000)
def _syllable_jamo(syllable: str) -> bytes:
    letters = unicodedata.normalize("NFD", syllable.casefold()).removeprefix(_SILENT_ONSET) or "?"
    return bytes(_SYMBOL_OF.get(letter, 1) for letter in letters)


def jamo_of(word: str) -> bytes:
    """Return a word's jamo, as indices into `ALPHABET`. The silent onset is left out."""
    return b"".join(map(_syllable_jamo, _SYLLABLE.findall(word)))


def to_jamo(text: str) -> JamoText:
    """Normalise text (NFKC, single spaces), and split it into syllables and jamo."""
    text = " ".join(unicodedata.normalize("NFKC", text.replace("…", "\0")).replace("\0", "…").split())
    syllables, starts = list(_SYLLABLE.finditer(text)), [0]
    for syllable in syllables:
        starts.append(starts[-1] + len(_syllable_jamo(syllable.group())))
    sounds = np.frombuffer(jamo_of(text), np.uint8).copy()
    return JamoText(text, sounds, starts, [*(syllable.start() for syllable in syllables), len(text)])


class JamoTrie:
    """A trie of words' jamo, stored depth first.

    The indices of the words that end at node n are `words[first_word[n] : first_word[n + 1]]`.
    """

    def __init__(self, words: Sequence[str]) -> None:
        numbered = sorted((sounds, i) for i, w in enumerate(words) if 0 < len(sounds := jamo_of(w)) <= MAX_JAMO)
        symbols, depths, previous = bytearray(), list[int](), b""
        last_nodes = np.empty(len(numbered), int)
        for at, (sounds, _) in enumerate(numbered):
            shared = next((i for i, (a, b) in enumerate(zip(sounds, previous, strict=False)) if a != b), len(previous))
            symbols += sounds[shared:]
            depths += range(shared + 1, len(sounds) + 1)
            last_nodes[at], previous = len(symbols) - 1, sounds
        counts = np.bincount(last_nodes, minlength=len(symbols))
        self.first_word, self.words = offsets(counts), np.array([number for _, number in numbered], np.int32)
        ends = counts > 0
        self._tree = np.array(symbols, np.uint8), np.array(depths, np.int32), _next_branches(np.array(depths)), ends

    def matches(self, spelling: JamoText, costs: np.ndarray | None) -> np.ndarray:
        """Find words in the text, as `MATCH` records: exactly, or approximately given edit `costs` [SYMBOLS, SYMBOLS].

        An approximate match may also take the onset of the next syllable for its coda, as 대전 does in 대저네서.
        """
        edges = np.zeros(len(spelling.sounds) + 1, bool)
        edges[spelling.starts] = True
        if costs is None:
            return _approximate_matches(spelling.sounds, edges, *self._tree, _EXACT, 0)
        edges[:-1] |= (spelling.sounds >= _SYMBOL_OF[VOWELS[0]]) & (spelling.sounds <= _SYMBOL_OF[VOWELS[-1]])
        return _approximate_matches(spelling.sounds, edges, *self._tree, costs, _BAND)


@kernel
def _next_branches(depths: np.ndarray) -> np.ndarray:
    """Return, for each node, the first later node outside its subtree."""
    after = np.full(len(depths), len(depths), np.int32)
    for node in range(len(depths) - 2, -1, -1):
        other = node + 1
        while other < len(depths) and depths[other] > depths[node]:
            other = after[other]
        after[node] = other
    return after


@kernel
def _approximate_matches(
    heard: np.ndarray,
    edges: np.ndarray,
    symbols: np.ndarray,
    depths: np.ndarray,
    next_branch: np.ndarray,
    ends: np.ndarray,
    costs: np.ndarray,
    band: int,
) -> np.ndarray:
    """Compute banded edit distances from every boundary in `edges`, with one table row for each level of the trie."""
    found, count = np.empty(_MAX_MATCHES + 100 * len(heard), MATCH), 0
    rows = np.empty((MAX_JAMO + 1, MAX_JAMO + band + 2), np.float32)
    for start in range(len(heard)):  # np.flatnonzero in a kernel would import scipy.linalg at every start-up
        if not edges[start]:
            continue
        rest, node, allowed = heard[start:], 0, count + (len(found) - count) // (len(heard) - start)
        rows[0] = np.inf
        rows[0, 0] = 0
        for j in range(min(band, len(rest))):
            rows[0, j + 1] = rows[0, j] + costs[0, rest[j]]
        while node < len(symbols):
            depth, said = depths[node], symbols[node]
            above, row, least = rows[depth - 1], rows[depth], np.float32(np.inf)
            low, high = max(0, depth - band), min(len(rest), depth + band)
            limit = min(_MAX_COST, _SLACK + _SLACK_PER_JAMO * depth)
            for j in range(low, high + 1):
                cost = above[j] + costs[said, 0] if j < depth + band else np.float32(np.inf)
                if j:
                    cost = min(cost, above[j - 1] + costs[said, rest[j - 1]])
                if j > low:
                    cost = min(cost, row[j - 1] + costs[0, rest[j - 1]])
                row[j], least = cost, min(least, cost)
                if not (ends[node] and j and edges[start + j] and cost <= limit):
                    continue
                if (count < allowed or cost == 0) and count < len(found):
                    match = found[count]
                    match.start, match.end, match.node, match.cost = start, start + j, node, cost
                    count += 1
            node = node + 1 if least <= limit else next_branch[node]
    return found[:count]
