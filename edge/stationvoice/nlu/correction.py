"""Semantic error correction, after Jeong, Kim and Lee.

The dictionary turns text into its lexico-semantic pattern: the category of each span that is a word. *Semantic
recovery* finds the run of templates at the least edit distance from it, under the semantic confusions. Which span
is a damaged word is not known beforehand, so that distance includes the one to the category's nearest word. *Lexical
recovery* then lists the nearest words of the wanted category for each span.
"""

import bisect
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.kernels.arrays import offsets
from stationvoice.kernels.jit import kernel
from stationvoice.nlu.domain import COST_STEP, MAX_PLACES, Domain, Template
from stationvoice.nlu.jamo import JamoText, JamoTrie, to_jamo

UNKNOWN_COST = 4.5  # of a syllable that belongs to no template
_TEMPLATE_COST = 0.3  # so that one long template wins over two short ones
_CHOICE_COST = 0.45  # times the log of a category's size: among many words, one is always near
_RIVAL_RANGE = 4.0  # words up to this much further than the nearest are alternatives
_RESPELT = 1.3  # a word at no greater distance is the same word, spelt phonetically
_ANCHOR_JAMO = 3  # undamaged jamo that a repaired word's phrase must have
_VALUE_JAMO = 4  # a shorter word's value is never guessed
_LONG_PHRASE_JAMO = 9  # a phrase this long is seldom near a template by chance, and needs no anchor
_UNKNOWN, _FINISHED, _ABSENT = -1, -2, -3  # kinds of step in the alignment, other than a matched word

_STEP = np.dtype([("cost", np.float32), ("start", np.int32), ("place", np.int32), ("how", np.int32)])


class Word(NamedTuple):
    """A word of the dictionary, with its slot value (or "") and the index of its category."""

    text: str
    value: str
    category: int


class MatchedSpan(NamedTuple):
    """A span of jamo that fills one place of a template."""

    start: int
    end: int
    words: list[tuple[Word, float]]  # the nearest first, with their distances
    repaired: bool

    @property
    def length(self) -> int:
        """The number of jamo."""
        return self.end - self.start


class Phrase(NamedTuple):
    """A template that was found in the text."""

    template: Template
    places: dict[int, MatchedSpan]  # by their index in the template

    @property
    def lacks_words(self) -> bool:
        """Whether a required place is empty."""
        return any(not place.optional and at not in self.places for at, place in enumerate(self.template.places))

    @property
    def repaired(self) -> bool:
        """Whether any word was missing or damaged."""
        return self.lacks_words or any(heard.repaired for heard in self.places.values())


class Recovery(NamedTuple):
    """The result of correcting one text."""

    text: str  # with damaged words replaced
    phrases: list[Phrase]
    unknown: int  # syllables outside every phrase
    damage: float  # the edit cost from the text to its templates


class SemanticCorrector:
    """Parses text into a domain's phrases, and repairs recognition errors on the way."""

    def __init__(self, domain: Domain, names: Mapping[str, Sequence[tuple[str, str]]]) -> None:
        """`names` gives the (word, code) pairs of the categories `station` and `command`."""
        self._words = [
            Word(text, value, number)
            for number, c in enumerate(domain.categories)
            for text, value in names.get(c.name) or zip(c.words, c.values or [""] * len(c.words), strict=True)
        ]
        self._trie = JamoTrie([word.text for word in self._words])
        self._lexical = np.float32(COST_STEP) * domain.confusions.lexical
        semantic = np.float32(COST_STEP) * domain.confusions.semantic
        categories = np.array([word.category for word in self._words], np.int32)
        sizes = np.bincount(categories, minlength=len(semantic))
        semantic[:, :-1] += _CHOICE_COST * np.log(np.maximum(sizes, 1))[:, None]
        semantic[:, -1] = np.maximum(semantic[:, -1], UNKNOWN_COST + 1)  # or a stray syllable would make a template

        # The places of all templates, in one list. Each template ends with an extra one, of no category.
        self._places = [(t, at) for t in domain.templates for at in range(len(t.places) + 1)]
        wanted, skips = np.full(len(self._places), -1, np.int32), np.zeros(len(self._places), np.float32)
        for number, (template, at) in enumerate(self._places):
            if at < len(template.places):
                place = template.places[at]
                valued = domain.categories[place.category].values or domain.categories[place.category].name in names
                wanted[number] = place.category
                skips[number] = 0 if place.optional else np.inf if valued else semantic[place.category, -1]
        opens = np.array([at == 0 for _, at in self._places])
        alone = np.array([template.role == "alone" for template, _ in self._places])
        users = np.argsort(wanted, kind="stable")[(wanted < 0).sum() :].astype(np.int32)
        first_user = offsets(np.bincount(wanted[users], minlength=len(semantic)))
        self._grammar = wanted, skips, opens, alone, first_user, users, semantic.astype(np.float32)
        self._lexicon = self._trie.first_word, self._trie.words, categories

    def recover(self, text: str, repair: bool = True) -> Recovery:
        """Parse text. If it does not parse exactly and `repair` is set, also try approximate words."""
        spelling = to_jamo(text)
        recovery = self._recover(spelling, None)
        return self._recover(spelling, self._lexical) if repair and recovery.damage else recovery

    def pattern(self, text: str) -> list[tuple[int, int, int]]:
        """Return the start and end, in jamo, and the category of each word that occurs exactly."""
        matches = _expand_matches(self._trie.matches(to_jamo(text), None), *self._lexicon)
        return list(zip(*(part.tolist() for part in matches[:3]), strict=True))

    def _recover(self, spelling: JamoText, costs: np.ndarray | None) -> Recovery:
        matches = self._trie.matches(spelling, costs)
        starts, ends, categories, words, distances = _expand_matches(matches, *self._lexicon)
        syllables = np.array(spelling.starts, np.int32)
        steps, total = _nearest_templates(starts, ends, categories, distances, syllables, *self._grammar)
        phrases: list[Phrase] = []
        places: dict[int, MatchedSpan] = {}
        for start, end, place, how in steps.tolist():
            if how == _FINISHED:
                phrases.append(Phrase(self._places[place][0], places))
                places = {}
            elif how >= 0:
                exact = distances[how] == 0 and start in spelling.starts and end in spelling.starts
                rivals = _nearest_words(starts, ends, categories, distances, how, 0 if exact else _RIVAL_RANGE)
                nearest = [(self._words[words[i]], float(distances[i])) for i in rivals.tolist()]
                places[self._places[place][1]] = MatchedSpan(start, end, nearest, not exact)
        damage = round(total - _TEMPLATE_COST * len(phrases), 2)
        phrases = _supported(phrases, spelling.starts)
        heard = [word for phrase in phrases for word in phrase.places.values()]
        unknown = sum(not any(word.start <= at < word.end for word in heard) for at in spelling.starts[:-1])
        return Recovery(_corrected(spelling, heard), phrases, unknown, damage)


def _supported(phrases: list[Phrase], syllables: list[int]) -> list[Phrase]:
    """Drop the phrases whose repairs have too little support, since any unknown word is near some known one."""
    filled = {f.slots[-1] for phrase in phrases if not phrase.repaired for f in phrase.template.fillings}
    kept, reached = [], 0
    for phrase in phrases:
        words, fillings = list(phrase.places.values()), phrase.template.fillings
        damaged = [word for word in words if word.words[0][1] > _RESPELT]
        if not words or not (words[0].start == reached or words[0].start in syllables):
            continue  # it shares a syllable with a phrase that was dropped
        if damaged and fillings:
            anchored = sum(word.length for word in words if word not in damaged) >= _ANCHOR_JAMO
            guessed = any(word.words[0][0].value and word.length < _VALUE_JAMO for word in damaged)
            wanted_name = fillings[0].tentative and len(fillings[0].slots) > 1 and fillings[0].slots[-1] not in filled
            keep = not guessed and (anchored or wanted_name or sum(word.length for word in words) >= _LONG_PHRASE_JAMO)
        elif fillings:
            keep = len(words) > 1 or not phrase.lacks_words
        else:  # it fills no slot, so it is rewritten only to complete a syllable
            keep = not damaged and (not phrase.repaired or words[0].start not in syllables)
        if keep:
            kept.append(phrase)
            reached = words[-1].end
    return kept


def _corrected(spelling: JamoText, heard: list[MatchedSpan]) -> str:
    """Return the text with each repaired word replaced, and its spacing kept."""
    text, done = "", 0
    for word in (word for word in heard if word.repaired):
        first, last = (spelling.offsets[bisect.bisect_left(spelling.starts, at)] for at in (word.start, word.end))
        spaced = spelling.text[first:last].endswith(" ") and word.end in spelling.starts
        text += spelling.text[done:first] + word.words[0][0].text + " " * spaced
        done = last
    return text + spelling.text[done:]


@kernel
def _expand_matches(matches: np.ndarray, first_word: np.ndarray, words: np.ndarray, categories: np.ndarray) -> tuple:
    """Turn matches of trie nodes into arrays of start, end, category, word and distance, a row for each word."""
    count = 0
    for match in matches:
        count += first_word[match.node + 1] - first_word[match.node]
    rows, distances, i = np.empty((4, count), np.int32), np.empty(count, np.float32), 0
    for match in matches:
        for word in words[first_word[match.node] : first_word[match.node + 1]]:
            rows[0, i], rows[1, i], rows[2, i], rows[3, i] = match.start, match.end, categories[word], word
            distances[i] = match.cost
            i += 1
    return rows[0], rows[1], rows[2], rows[3], distances


@kernel
def _nearest_words(
    starts: np.ndarray, ends: np.ndarray, categories: np.ndarray, distances: np.ndarray, best: int, reach: float
) -> np.ndarray:
    """Lexical recovery: return the matches with the span and category of `best`, nearest first."""
    found, count = np.empty(len(starts), np.int64), 0
    for i in range(len(starts)):
        same = starts[i] == starts[best] and ends[i] == ends[best] and categories[i] == categories[best]
        if same and distances[i] <= distances[best] + reach:
            at, count = count, count + 1
            while at and distances[i] < distances[found[at - 1]]:
                found[at], at = found[at - 1], at - 1
            found[at] = i
    return found[:count]


@kernel
def _nearest_templates(
    starts: np.ndarray,
    ends: np.ndarray,
    categories: np.ndarray,
    distances: np.ndarray,
    syllables: np.ndarray,
    wanted: np.ndarray,
    skips: np.ndarray,
    opens: np.ndarray,
    alone: np.ndarray,
    first_user: np.ndarray,
    users: np.ndarray,
    semantic: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Semantic recovery: align the matches with a sequence of templates, by dynamic programming.

    Returns the steps [steps, 4] and the total cost. A step is its start, end, place, and either a match's index or a
    negative kind.
    """
    length, between = syllables[-1], len(wanted)  # one more place: between two templates
    table = np.empty((length + 1, between + 1), _STEP)
    for cell in table.ravel():
        cell.cost = np.inf
    table[0, between].cost = 0
    next_syllable = np.zeros(length + 1, np.int32)
    for i in range(len(syllables) - 1):
        next_syllable[syllables[i]] = syllables[i + 1]

    def reach(end: int, place: int, cost: float, start: int, source: int, how: int) -> None:
        cell = table[end, place]
        if cost < cell.cost:
            cell.cost, cell.start, cell.place, cell.how = cost, start, source, how

    heard_as, match = np.empty(length + 1, np.int32), 0
    for at in range(length + 1):
        row = table[at]
        for place in range(between):  # finish the templates under way, then open the next
            if wanted[place] >= 0:
                reach(at, place + 1, row[place].cost + skips[place], at, place, _ABSENT)
            elif at == length or not alone[place]:
                reach(at, between, row[place].cost + _TEMPLATE_COST - 1e-3 * alone[place], at, place, _FINISHED)
        for place in range(between):
            if opens[place] and (at == 0 or not alone[place]):
                reach(at, place, row[between].cost, at, between, _ABSENT)
            if wanted[place] >= 0:
                reach(at, place + 1, row[place].cost + skips[place], at, place, _ABSENT)
        if next_syllable[at]:
            reach(next_syllable[at], between, row[between].cost + UNKNOWN_COST, at, between, _UNKNOWN)

        first, heard_as[:] = match, len(semantic)
        whole = next_syllable[at] > 0
        while match < len(starts) and starts[match] == at:
            if distances[match] == 0:
                heard_as[ends[match]] = categories[match]
            match += 1
        for i in range(first, match):
            end, category = ends[i], categories[i]
            cost = distances[i] + (semantic[category, heard_as[end]] if distances[i] > _RESPELT else 0.0)
            if not (whole and (end == length or next_syllable[end])):
                cost += 0.5  # a syllable runs across its edge
            for place in users[first_user[category] : first_user[category + 1]]:
                reach(end, place + 1, row[place].cost + cost, at, place, i)

    steps = np.empty(((length + 1) * (MAX_PLACES + 2), 4), np.int32)
    at, place, first = length, between, len(steps)
    while (at or place != between) and first:
        cell, first = table[at, place], first - 1
        steps[first, 0], steps[first, 1], steps[first, 2], steps[first, 3] = cell.start, at, cell.place, cell.how
        at, place = cell.start, cell.place
    return steps[first:], float(table[length, between].cost)
