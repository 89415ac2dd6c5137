"""Every way to say each entry of a station list, in the phones that a model has."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from stationvoice.acoustic.tying import SILENCE_NAME, STATES_PER_PHONE, Tying
from stationvoice.search.vocabulary import MAX_DEPTH, Entry, Vocabulary
from stationvoice_tools.corpus.lexicon import Lexicon, pronounce_phrase
from stationvoice_tools.korean import wrapping
from stationvoice_tools.korean.hangul import split
from stationvoice_tools.korean.phones import Phones, phones_of
from stationvoice_tools.korean.rules import spoken_forms
from stationvoice_tools.korean.spelling import PronunciationError
from stationvoice_tools.packing.graph import Saying, compile_vocabulary
from stationvoice_tools.packing.stations import Form, Station


def build_vocabulary(tying: Tying, stations: Sequence[Station], lexicon: Lexicon | None) -> Vocabulary:
    """Korean names with their wrapping, or given a `lexicon`, bare names in its language."""
    known, sayings = frozenset(tying.phones), {}
    if lexicon is not None:
        for station in stations:
            with _blaming(station):
                sayings[station.entry] = [s for group in _foreign(station, lexicon) for s in _sayable(group, known)]
        return compile_vocabulary(tying, sayings)

    owners = collections.defaultdict(set)
    for station in stations:
        with _blaming(station):
            for written, _ in itertools.chain(*station.korean_forms):
                owners[written.replace(" ", "")].add(station.entry)
    for station in stations:
        with _blaming(station):
            ways = (_sayable(_korean(group, owners, station.entry, known), known) for group in station.korean_forms)
            sayings[station.entry] = list(itertools.chain(*ways))
    fillers, detached = (
        [phones for word in words if known.issuperset(phones := phones_of(spoken_forms(word)[0]))]
        for words in (wrapping.FILLERS, wrapping.DETACHED_ENDINGS)
    )
    return compile_vocabulary(tying, sayings, fillers, detached)


@contextlib.contextmanager
def _blaming(station: Station) -> Iterator[None]:
    try:
        yield
    except PronunciationError as error:
        raise station.error(f"{error}. Correct it, or fill in its `pronunciation` column") from None


def _sayable(sayings: list[Saying], known: Collection[str]) -> list[Saying]:
    """A model trained on little speech may lack a phone. It can do without a variant, but not without them all."""
    kept = [saying for saying in sayings if all(phone in known for phone in saying.phones)]
    if not any(saying.endings == ((),) for saying in kept):
        missing = next(phone for phone in sayings[0].phones if phone not in known)
        raise PronunciationError(f"the model's training speech never had the phone '{missing}'")
    if any(len(saying.phones) * STATES_PER_PHONE >= MAX_DEPTH for saying in kept):
        raise PronunciationError("it takes too long to say")
    return kept


def _foreign(station: Station, lexicon: Lexicon) -> list[list[Saying]]:
    own = [[tuple(phones.split()) for phones in station.pronunciations]] if station.pronunciations else []
    looked_up = [pronounce_phrase(name, lexicon) for name in (*station.names[len(own) :], *station.aliases)]
    return [[Saying(phones) for phones in group] for group in own + looked_up]


def _paused(forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry) -> Iterator[tuple[str, Phones]]:
    """With a pause where one side is another station's name: stopping short there sells a wrong ticket."""
    for written in dict.fromkeys(written.replace(" ", "") for written, _ in forms):
        for cut in range(2, len(written)):
            first, second = written[:cut], written[cut:]
            if any(owners.get(part, set()) - {entry} for part in (first, second) if len(part) > 1) and second != "역":
                yield written, (*phones_of(spoken_forms(first)[0]), SILENCE_NAME, *phones_of(spoken_forms(second)[0]))


def _korean(forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry, known: frozenset[str]) -> list[Saying]:
    sayings = []
    for written, phones in (
        *((written, phones_of(spoken)) for written, spoken in forms),
        *_paused(forms, owners, entry),
    ):
        coda = split(written[-1]).coda
        stem = phones[:-1] if coda else phones
        sayings.append(Saying(phones))
        sayings += [Saying((*stem, *spoken_coda), endings) for spoken_coda, endings in _joints(coda, entry.kind, known)]
    return list(dict.fromkeys(sayings))


@functools.cache
def _joints(coda: str, kind: str, known: frozenset[str]) -> list[tuple[Phones, tuple[Phones, ...]]]:
    """Endings, grouped by how they meet the name."""
    groups: dict[tuple[Phones, str], list[Phones]] = {}
    for spoken_coda, ending in wrapping.joined_endings(coda, command=kind == "command"):
        if known.issuperset(ending):
            groups.setdefault((spoken_coda, ending[0]), []).append(ending)
    return [(spoken_coda, tuple(endings)) for (spoken_coda, _), endings in groups.items()]
