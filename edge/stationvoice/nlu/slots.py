"""From recovered phrases to slots: what each phrase fills, what a correction takes back, and what stays in doubt."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

from stationvoice.nlu.correction import UNKNOWN_COST, MatchedSpan, Phrase
from stationvoice.nlu.domain import Domain, Filling

Posteriors = dict[str, float]  # of each value of one slot

_MAX_WORDS = 5  # rivals for one place
_DOUBTFUL = 0.5
_REPAIR_DOUBT = 0.15  # the least odds against any repair


class Slots(NamedTuple):
    posteriors: dict[str, Posteriors]
    certain: bool  # nothing was repaired, taken back for nothing, or at odds with the rest


@dataclass
class _Said:
    slots: tuple[str, ...]
    tentative: bool
    posteriors: Posteriors
    detail: int  # how many words it took


def fill(phrases: list[Phrase], domain: Domain) -> Slots:
    said: list[_Said] = []
    certain, correcting = not any(phrase.repaired or phrase.template.role == "doubt" for phrase in phrases), False
    for phrase in phrases:
        correcting |= phrase.template.role == "correction" and bool(said)
        detail = sum(not place.optional for place in phrase.template.places)
        for filling in phrase.template.fillings:
            new = _Said(filling.slots, filling.tentative, _posteriors(phrase, filling), detail)
            if correcting:
                certain &= _take_back(said, new, domain)
            said.append(new)
        correcting &= not phrase.template.fillings
    if correcting:  # 부산 말고: taken back, with nothing in its place
        said.pop()
    slots, settled = _assign(said, domain)
    return Slots(slots, certain and settled and not correcting)


def _posteriors(phrase: Phrase, filling: Filling) -> Posteriors:
    posteriors: Posteriors = {}
    for reading in filling.readings:
        parts = [{part: 1.0} if isinstance(part, str) else _values(phrase.places[part]) for part in reading]
        for combination in itertools.islice(itertools.product(*(part.items() for part in parts)), 100):
            value = "".join(text for text, _ in combination)
            share = math.prod(share for _, share in combination) / len(filling.readings)
            posteriors[value] = posteriors.get(value, 0) + share
    return posteriors


def _values(heard: MatchedSpan) -> Posteriors:
    """A repaired word shares its chance with the possibility that none was said."""
    weights: Posteriors = {}
    for word, distance in heard.words:
        if len(weights) < _MAX_WORDS or not heard.repaired:
            weights.setdefault(word.value, math.exp(-distance))
    total = sum(weights.values()) + heard.repaired * (math.exp(-UNKNOWN_COST) + _REPAIR_DOUBT * max(weights.values()))
    return {value: weight / total for value, weight in weights.items()}


def _related(one: _Said, other: _Said, domain: Domain) -> bool:
    kind = domain.slots[one.slots[0]]
    return one.slots == other.slots or (kind != "text" and kind == domain.slots[other.slots[0]])


def _take_back(said: list[_Said], new: _Said, domain: Domain) -> bool:
    """Drop what `new` corrects. In 대전에서 아니 대구, 대구 takes the slot too.

    False if nothing is like it, or if it may correct only a part: 다음 주 금요일 아니 토요일.
    """
    same = [old for old in said if not new.tentative and not old.tentative and old.slots == new.slots]
    related = [old for old in said if _related(old, new, domain)]
    old = (same or related or said)[-1] if said else new
    said[:] = [other for other in said if other is not old]
    if related and new.tentative:
        new.slots, new.tentative = old.slots, old.tentative
    return bool(related) and (domain.slots[new.slots[0]] != "text" or new.detail >= old.detail)


def _assign(said: list[_Said], domain: Domain) -> tuple[dict[str, Posteriors], bool]:
    """Tentative values take the last of their free slots, in order: 부산 is a destination, and 서울 부산 a journey."""
    mentions: dict[str, list[Posteriors]] = {}
    firm, settled = [item for item in said if not item.tentative], True
    for item in firm:
        mentions.setdefault(item.slots[0], []).append(item.posteriors)
    for item in reversed([item for item in said if item.tentative]):
        taken = [slot for slot in item.slots if slot in mentions]
        if any(_best(item.posteriors) == _best(posteriors) for slot in taken for posteriors in mentions[slot]):
            continue  # said twice
        slot = ([slot for slot in item.slots if slot not in mentions] or item.slots)[-1]
        if any(_related(item, other, domain) and other.slots[0] not in item.slots for other in firm):
            settled = False  # in 세 명, 아이 한 명, the three may include the child
            item.posteriors = {value: _DOUBTFUL * chance for value, chance in item.posteriors.items()}
        mentions.setdefault(slot, []).append(item.posteriors)

    slots = {}
    for slot in (slot for slot in domain.slots if slot in mentions):
        merged: Posteriors = {}
        for value, chance in itertools.chain(*(posteriors.items() for posteriors in reversed(mentions[slot]))):
            merged[value] = merged.get(value, 0) + chance / len(mentions[slot])
        slots[slot] = dict(sorted(merged.items(), key=lambda item: -item[1]))
    stations = [_best(posteriors) for slot, posteriors in slots.items() if domain.slots[slot] == "station"]
    return slots, settled and len(set(stations)) == len(stations)


def _best(posteriors: Posteriors) -> str:
    return max(posteriors, key=posteriors.__getitem__)
