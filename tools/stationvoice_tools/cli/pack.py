"""The `pack` and `vocab` subcommands, which write a bundle from a model and a station list."""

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
_SHIPPED_DOMAIN = "ticketing"


@dataclass(frozen=True)
class _Options:
    """The options that both commands take."""

    stations: Path
    output: Path
    commands: bool
    derive_codes: bool
    domain: str | None  # a path, or the name of the shipped domain
    no_domain: bool
    arpa: Path | None
    columns: list[tuple[str, str]]
    where: list[tuple[str, str]]
    sheet: str | None
    all_notes: bool

    @property
    def domain_file(self) -> Path | None:
        return Path(self.domain) if self.domain and self.domain != _SHIPPED_DOMAIN else None

    def check_output(self, *other_inputs: Path | None) -> None:
        check_output(self.output, self.stations, self.domain_file, self.arpa, *other_inputs)


def pack(folder: Path, keep_floats: bool, **shared: Any) -> None:
    """Bundle the trained model in `folder` with a station list and, by default, the ticketing domain."""
    options = _Options(**shared)
    options.check_output(*folder.glob("*.svm"))
    trained = read_trained(folder)
    model = trained.model if keep_floats else replace(trained.model, scorer=quantise(trained.model.scorer))
    lexicon = None if trained.lexicon is None else parse_lexicon(trained.lexicon, folder)
    _write(model, SelfTest.of(model.scorer), lexicon, None, options)


def vocab(bundle: str | None, lexicon: Path | None, **shared: Any) -> None:
    """Write a bundle's model with another station list.

    The bundle's domain is kept. One without a domain gets ticketing unasked only if its scorer suits whole
    requests.
    """
    options = _Options(**shared)
    options.check_output(lexicon)
    old = BUNDLE.read(locate(bundle))
    words: Lexicon | None = None
    if old.model.provenance.language == "lexicon":
        words = read_lexicon(lexicon) if lexicon else {}
    elif lexicon:
        raise StationVoiceError("--lexicon is for a bundle that was trained with one; use the `pronunciation` column")
    _write(old.model, old.self_test, words, old, options)


@contextlib.contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection, which would take a fifth of the time: a large list makes millions of tuples."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_gc_paused()
def _write(model: Model, self_test: SelfTest, lexicon: Lexicon | None, old: Bundle | None, options: _Options) -> None:
    output = options.output
    selection = Selection(options.columns, options.where, options.sheet)
    commands = options.commands and lexicon is None
    stations, notes = read_stations(options.stations, commands, options.derive_codes, selection)
    vocabulary = build_vocabulary(model.tying, stations, lexicon)
    language = _language(model, stations, old, options)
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


def _language(model: Model, stations: list[Station], old: Bundle | None, options: _Options) -> Language | None:
    """The part of the bundle for whole requests, or None if it is to have single names only."""
    if options.no_domain or model.provenance.language != "korean":
        if options.domain or options.arpa:
            raise StationVoiceError("--domain and --lm need a Korean model, and cannot go with --no-domain")
        return None
    kind = kind_of(model.scorer)
    if options.domain_file:
        compiled = CompiledDomain.read(options.domain_file, stations)
    elif old is None or options.domain:
        compiled = _shipped_domain()
    elif old.language:
        compiled = CompiledDomain.of(old.language)
    elif kind.suits_requests or options.arpa:  # a language model is of use only with a domain
        compiled = _shipped_domain()
    else:
        return None
    if options.arpa:
        compiled = compiled.with_arpa(options.arpa)
    return build_language(compiled, model.tying, kind.sentence_search, stations)


def _shipped_domain() -> CompiledDomain:
    """Ticketing, as `standard` holds it. That is much faster than compiling models/ticketing.toml again."""
    language = BUNDLE.read(locate("standard")).language
    assert language
    return CompiledDomain.of(language)
