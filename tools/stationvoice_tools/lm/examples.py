"""Requests made up from a domain's templates, and the trigrams that they give."""

import collections
import itertools
import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from stationvoice.decoder.network import Grammar
from stationvoice.nlu.domain import LISTED, Category, Template
from stationvoice_tools.lm.domain_file import DomainSource
from stationvoice_tools.lm.grammar import estimate_grammar
from stationvoice_tools.lm.ngrams import UNKNOWN
from stationvoice_tools.lm.segmenter import OTHER_TAG, Pseudomorpheme, segment

Item = TypeVar("Item")

_REQUESTS = 6000
_OPTIONAL_SHARE = 0.3
_ANY_ORDER_SHARE = 0.2  # of requests follow none of the file's orders
_UNKNOWN_SHARE = 0.04  # of phrases are words that the domain lacks
_MIN_TRIGRAMS = 3
_VOTES = 15
_STAND_INS = {"station": ("부산", "대구", "서울"), "command": ("취소",)}
CLASS_TAGS = {"station": "NNP", "command": "IC"}
NUMBER_TAG = "NR"


class Said(NamedTuple):
    text: str
    spaced: bool
    word_class: str | None  # `<station>`, a category of numbers, or `<unk>`
    tag: str
    semantic: bool


def domain_grammar(source: DomainSource) -> tuple[Grammar, set[str]]:
    """The trigrams, and those of their words that bear on the slots."""
    requests = list(made_up(source, _REQUESTS))
    pieces, sentences, semantic = _usual_pieces(requests), [], set[str]()
    for request in requests:
        sentence = []
        for said in request:
            words = [(str(piece), piece.tag) for piece in pieces[said.text, said.spaced]]
            if said.word_class:
                words = [(said.word_class, said.tag)] * (len(said.text) if said.word_class == UNKNOWN else 1)
            semantic.update(word for word, _ in words if said.semantic)
            sentence += words
        sentences.append(sentence)
    return estimate_grammar(sentences, _MIN_TRIGRAMS), semantic


def written(request: Sequence[Said]) -> str:
    return "".join(" " * said.spaced + said.text for said in request).lstrip()


def _usual_pieces(requests: list[list[Said]]) -> dict[tuple[str, bool], tuple[Pseudomorpheme, ...]]:
    """Made-up sentences mislead the tagger now and then, so each word keeps the pieces that it got most often."""
    votes: dict[tuple[str, bool], collections.Counter[tuple[Pseudomorpheme, ...]]] = collections.defaultdict(
        collections.Counter
    )
    for request in requests:
        if any(votes[said.text, said.spaced].total() < _VOTES for said in request):
            ends = [len(written(request[: count + 1])) for count in range(len(request))]
            found = segment(written(request), ends)
            for said, start, end in zip(request, [0, *ends], ends, strict=False):
                votes[said.text, said.spaced][tuple(piece for at, piece in found if start <= at < end)] += 1
    return {word: counts.most_common(1)[0][0] for word, counts in votes.items()}


def made_up(source: DomainSource, count: int) -> Iterator[list[Said]]:
    """Every word of every template at least once, then `count` requests. What is written first comes more often."""
    chance, categories = random.Random(0), source.domain.categories
    spoken = [
        [word for word in c.words if re.fullmatch("[가-힣 ]+", word)] or _STAND_INS.get(c.name, ()) for c in categories
    ]
    groups = {
        name: sayable
        for name, group in source.groups.items()
        if (sayable := [t for t in group if all(spoken[place.category] for place in t.places)])
    }

    def phrase(template: Template, forced: tuple[int, str] | None = None) -> list[Said]:
        words, space = [], False
        for at, place in enumerate(template.places):
            space |= place.spaced
            word = forced[1] if forced and forced[0] == at else None
            if word or not place.optional or chance.random() < _OPTIONAL_SHARE:
                semantic = bool(template.fillings or template.role) and not place.optional
                text = word or _favouring_first(spoken[place.category], chance)
                words.append(Said(text, space, *_class_of(categories[place.category], source), semantic))
                space = False
        return words

    def some_phrase(group: str) -> list[Said]:
        if chance.random() < _UNKNOWN_SHARE:
            return [Said("마나바다"[: chance.randint(1, 4)], True, UNKNOWN, OTHER_TAG, False)]
        return phrase(_favouring_first(groups[group], chance))

    host = [Said(_STAND_INS["station"][0], True, "<station>", CLASS_TAGS["station"], False)]
    for template in itertools.chain(*groups.values()):
        for at, place in enumerate(template.places):
            for word in spoken[place.category][: 1 if _class_of(categories[place.category], source)[0] else None]:
                yield ([] if template.places[0].spaced else host) + phrase(template, (at, word))
    for _ in range(count if groups else 0):
        if source.requests and chance.random() >= _ANY_ORDER_SHARE:
            order = _favouring_first(source.requests, chance)
            names = [name for name, optional in order if not optional or chance.random() < _OPTIONAL_SHARE]
        else:
            names = chance.choices(list(groups), k=chance.randint(1, 6))
        if request := [said for name in names if name in groups for said in some_phrase(name)]:
            yield request if request[0].spaced else host + request


def _class_of(category: Category, source: DomainSource) -> tuple[str | None, str]:
    if category.name in LISTED or category.name in source.numeric:
        return f"<{category.name}>", CLASS_TAGS.get(category.name, NUMBER_TAG)
    return None, ""


def _favouring_first[Item](items: Sequence[Item], chance: random.Random) -> Item:
    return chance.choices(items, [rank**-0.8 for rank in range(1, len(items) + 1)])[0]
