"""What a kiosk can be asked: categories of words, and templates of categories. docs/domains.md has the source form."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from stationvoice.kernels.arrays import check_integers, require
from stationvoice.nlu.jamo import SYMBOLS

MAX_CATEGORIES = 500
MAX_TEMPLATES = 2_000
MAX_PLACES = 20  # in one template
MAX_SLOTS = 16
MAX_WORDS = 10_000  # in one category, apart from the vocabulary's
COST_STEP = 0.05  # nats
LISTED = ("station", "command")  # categories whose words come from the vocabulary

type Name = Annotated[str, Meta(min_length=1, max_length=40)]
type Text = Annotated[str, Meta(max_length=100)]
type Reading = tuple[Text | int, ...]  # the parts of a value: literal text, or the index of the place that supplies it
Role = Literal["", "correction", "alone", "doubt"]
SlotKind = Literal["station", "command", "integer", "text"]


class Category(Struct, frozen=True, forbid_unknown_fields=True):
    """A class of words. `station` and `command` take their words from the vocabulary, and have codes for values."""

    name: Text
    words: Annotated[tuple[Text, ...], Meta(max_length=MAX_WORDS)]
    values: tuple[Text, ...] = ()  # one for each word, or none

    def __post_init__(self) -> None:
        require(len(self.values) in (0, len(self.words)), "a category's values do not fit its words")


class Place(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """One position in a template, which a word of its category fills."""

    category: Annotated[int, Meta(ge=0)]
    optional: bool
    spaced: bool  # it starts an eojeol


class Filling(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """How a template gives a slot its value. Several readings mean that the value is ambiguous."""

    slots: Annotated[tuple[Name, ...], Meta(min_length=1)]
    tentative: bool  # the words do not say which slot is meant: the value takes a free one of `slots`
    readings: Annotated[tuple[Reading, ...], Meta(min_length=1, max_length=8)]


class Template(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A phrase pattern: a sequence of categories, and the slots that it fills."""

    places: Annotated[tuple[Place, ...], Meta(min_length=1, max_length=MAX_PLACES)]
    fillings: tuple[Filling, ...]
    role: Role


class Confusions(Struct, frozen=True, forbid_unknown_fields=True):
    """The noisy channel's costs, in `COST_STEP`, of supposing that the row was said when the column was heard."""

    lexical: np.ndarray  # [jamo symbols, jamo symbols]; symbol 0 stands for an insertion or deletion
    semantic: np.ndarray  # [categories, categories + 2]; the extra columns are an unknown word and a deletion

    def __post_init__(self) -> None:
        check_integers("lexical", self.lexical, range(256), SYMBOLS, SYMBOLS)
        check_integers("semantic", self.semantic, range(256), len(self.semantic), len(self.semantic) + 2)


class Domain(Struct, frozen=True, forbid_unknown_fields=True):
    """A compiled domain: the slots, the phrases that fill them, and the recogniser's likely errors."""

    name: Text
    slots: Annotated[dict[Name, SlotKind], Meta(min_length=1, max_length=MAX_SLOTS)]
    categories: Annotated[tuple[Category, ...], Meta(min_length=1, max_length=MAX_CATEGORIES)]
    templates: Annotated[tuple[Template, ...], Meta(min_length=1, max_length=MAX_TEMPLATES)]
    confusions: Confusions

    def __post_init__(self) -> None:
        require(len(self.confusions.semantic) == len(self.categories), "the confusions do not fit the categories")
        for template in self.templates:
            check_template(template, self.categories, self.slots)


def check_template(template: Template, categories: Sequence[Category], slots: Mapping[str, SlotKind]) -> None:
    """Raise `ValueError` unless a template uses known categories and slots, and gives each slot a valid value."""
    require(all(place.category < len(categories) for place in template.places), "there is no such category")
    require(not all(place.optional for place in template.places), "all of it is optional")
    for filling in template.fillings:
        for slot in filling.slots:
            require(slot in slots, f"there is no slot '{slot}'")
        kinds = {slots[slot] for slot in filling.slots}
        require(len(kinds) == 1, "the slots that a value may go to must be of one kind")
        kind = kinds.pop()
        for reading in filling.readings:
            places = [part for part in reading if isinstance(part, int)]
            require(all(0 <= at < len(template.places) for at in places), "a value names no place of its template")
            require(not any(template.places[at].optional for at in places), "a value comes from an optional word")
            sources = [categories[template.places[at].category] for at in places]
            listed = [source.name for source in sources if source.name in LISTED]
            wanted = [kind] if kind in LISTED else []
            require(listed == wanted and (not listed or len(reading) == 1), f"the value does not suit a {kind} slot")
            require(all(source.values for source in sources if not listed), "a value comes from words that have none")
            parts = [*(v for source in sources for v in source.values), *(p for p in reading if isinstance(p, str))]
            whole = bool(reading) and all(part.isascii() and part.isdecimal() for part in parts)
            require(kind != "integer" or whole, "an integer slot would get something else")
