"""The lexical (jamo) and semantic (category) confusion tables that semantic correction uses.

Both are estimated from a recogniser's errors, with phonetic distance as the prior.
"""

import functools
import itertools
import unicodedata
from collections.abc import Iterable

import numpy as np

from stationvoice.nlu.correction import SemanticCorrector
from stationvoice.nlu.domain import COST_STEP, Confusions
from stationvoice.nlu.jamo import ALPHABET, CODAS, ONSETS, SYMBOLS, VOWELS, to_jamo
from stationvoice_tools.g2p.phones import CLASSES, phones_of
from stationvoice_tools.g2p.rules import as_written
from stationvoice_tools.lm.edit_distance import GAP, edit_path

_NEVER = 255 * COST_STEP
_NEAREST, _FARTHEST = 1.5, 6.5  # substitution costs of the most and the least similar sounds
_SAME_SOUND = 0.6  # ㅐ for ㅔ, or a coda for its onset
_GAPS = frozendict({"onset": 4.0, "vowel": 5.0, "coda": 3.2})  # insertion and deletion costs
# The probability that a word is recognised correctly, as unknown words, as another category, or as nothing.
_SEMANTIC_PRIOR = (0.75, 0.2, 0.03, 0.02)
_PRIOR_COUNT = 30.0  # the weight of the prior, in observations for each row
_CODA_ONSETS = frozendict({"gq": "g", "dq": "d", "bq": "b", "nq": "n", "mq": "m", "l": "r"})


def prior_confusions(categories: int) -> Confusions:
    """The tables for a domain with this many categories and no recorded errors."""
    return _as_costs(_lexical_prior(), _semantic_prior(categories))


def learn_confusions(pairs: Iterable[tuple[str, str]], corrector: SemanticCorrector, categories: int) -> Confusions:
    """Estimate the tables from (said, recognised) sentence pairs, aligned by weighted edit distance."""
    costs = prior_confusions(categories).lexical * np.float32(COST_STEP)
    lexical, semantic = np.zeros((SYMBOLS, SYMBOLS)), np.zeros((categories, categories + 3))
    for said, heard in pairs:
        reference, hypothesis = to_jamo(said).sounds, to_jamo(heard).sounds
        path = edit_path(reference.astype(np.int32), hypothesis.astype(np.int32), costs)
        np.add.at(lexical, (np.append(reference, 0)[path[:, 0]], np.append(hypothesis, 0)[path[:, 1]]), 1)
        lexical[0, 0] += len(reference)
        found = {(start, end): category for start, end, category in corrector.pattern(heard)}
        for phrase in corrector.recover(said, repair=False).phrases:
            for word in phrase.places.values():
                aligned = path[(path[:, 0] >= word.start) & (path[:, 0] < word.end) & (path[:, 1] != GAP), 1]
                if not len(aligned):
                    outcome = categories + 1
                elif np.array_equal(hypothesis[aligned[0] : aligned[-1] + 1], reference[word.start : word.end]):
                    outcome = categories + 2
                else:
                    outcome = found.get((aligned[0], aligned[-1] + 1), categories)
                semantic[word.words[0][0].category, outcome] += 1
    return _as_costs(lexical + _PRIOR_COUNT * _lexical_prior(), semantic + _PRIOR_COUNT * _semantic_prior(categories))


def _as_costs(lexical: np.ndarray, semantic: np.ndarray) -> Confusions:
    """Quantise counts to uint8 costs: minus the log odds of each error against correct recognition.

    Correct recognition is the diagonal of `lexical`, and the last column of `semantic`.
    """
    tables = -np.log(lexical / lexical.diagonal()[:, None]), -np.log(semantic[:, :-1] / semantic[:, -1:])
    lexical, semantic = (np.round(table.clip(_SAME_SOUND, _NEVER) / COST_STEP).astype(np.uint8) for table in tables)
    prior = _lexical_prior()
    lexical[np.isclose(prior / prior.diagonal()[:, None], np.exp(-_SAME_SOUND))] = round(_SAME_SOUND / COST_STEP)
    np.fill_diagonal(lexical, 0)
    lexical[ALPHABET.index("?")] = 255
    return Confusions(lexical, semantic)


def _semantic_prior(categories: int) -> np.ndarray:
    right, unknown, other, nothing = _SEMANTIC_PRIOR
    return np.tile([*[other] * categories, unknown, nothing, right], (categories, 1))


@functools.cache
def _lexical_prior() -> np.ndarray:
    """P(heard | said) as [SYMBOLS, SYMBOLS], from the Jaccard similarity of two sounds' phonetic classes."""
    sounds = {letter: ("onset", phones_of(unicodedata.normalize("NFC", letter + VOWELS[0]))[0]) for letter in ONSETS}
    sounds |= {letter: ("vowel", phones_of(unicodedata.normalize("NFC", "\u110b" + letter))[0]) for letter in VOWELS}
    sounds |= {c: ("coda", phones_of(as_written(unicodedata.normalize("NFC", "아" + c)))[1]) for c in CODAS}
    del sounds["\u110b"]
    classes = {
        phone: {name for name, members in CLASSES.items() if phone in members.split()} for _, phone in sounds.values()
    }
    costs = np.full((SYMBOLS, SYMBOLS), _NEVER)
    for (one, (kind, first)), (other, (other_kind, second)) in itertools.product(sounds.items(), repeat=2):
        row, column = ALPHABET.index(one), ALPHABET.index(other)
        costs[row, 0] = costs[0, row] = _GAPS[kind]
        if _CODA_ONSETS.get(first, first) == _CODA_ONSETS.get(second, second):
            costs[row, column] = _SAME_SOUND
        elif (kind == "vowel") == (other_kind == "vowel"):
            similarity = len(classes[first] & classes[second]) / len(classes[first] | classes[second])
            costs[row, column] = _FARTHEST - (_FARTHEST - _NEAREST) * min(1, 1.4 * similarity) + (kind != other_kind)
    np.fill_diagonal(costs, 0)
    return np.exp(-costs) / np.exp(-costs).sum(axis=1, keepdims=True)
