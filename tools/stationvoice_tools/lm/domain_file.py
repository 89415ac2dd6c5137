"""Parsing a domain file: slots, categories, templates, and the orders of phrases. See docs/domains.md."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast, get_args

import msgspec
from msgspec import Meta, Struct

from stationvoice.errors import StationVoiceError
from stationvoice.nlu.domain import LISTED, Category, Domain, Filling, Place, Role, SlotKind, Template, check_template
from stationvoice.nlu.jamo import MAX_JAMO, jamo_of
from stationvoice_tools.g2p.normalisation import PronunciationError, normalise, readings
from stationvoice_tools.g2p.numbers import MAX_NATIVE, counting, native, sino_korean
from stationvoice_tools.io.tables import read_toml
from stationvoice_tools.lm.confusions import prior_confusions

_TOKEN = re.compile(r"( *)(?:\[([^\[\]()]*)\]|\(([^\[\]()]*)\)|(\{\w+\}|[^ \[\](){}|]+))")
_FILLING = re.compile(r"([\w |]+?) *(\??)= *(.+)")


class _Numbers(Struct, frozen=True, forbid_unknown_fields=True):
    numbers: tuple[Annotated[int, Meta(ge=0)], Annotated[int, Meta(le=2000)]]
    said: Annotated[tuple[Literal["counting", "native", "sino"], ...], Meta(min_length=1)]
    add: int = 0
    digits: Annotated[int, Meta(ge=1, le=9)] = 1
    also: dict[str, str] = {}


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    slots: dict[str, SlotKind]
    templates: dict[str, dict[str, str]]
    categories: dict[str, str | dict[str, Any]] = {}
    requests: list[str] = []
    name: str = ""
    errors: str | None = None


class DomainSource(NamedTuple):
    """A parsed domain, with the parts of its file that only the language model needs."""

    domain: Domain
    groups: dict[str, list[Template]]
    requests: list[list[tuple[str, bool]]]  # each order of groups, with whether a group is optional
    numeric: frozenset[str]  # the categories that are numbers
    errors: Path | None  # a table of recognition errors, for the confusion tables


def read_domain(path: Path) -> DomainSource:
    """Read and check a domain file. The domain has the prior confusion tables."""
    file = read_toml(path, _File)
    categories = {name: Category(name, ()) for name in LISTED}
    for name, entry in file.categories.items():
        with _error_context(path, f"category {name}"):
            if name in (*LISTED, "unk", "s") or not re.fullmatch(r"\w+", name):
                raise ValueError("its name must be one word, and none of station, command, unk and s")
            categories[name] = _category(name, entry)
    groups: dict[str, list[Template]] = {}
    for group, entries in file.templates.items():
        for pattern, meaning in entries.items():
            with _error_context(path, f'template "{pattern}"'):
                groups.setdefault(group, []).append(template := _template(normalise(pattern), meaning, categories))
                check_template(template, list(categories.values()), file.slots)
    requests = [[(part.strip("[]"), part[0] == "[") for part in request.split()] for request in file.requests]
    for name, _ in (part for request in requests for part in request):
        if name not in groups:
            raise StationVoiceError(f"{path}: requests: there is no [templates.{name}]")
    templates = [template for group in groups.values() for template in group]
    with _error_context(path, "the domain"):
        plain = msgspec.to_builtins((list(categories.values()), templates))
        fields = {"name": file.name or path.stem, "slots": file.slots, "categories": plain[0], "templates": plain[1]}
        domain = msgspec.convert({**fields, "confusions": prior_confusions(len(categories))}, Domain)
    numeric = frozenset(
        name for name, entry in file.categories.items() if isinstance(entry, dict) and "numbers" in entry
    )
    return DomainSource(domain, groups, requests, numeric, path.parent / file.errors if file.errors else None)


@contextlib.contextmanager
def _error_context(path: Path, what: str) -> Iterator[None]:
    """Report a validation error with the file and the part of it that is wrong."""
    try:
        yield
    except (ValueError, msgspec.ValidationError) as error:
        raise StationVoiceError(f"{path}: {what}: {error}") from None


def _category(name: str, entry: str | dict[str, Any]) -> Category:
    if isinstance(entry, str):
        return Category(name, tuple(_words(entry)))
    if "numbers" in entry:
        pairs = list(_numbers(msgspec.convert(entry, _Numbers)))
    else:
        pairs = [
            (word, value) for value, words in msgspec.convert(entry, dict[str, str]).items() for word in _words(words)
        ]
    if not pairs:
        raise ValueError("it has no words")
    return Category(name, *zip(*dict.fromkeys(pairs), strict=True))


def _numbers(entry: _Numbers) -> Iterator[tuple[str, str]]:
    """Each (word, value) of a category of numbers."""
    low, high = entry.numbers
    for number in range(low, high + 1):
        words = [str(number), *([f"{number:02}"] if entry.digits > 1 else [])]
        words += [sino_korean(number)] if "sino" in entry.said else []
        if 0 < number <= MAX_NATIVE:
            words += [say(number) for form, say in (("counting", counting), ("native", native)) if form in entry.said]
        yield from ((word, f"{number + entry.add:0{entry.digits}}") for word in words)
    yield from ((word, value) for value, words in entry.also.items() for word in _words(words))


def _words(alternatives: str) -> list[str]:
    """Split `a | b` into words. A word in Latin letters also adds its reading: KTX adds 케이티엑스."""
    words = []
    for word in map(normalise, alternatives.split("|")):
        if not 0 < len(jamo_of(word)) <= MAX_JAMO:
            raise ValueError(f"'{word}' is empty, or too long for one word")
        words.append(word)
        with contextlib.suppress(PronunciationError):
            words += readings(word)[:1] if re.search("[A-Za-z]", word) else []
    return list(dict.fromkeys(words))


def _template(pattern: str, meaning: str, categories: dict[str, Category]) -> Template:
    """Parse one template. Each literal word or choice in it is added to `categories` as a new category."""
    places, names, at = [], [], int(pattern.startswith("-"))
    while at < len(pattern):
        if not (token := _TOKEN.match(pattern, at)):
            raise ValueError(f"cannot read it from '{pattern[at:]}' on: brackets must close, and cannot be nested")
        content = next(part for part in token.groups()[1:] if part is not None)
        if named := re.fullmatch(r"\{(\w+)\}", content):
            if (name := named[1]) not in categories:
                raise ValueError(f"there is no category {name}")
        elif re.search("[{}]", content):
            raise ValueError("a category must stand alone in its brackets")
        else:
            name = f"({content[:90]})" if len(content) <= 90 else f"({len(categories)})"
            categories.setdefault(name, Category(name, tuple(_words(content))))
        places.append(Place(list(categories).index(name), token[2] is not None, bool(token[1]) or at == 0))
        names.append(name)
        at = token.end()

    role: Role = ""
    fillings = []
    for part in filter(None, map(str.strip, meaning.split(";"))):
        if part in get_args(Role):
            role = cast(Role, part)
        elif filling := _FILLING.fullmatch(part):
            values = tuple(_value_parts(value.strip(), names) for value in filling[3].split("|"))
            fillings.append(Filling(tuple(map(str.strip, filling[1].split("|"))), bool(filling[2]), values))
        else:
            raise ValueError(f"'{part}' is neither `slot = value`, `correction`, `doubt` nor `alone`")
    return Template(tuple(places), tuple(fillings), role)


def _value_parts(value: str, names: list[str]) -> tuple[str | int, ...]:
    """Split a slot's value into literal text and the indices of the template's places that it quotes."""
    parts: list[str | int] = []
    for number, part in enumerate(re.split(r"\{(\w+)\}", value)):
        if number % 2 and names.count(part) != 1:
            raise ValueError(f"{{{part}}} must stand exactly once in the template")
        parts += [names.index(part)] if number % 2 else [part] if part else []
    return tuple(parts)
