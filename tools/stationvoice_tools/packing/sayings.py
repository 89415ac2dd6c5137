"""Every way to say each entry of a station list, in the phones that a model has."""

import functools
from collections.abc import Collection, Iterable

from stationvoice.acoustic.tying import STATES_PER_PHONE, Tying
from stationvoice.search.vocabulary import MAX_DEPTH, Vocabulary
from stationvoice_tools.corpus.lexicon import Lexicon, pronounce_phrase
from stationvoice_tools.korean import wrapping
from stationvoice_tools.korean.hangul import split
from stationvoice_tools.korean.names import written_forms
from stationvoice_tools.korean.phones import Phones, phones_of
from stationvoice_tools.korean.rules import spoken_forms
from stationvoice_tools.korean.spelling import PronunciationError
from stationvoice_tools.packing.graph import Saying, compile_vocabulary
from stationvoice_tools.packing.stations import Station


def build_vocabulary(tying: Tying, stations: Iterable[Station], lexicon: Lexicon | None) -> Vocabulary:
    """Korean names with their wrapping, or given a `lexicon`, bare names in its language."""
    known = frozenset(tying.phones[1:])
    sayings = {}
    for station in stations:
        try:
            groups = _korean(station, known) if lexicon is None else _foreign(station, lexicon)
            sayings[station.entry] = [saying for group in groups for saying in _sayable(group, known)]
        except PronunciationError as error:
            raise station.error(f"{error}. Correct it, or fill in its `pronunciation` column") from None
    if lexicon is not None:
        return compile_vocabulary(tying, sayings)
    fillers, detached = (
        [phones for word in words if known.issuperset(phones := phones_of(spoken_forms(word)[0]))]
        for words in (wrapping.FILLERS, wrapping.DETACHED_ENDINGS)
    )
    return compile_vocabulary(tying, sayings, fillers, detached)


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


def _korean(station: Station, known: frozenset[str]) -> list[list[Saying]]:
    """The sayings of the name, and those of each alias."""
    own = station.pronunciations or station.names
    groups = []
    for names in (own, *([alias] for alias in station.aliases)):
        sayings = []
        for form in dict.fromkeys(form for name in names for form in written_forms(name)):
            # A given pronunciation is taken at its word: only what Korean cannot say otherwise is changed.
            variants = spoken_forms(form)[:1] if names is station.pronunciations else spoken_forms(form)
            for phones in map(phones_of, variants):
                sayings.append(Saying(phones))
                coda = split(form[-1]).coda
                stem = phones[:-1] if coda else phones
                joints = _joints(coda, station.entry.kind, known)
                sayings += [Saying((*stem, *spoken_coda), endings) for spoken_coda, endings in joints]
        groups.append(list(dict.fromkeys(sayings)))
    return groups


@functools.cache
def _joints(coda: str, kind: str, known: frozenset[str]) -> list[tuple[Phones, tuple[Phones, ...]]]:
    """Endings, grouped by how they meet the name."""
    groups: dict[tuple[Phones, str], list[Phones]] = {}
    for spoken_coda, ending in wrapping.joined_endings(coda, command=kind == "command"):
        if known.issuperset(ending):
            groups.setdefault((spoken_coda, ending[0]), []).append(ending)
    return [(spoken_coda, tuple(endings)) for (spoken_coda, _), endings in groups.items()]
