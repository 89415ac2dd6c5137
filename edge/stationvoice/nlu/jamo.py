"""Text as a string of sounds, and the dictionary words that stretches of it sound like. Spacing counts for nothing."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel

ONSETS, VOWELS, CODAS = (
    "".join(map(chr, range(first, first + count))) for first, count in ((0x1100, 19), (0x1161, 21), (0x11A8, 27))
)
ALPHABET = f"\0?{ONSETS}{VOWELS}{CODAS}0123456789abcdefghijklmnopqrstuvwxyz:/"  # nothing, anything else, the rest
SYMBOLS = len(ALPHABET)
MAX_JAMO = 60  # in one word

_NUMBERS = {letter: number for number, letter in enumerate(ALPHABET)}
_SYLLABLE = re.compile(r"\d+(?:[.,]\d+)*|[^\W_]|[:/…]")  # a whole number counts as one
_SILENT_ONSET = "\u110b"
_SLACK, _SLACK_PER_SOUND, _MAX_COST = 3.5, 0.7, 10.0  # how far a word may stray, by how much of it there is so far
_BAND = 3  # sounds more or fewer
_MAX_MATCHES = 20_000

MATCH = np.dtype([("start", np.int32), ("end", np.int32), ("node", np.int32), ("cost", np.float32)])


class JamoText(NamedTuple):
    text: str
    sounds: np.ndarray  # uint8 symbols
    starts: list[int]  # each syllable's first sound, then their number
    offsets: list[int]  # each syllable's place in the text, then its length


@functools.lru_cache(20_000)
def _sounds(syllable: str) -> bytes:
    letters = unicodedata.normalize("NFD", syllable.casefold()).removeprefix(_SILENT_ONSET) or "?"
    return bytes(_NUMBERS.get(letter, 1) for letter in letters)


def jamo_of(word: str) -> bytes:
    return b"".join(map(_sounds, _SYLLABLE.findall(word)))


def to_jamo(text: str) -> JamoText:
    text = " ".join(unicodedata.normalize("NFKC", text.replace("…", "\0")).replace("\0", "…").split())
    syllables, starts = list(_SYLLABLE.finditer(text)), [0]
    for syllable in syllables:
        starts.append(starts[-1] + len(_sounds(syllable.group())))
    sounds = np.frombuffer(jamo_of(text), np.uint8).copy()
    return JamoText(text, sounds, starts, [*(syllable.start() for syllable in syllables), len(text)])


class JamoTrie:
    """A prefix tree of words' sounds, depth first. Those that end at a node are a run of `words`, from `first_word`."""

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
        """Words that are there exactly, or given the `costs` of confusing symbols, nearly.

        A near one may also take the onset of the next syllable for its coda, as 대전 does in 대저네서.
        """
        edges = np.zeros(len(spelling.sounds) + 1, bool)
        edges[spelling.starts] = True
        if costs is None:
            return _near(spelling.sounds, edges, *self._tree, _EXACT, 0)
        edges[:-1] |= (spelling.sounds >= _NUMBERS[VOWELS[0]]) & (spelling.sounds <= _NUMBERS[VOWELS[-1]])
        return _near(spelling.sounds, edges, *self._tree, costs, _BAND)


_EXACT = np.where(np.eye(SYMBOLS) * (np.arange(SYMBOLS) != 1), 0, np.inf).astype(np.float32)


@kernel
def _next_branches(depths: np.ndarray) -> np.ndarray:
    """For each node, the first after it that does not lie under it."""
    after = np.full(len(depths), len(depths), np.int32)
    for node in range(len(depths) - 2, -1, -1):
        other = node + 1
        while other < len(depths) and depths[other] > depths[node]:
            other = after[other]
        after[node] = other
    return after


@kernel
def _near(
    heard: np.ndarray,
    edges: np.ndarray,
    symbols: np.ndarray,
    depths: np.ndarray,
    next_branch: np.ndarray,
    ends: np.ndarray,
    costs: np.ndarray,
    band: int,
) -> np.ndarray:
    """Edit distances from every edge, with one row of the table for each level of the tree."""
    found, count = np.empty(_MAX_MATCHES + 100 * len(heard), MATCH), 0
    rows = np.empty((MAX_JAMO + 1, MAX_JAMO + band + 2), np.float32)
    for start in range(len(heard)):  # not np.flatnonzero: in a kernel, it has every start import scipy.linalg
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
            low, high, limit = (
                max(0, depth - band),
                min(len(rest), depth + band),
                min(_MAX_COST, _SLACK + _SLACK_PER_SOUND * depth),
            )
            for j in range(low, high + 1):
                cost = above[j] + costs[said, 0] if j < depth + band else np.float32(np.inf)
                if j:
                    cost = min(cost, above[j - 1] + costs[said, rest[j - 1]])
                if j > low:
                    cost = min(cost, row[j - 1] + costs[0, rest[j - 1]])
                row[j], least = cost, min(least, cost)
                if (
                    ends[node]
                    and j
                    and edges[start + j]
                    and cost <= limit
                    and (count < allowed or cost == 0)
                    and count < len(found)
                ):
                    match = found[count]
                    match.start, match.end, match.node, match.cost = start, start + j, node, cost
                    count += 1
            node = node + 1 if least <= limit else next_branch[node]
    return found[:count]
