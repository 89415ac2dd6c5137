"""Slot filling: the values that parsed phrases give, after the speaker's self-corrections."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

from stationvoice.nlu.correction import UNKNOWN_COST, MatchedSpan, Phrase
from stationvoice.nlu.domain import Domain, Filling

type Posteriors = dict[str, float]  # the probability of each value of one slot

_MAX_WORDS = 5  # alternatives kept for a repaired word
_OVERLAP_DISCOUNT = 0.5  # on a tentative value that may overlap with one in another slot
_REPAIR_DOUBT = 0.15  # the least odds against any repair


class Slots(NamedTuple):
    """Each filled slot's posteriors, likeliest value first."""

    posteriors: dict[str, Posteriors]
    certain: bool  # nothing was repaired, retracted without a replacement, or inconsistent


@dataclass
class _Mention:
    """A value that one phrase gives, and the slots that it may fill."""

    slots: tuple[str, ...]
    tentative: bool
    posteriors: Posteriors
    required_words: int  # in its template


def fill(phrases: list[Phrase], domain: Domain) -> Slots:
    """Fill the domain's slots from phrases, in the order in which they were spoken."""
    mentions: list[_Mention] = []
    certain, correcting = not any(phrase.repaired or phrase.template.role == "doubt" for phrase in phrases), False
    for phrase in phrases:
        correcting |= phrase.template.role == "correction" and bool(mentions)
        required_words = sum(not place.optional for place in phrase.template.places)
        for filling in phrase.template.fillings:
            new = _Mention(filling.slots, filling.tentative, _posteriors(phrase, filling), required_words)
            if correcting:
                certain &= _retract(mentions, new, domain)
            mentions.append(new)
        correcting &= not phrase.template.fillings
    if correcting:  # 부산 말고: retracted, with nothing in its place
        mentions.pop()
    slots, settled = _assign(mentions, domain)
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
    """Return the posteriors of a span's values. A repaired word leaves some probability for no word at all."""
    weights: Posteriors = {}
    for word, distance in heard.words:
        if len(weights) < _MAX_WORDS or not heard.repaired:
            weights.setdefault(word.value, math.exp(-distance))
    total = sum(weights.values()) + heard.repaired * (math.exp(-UNKNOWN_COST) + _REPAIR_DOUBT * max(weights.values()))
    return {value: weight / total for value, weight in weights.items()}


def _related(one: _Mention, other: _Mention, domain: Domain) -> bool:
    kind = domain.slots[one.slots[0]]
    return one.slots == other.slots or (kind != "text" and kind == domain.slots[other.slots[0]])


def _retract(mentions: list[_Mention], new: _Mention, domain: Domain) -> bool:
    """Remove the mention that `new` corrects. In 대전에서 아니 대구, 대구 also inherits the slot.

    Returns False if no mention is related to it, or if it may correct only a part: 다음 주 금요일 아니 토요일.
    """
    same = [old for old in mentions if not new.tentative and not old.tentative and old.slots == new.slots]
    related = [old for old in mentions if _related(old, new, domain)]
    old = (same or related or mentions)[-1] if mentions else new
    mentions[:] = [other for other in mentions if other is not old]
    if related and new.tentative:
        new.slots, new.tentative = old.slots, old.tentative
    return bool(related) and (domain.slots[new.slots[0]] != "text" or new.required_words >= old.required_words)


def _assign(mentions: list[_Mention], domain: Domain) -> tuple[dict[str, Posteriors], bool]:
    """Assign mentions to slots, and say whether they are consistent.

    Tentative values take the last of their free slots, in order: 부산 is a destination, and 서울 부산 a journey.
    """
    by_slot: dict[str, list[Posteriors]] = {}
    firm, settled = [item for item in mentions if not item.tentative], True
    for item in firm:
        by_slot.setdefault(item.slots[0], []).append(item.posteriors)
    for item in reversed([item for item in mentions if item.tentative]):
        taken = [slot for slot in item.slots if slot in by_slot]
        if any(_best(item.posteriors) == _best(posteriors) for slot in taken for posteriors in by_slot[slot]):
            continue  # repeated
        slot = ([slot for slot in item.slots if slot not in by_slot] or item.slots)[-1]
        if any(_related(item, other, domain) and other.slots[0] not in item.slots for other in firm):
            settled = False  # in 세 명, 아이 한 명, the three may include the child
            item.posteriors = {value: _OVERLAP_DISCOUNT * p for value, p in item.posteriors.items()}
        by_slot.setdefault(slot, []).append(item.posteriors)

    slots = {}
    for slot in (slot for slot in domain.slots if slot in by_slot):
        merged: Posteriors = {}
        for posteriors in reversed(by_slot[slot]):
            for value, posterior in posteriors.items():
                merged[value] = merged.get(value, 0) + posterior / len(by_slot[slot])
        slots[slot] = dict(sorted(merged.items(), key=lambda item: -item[1]))
    stations = [_best(posteriors) for slot, posteriors in slots.items() if domain.slots[slot] == "station"]
    return slots, settled and len(set(stations)) == len(stations)


def _best(posteriors: Posteriors) -> str:
    return max(posteriors, key=posteriors.__getitem__)
