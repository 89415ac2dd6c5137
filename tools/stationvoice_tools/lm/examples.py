"""Sampling synthetic requests from a domain's templates, and estimating trigrams from them."""

import collections
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stationvoice.decoder.network import Grammar
from stationvoice.nlu.domain import LISTED, Category, Template
from stationvoice_tools.lm.domain_file import DomainSource
from stationvoice_tools.lm.grammar import estimate_grammar
from stationvoice_tools.lm.ngrams import UNKNOWN
from stationvoice_tools.lm.segmenter import OTHER_TAG, Pseudomorpheme, segment

type Segmentation = tuple[Pseudomorpheme, ...]

_REQUESTS = 6000
_OPTIONAL_SHARE = 0.3
_ANY_ORDER_SHARE = 0.2  # of requests follow none of the file's orders
_UNKNOWN_SHARE = 0.04  # of phrases are words that the domain lacks
_MIN_TRIGRAMS = 3
_VOTES = 15  # how many times each word is segmented
# Names that stand for a class, so that the tagger sees real words.
_STAND_INS = frozendict({"station": ("부산", "대구", "서울"), "command": ("취소",)})
CLASS_TAGS = frozendict({"station": "NNP", "command": "IC"})
NUMBER_TAG = "NR"


class Token(NamedTuple):
    """One word of a synthetic request."""

    text: str
    spaced: bool  # a space comes before it
    word_class: str | None  # `<station>`, a category of numbers, or `<unk>`
    tag: str
    semantic: bool  # it bears on the slots


def domain_grammar(source: DomainSource) -> tuple[Grammar, set[str]]:
    """Estimate a domain's class trigrams. Also returns those of their words that bear on the slots."""
    requests = list(sample_requests(source, _REQUESTS))
    segmentations = _majority_segmentations(requests)
    sentences, semantic = [], set[str]()
    for request in requests:
        sentence = []
        for token in request:
            words = [(str(morpheme), morpheme.tag) for morpheme in segmentations[token.text, token.spaced]]
            if token.word_class:
                words = [(token.word_class, token.tag)] * (len(token.text) if token.word_class == UNKNOWN else 1)
            semantic.update(word for word, _ in words if token.semantic)
            sentence += words
        sentences.append(sentence)
    return estimate_grammar(sentences, _MIN_TRIGRAMS), semantic


def written(request: Sequence[Token]) -> str:
    """The text of a synthetic request."""
    return "".join(" " * token.spaced + token.text for token in request).lstrip()


def _majority_segmentations(requests: list[list[Token]]) -> dict[tuple[str, bool], Segmentation]:
    """Each (word, spaced)'s most frequent segmentation. Synthetic sentences sometimes mislead the tagger."""
    votes: dict[tuple[str, bool], collections.Counter[Segmentation]] = collections.defaultdict(collections.Counter)
    for request in requests:
        if any(votes[token.text, token.spaced].total() < _VOTES for token in request):
            ends = [len(written(request[: count + 1])) for count in range(len(request))]
            found = segment(written(request), ends)
            for token, start, end in zip(request, [0, *ends], ends, strict=False):
                votes[token.text, token.spaced][tuple(morpheme for at, morpheme in found if start <= at < end)] += 1
    return {word: counts.most_common(1)[0][0] for word, counts in votes.items()}


def sample_requests(source: DomainSource, count: int) -> Iterator[list[Token]]:
    """Yield phrases that cover every word of every template, then up to `count` random requests.

    The seed is fixed. Orders, templates and words that the file lists first are drawn more often.
    """
    rng = random.Random(0)
    categories = source.domain.categories
    spoken = [
        [word for word in c.words if re.fullmatch("[가-힣 ]+", word)] or _STAND_INS.get(c.name, ()) for c in categories
    ]
    groups = {
        name: sayable
        for name, group in source.groups.items()
        if (sayable := [t for t in group if all(spoken[place.category] for place in t.places)])
    }

    def phrase(template: Template, forced: tuple[int, str] | None = None) -> list[Token]:
        words, space = [], False
        for at, place in enumerate(template.places):
            space |= place.spaced
            word = forced[1] if forced and forced[0] == at else None
            if word or not place.optional or rng.random() < _OPTIONAL_SHARE:
                semantic = bool(template.fillings or template.role) and not place.optional
                text = word or _zipf_choice(spoken[place.category], rng)
                words.append(Token(text, space, *_class_of(categories[place.category], source), semantic))
                space = False
        return words

    def some_phrase(group: str) -> list[Token]:
        if rng.random() < _UNKNOWN_SHARE:
            return [Token("마나바다"[: rng.randint(1, 4)], True, UNKNOWN, OTHER_TAG, False)]
        return phrase(_zipf_choice(groups[group], rng))

    host = [Token(_STAND_INS["station"][0], True, "<station>", CLASS_TAGS["station"], False)]
    for template in itertools.chain(*groups.values()):
        for at, place in enumerate(template.places):
            for word in spoken[place.category][: 1 if _class_of(categories[place.category], source)[0] else None]:
                yield ([] if template.places[0].spaced else host) + phrase(template, (at, word))
    for _ in range(count if groups else 0):
        if source.requests and rng.random() >= _ANY_ORDER_SHARE:
            order = _zipf_choice(source.requests, rng)
            names = [name for name, optional in order if not optional or rng.random() < _OPTIONAL_SHARE]
        else:
            names = rng.choices(list(groups), k=rng.randint(1, 6))
        if request := [token for name in names if name in groups for token in some_phrase(name)]:
            yield request if request[0].spaced else host + request


def _class_of(category: Category, source: DomainSource) -> tuple[str | None, str]:
    """The language model's class and the tag of a category, or (None, "") if its words stand for themselves."""
    if category.name in LISTED or category.name in source.numeric:
        return f"<{category.name}>", CLASS_TAGS.get(category.name, NUMBER_TAG)
    return None, ""


def _zipf_choice[Item](items: Sequence[Item], rng: random.Random) -> Item:
    return rng.choices(items, [rank**-0.8 for rank in range(1, len(items) + 1)])[0]
