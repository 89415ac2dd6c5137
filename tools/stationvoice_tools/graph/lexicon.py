"""Every way to say each entry of a station list, in the phones that a model has."""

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
    """Korean names with their wrapping, or given a `lexicon`, bare names in its language."""
    known, lexicon_entries = frozenset(tying.phones), {}
    if lexicon is not None:
        for station in stations:
            with _blaming(station):
                lexicon_entries[station.entry] = [
                    s for group in _foreign(station, lexicon) for s in _sayable(group, known)
                ]
        return compile_vocabulary(tying, lexicon_entries)

    owners = collections.defaultdict(set)
    for station in stations:
        with _blaming(station):
            for written, _ in itertools.chain(*station.korean_forms):
                owners[written.replace(" ", "")].add(station.entry)
    for station in stations:
        with _blaming(station):
            ways = (_sayable(_korean(group, owners, station.entry, known), known) for group in station.korean_forms)
            lexicon_entries[station.entry] = list(itertools.chain(*ways))
    fillers, detached = (
        [phones for word in words if known.issuperset(phones := phones_of(spoken_forms(word)[0]))]
        for words in (carrier_phrases.FILLERS, carrier_phrases.DETACHED_ENDINGS)
    )
    return compile_vocabulary(tying, lexicon_entries, fillers, detached)


@contextlib.contextmanager
def _blaming(station: Station) -> Iterator[None]:
    try:
        yield
    except PronunciationError as error:
        raise station.error(f"{error}. Correct it, or fill in its `pronunciation` column") from None


def _sayable(lexicon_entries: list[LexiconEntry], known: Collection[str]) -> list[LexiconEntry]:
    """A model trained on little speech may lack a phone. It can do without a variant, but not without them all."""
    kept = [lexicon_entry for lexicon_entry in lexicon_entries if all(phone in known for phone in lexicon_entry.phones)]
    if not any(lexicon_entry.endings == ((),) for lexicon_entry in kept):
        missing = next(phone for phone in lexicon_entries[0].phones if phone not in known)
        raise PronunciationError(f"the model's training speech never had the phone '{missing}'")
    if any(len(lexicon_entry.phones) * STATES_PER_PHONE >= MAX_DEPTH for lexicon_entry in kept):
        raise PronunciationError("it takes too long to say")
    return kept


def _foreign(station: Station, lexicon: Lexicon) -> list[list[LexiconEntry]]:
    own = [[tuple(phones.split()) for phones in station.pronunciations]] if station.pronunciations else []
    looked_up = [pronounce_phrase(name, lexicon) for name in (*station.names[len(own) :], *station.aliases)]
    return [[LexiconEntry(phones) for phones in group] for group in own + looked_up]


def _paused(forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry) -> Iterator[tuple[str, Phones]]:
    """With a pause where one side is another station's name: stopping short there sells a wrong ticket."""
    for written in dict.fromkeys(written.replace(" ", "") for written, _ in forms):
        for cut in range(2, len(written)):
            first, second = written[:cut], written[cut:]
            if any(owners.get(part, set()) - {entry} for part in (first, second) if len(part) > 1) and second != "역":
                yield written, (*phones_of(spoken_forms(first)[0]), SILENCE_NAME, *phones_of(spoken_forms(second)[0]))


def _korean(
    forms: list[Form], owners: Mapping[str, set[Entry]], entry: Entry, known: frozenset[str]
) -> list[LexiconEntry]:
    lexicon_entries = []
    for written, phones in (
        *((written, phones_of(spoken)) for written, spoken in forms),
        *_paused(forms, owners, entry),
    ):
        coda = split(written[-1]).coda
        stem = phones[:-1] if coda else phones
        lexicon_entries.append(LexiconEntry(phones))
        lexicon_entries += [
            LexiconEntry((*stem, *spoken_coda), endings) for spoken_coda, endings in _joints(coda, entry.kind, known)
        ]
    return list(dict.fromkeys(lexicon_entries))


@functools.cache
def _joints(coda: str, kind: str, known: frozenset[str]) -> list[tuple[Phones, tuple[Phones, ...]]]:
    """Endings, grouped by how they meet the name."""
    groups: dict[tuple[Phones, str], list[Phones]] = {}
    for spoken_coda, ending in carrier_phrases.joined_endings(coda, command=kind == "command"):
        if known.issuperset(ending):
            groups.setdefault((spoken_coda, ending[0]), []).append(ending)
    return [(spoken_coda, tuple(endings)) for (spoken_coda, _), endings in groups.items()]
