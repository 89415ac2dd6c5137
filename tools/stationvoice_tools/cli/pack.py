"""`pack` and `vocab`."""

import collections
import contextlib
import gc
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE, Bundle, Model, SelfTest, locate
from stationvoice.errors import StationVoiceError
from stationvoice.nlu.language import Language
from stationvoice_tools.g2p.dictionary import Lexicon, parse_lexicon, read_lexicon
from stationvoice_tools.graph.language import CompiledDomain, build_language
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.graph.review import changes, sound_alikes
from stationvoice_tools.io.outputs import check_output
from stationvoice_tools.io.tables import Selection
from stationvoice_tools.stations.station_list import Note, Station, read_stations
from stationvoice_tools.training.scorer_kinds import kind_of, quantise
from stationvoice_tools.training.trained import read_trained

_NOTES_SHOWN = 8


@dataclass(frozen=True)
class _Options:
    stations: Path
    output: Path
    commands: bool
    derive_codes: bool
    domain: Path | None
    no_domain: bool
    arpa: Path | None
    columns: list[tuple[str, str]]
    where: list[tuple[str, str]]
    sheet: str | None
    all_notes: bool


def pack(folder: Path, keep_floats: bool, **options: Any) -> None:
    check_output(options["output"], *folder.glob("*.svm"))
    trained = read_trained(folder)
    model = trained.model if keep_floats else replace(trained.model, scorer=quantise(trained.model.scorer))
    lexicon = None if trained.lexicon is None else parse_lexicon(trained.lexicon, folder)
    _write(model, SelfTest.of(model.scorer), lexicon, None, _Options(**options))


def vocab(bundle: str | None, lexicon: Path | None, **options: Any) -> None:
    check_output(options["output"], lexicon)
    old = BUNDLE.read(locate(bundle))
    words: Lexicon | None = None
    if old.model.provenance.language == "lexicon":
        words = read_lexicon(lexicon) if lexicon else {}
    elif lexicon:
        raise StationVoiceError("--lexicon is for a bundle that was trained with one; use the `pronunciation` column")
    _write(old.model, old.self_test, words, old, _Options(**options))


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A large list makes millions of tuples and no cycles. Looking for some would take a fifth of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collecting()
def _write(model: Model, self_test: SelfTest, lexicon: Lexicon | None, old: Bundle | None, options: _Options) -> None:
    output = options.output
    check_output(output, options.stations, options.domain, options.arpa)
    selection, commands = Selection(options.columns, options.where, options.sheet), options.commands and lexicon is None
    stations, notes = read_stations(options.stations, commands, options.derive_codes, selection)
    vocabulary = build_vocabulary(model.tying, stations, lexicon)
    language = _language(model, stations, old.language if old else None, options)
    BUNDLE.write(output, Bundle(model, vocabulary, self_test, language))
    notes += [
        *sound_alikes(vocabulary, model, kind_of(model.scorer).state_vectors(model.scorer)),
        *(changes(old.vocabulary.entries, vocabulary.entries) if old else ()),
    ]
    if options.arpa and language and "<station>" not in language.network.grammar.words.split("\n"):
        notes.append(Note("language models that cannot hear the list", f"{options.arpa} has no word <station>"))
    _print_notes(notes, None if options.all_notes else _NOTES_SHOWN)
    count = sum(entry.kind == "station" for entry in vocabulary.entries)
    print(f"{output}: {count} stations, {len(stations) - count} commands, {output.stat().st_size:,} bytes")


def _print_notes(notes: list[Note], most: int | None) -> None:
    for kind, count in collections.Counter(note.kind for note in notes).items():
        texts = [note.text for note in notes if note.kind == kind][:most]
        rest = [f"and {count - len(texts):,} more: see --all-notes"] if count > len(texts) else []
        print(f"{kind}: {count:,}", *texts, *rest, sep="\n  ", file=sys.stderr)


def _language(model: Model, stations: list[Station], old: Language | None, options: _Options) -> Language | None:
    """The domain that is asked for; or else the old bundle's; or else ticketing, which the shipped bundles have."""
    if options.no_domain or model.provenance.language != "korean":
        if options.domain or options.arpa:
            raise StationVoiceError("--domain and --lm need a Korean model, and cannot go with --no-domain")
        return None
    if options.domain:
        compiled = CompiledDomain.read(options.domain, stations)
    else:
        inherited = old or BUNDLE.read(locate("standard")).language
        assert inherited
        compiled = CompiledDomain.of(inherited)
    return build_language(
        compiled.with_arpa(options.arpa) if options.arpa else compiled,
        model.tying,
        kind_of(model.scorer).sentence_search,
        stations,
    )
