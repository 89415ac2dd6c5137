"""The pronunciation lexicon of a station list, in the phones that a model has."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from stationvoice.acoustic.tying import SILENCE_NAME, STATES_PER_PHONE, Tying
from stationvoice.decoder.vocabulary import MAX_DEPTH, Entry, Vocabulary
from stationvoice_tools.g2p import carrier_phrases
from stationvoice_tools.g2p.dictionary import Lexicon, pronounce_phrase
from stationvoice_tools.g2p.hangul import split
from stationvoice_tools.g2p.normalisation import PronunciationError
from stationvoice_tools.g2p.phones import Phones, phones_of
from stationvoice_tools.g2p.rules import spoken_forms
from stationvoice_tools.graph.vocabulary import LexiconEntry, compile_vocabulary
from stationvoice_tools.stations.station_list import Form, Station


def build_vocabulary(tying: Tying, stations: Sequence[Station], lexicon: Lexicon | None) -> Vocabulary:
    """Pronounce a station list and compile it for the isolated-word decoder.

    Without `lexicon`, names are Korean and get fillers and endings. With one, they are bare names in its language.
    """
    known = frozenset(tying.phones)
    by_entry: dict[Entry, list[LexiconEntry]] = {}
    if lexicon is not None:
        for station in stations:
            with _error_context(station):
                groups = _dictionary_variants(station, lexicon)
                by_entry[station.entry] = [variant for group in groups for variant in _in_phone_set(group, known)]
        return compile_vocabulary(tying, by_entry)

    owners = collections.defaultdict(set)
    for station in stations:
        with _error_context(station):
            for written, _ in itertools.chain(*station.korean_forms):
                owners[written.replace(" ", "")].add(station.entry)
    for station in stations:
        with _error_context(station):
            ways = (
                _in_phone_set(_korean_variants(group, owners, station.entry, known), known)
                for group in station.korean_forms
            )
            by_entry[station.entry] = list(itertools.chain(*ways))
    fillers, detached = (
        [phones for word in words if known.issuperset(phones := phones_of(spoken_forms(word)[0]))]
        for words in (carrier_phrases.FILLERS, carrier_phrases.DETACHED_ENDINGS)
    )
    return compile_vocabulary(tying, by_entry, fillers, detached)


@contextlib.contextmanager
def _error_context(station: Station) -> Iterator[None]:
    """Report a pronunciation error with the station's row."""
    try:
        yield
    except PronunciationError as error:
        raise station.error(f"{error}. Correct it, or fill in its `pronunciation` column") from None


def _in_phone_set(variants: list[LexiconEntry], known: Collection[str]) -> list[LexiconEntry]:
    """Drop the variants that need a phone which the model lacks. Raises if no bare form of the name is left."""
    kept = [variant for variant in variants if all(phone in known for phone in variant.phones)]
    if not any(variant.endings == ((),) for variant in kept):
        missing = next(phone for phone in variants[0].phones if phone not in known)
        raise PronunciationError(f"the model's training speech never had the phone '{missing}'")
    if any(len(variant.phones) * STATES_PER_PHONE >= MAX_DEPTH for variant in kept):
        raise PronunciationError("it takes too long to say")
    return kept


def _dictionary_variants(station: Station, lexicon: Lexicon) -> list[list[LexiconEntry]]:
    """The variants of each of a station's names. Its `pronunciation` column replaces the first name's."""
    own = [[tuple(phones.split()) for phones in station.pronunciations]] if station.pronunciations else []
    looked_up = [pronounce_phrase(name, lexicon) for name in (*station.names[len(own) :], *station.aliases)]
    return [[LexiconEntry(phones) for phones in group] for group in own + looked_up]


def _with_pauses(forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry) -> Iterator[tuple[str, Phones]]:
    """Variants with a pause inside, where one side of the pause is another station's name.

    Without them, a passenger who pauses there (광주, 송정) would get the other station's ticket.
    """
    for written in dict.fromkeys(written.replace(" ", "") for written, _ in forms):
        for cut in range(2, len(written)):
            first, second = written[:cut], written[cut:]
            if any(owners.get(part, set()) - {entry} for part in (first, second) if len(part) > 1) and second != "역":
                yield written, (*phones_of(spoken_forms(first)[0]), SILENCE_NAME, *phones_of(spoken_forms(second)[0]))


def _korean_variants(
    forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry, known: frozenset[str]
) -> list[LexiconEntry]:
    """Each form of a name, bare and with each group of endings."""
    variants = []
    unbroken = [(written, phones_of(spoken)) for written, spoken in forms]
    for written, phones in (*unbroken, *_with_pauses(forms, owners, entry)):
        coda = split(written[-1]).coda
        stem = phones[:-1] if coda else phones
        variants.append(LexiconEntry(phones))
        variants += [
            LexiconEntry((*stem, *spoken_coda), endings) for spoken_coda, endings in _joints(coda, entry.kind, known)
        ]
    return list(dict.fromkeys(variants))


@functools.cache
def _joints(coda: str, kind: str, known: frozenset[str]) -> list[tuple[Phones, tuple[Phones, ...]]]:
    """The endings after `coda`, grouped by how the coda sounds and by their first phone."""
    groups: dict[tuple[Phones, str], list[Phones]] = {}
    for spoken_coda, ending in carrier_phrases.joined_endings(coda, command=kind == "command"):
        if known.issuperset(ending):
            groups.setdefault((spoken_coda, ending[0]), []).append(ending)
    return [(spoken_coda, tuple(endings)) for (spoken_coda, _), endings in groups.items()]
