"""`pack` and `vocab`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from stationvoice.bundle import BUNDLE, Bundle, Model, SelfTest, locate
from stationvoice.errors import StationVoiceError
from stationvoice.language import Language
from stationvoice_tools.corpus.lexicon import Lexicon, parse_lexicon, read_lexicon
from stationvoice_tools.language.build import Knowledge, build_language
from stationvoice_tools.packing.quantise import quantise
from stationvoice_tools.packing.sayings import build_vocabulary
from stationvoice_tools.packing.stations import Station, read_stations
from stationvoice_tools.trained import read_trained


@dataclass(frozen=True)
class _Options:
    stations: Path
    output: Path
    commands: bool
    derive_codes: bool
    domain: Path | None
    no_domain: bool
    arpa: Path | None


def pack(folder: Path, keep_floats: bool, **options: Any) -> None:
    trained = read_trained(folder)
    model = trained.model if keep_floats else replace(trained.model, scorer=quantise(trained.model.scorer))
    lexicon = None if trained.lexicon is None else parse_lexicon(trained.lexicon, folder)
    _write(model, SelfTest.of(model.scorer), lexicon, None, _Options(**options))


def vocab(bundle: str | None, lexicon: Path | None, **options: Any) -> None:
    old = BUNDLE.read(locate(bundle))
    words: Lexicon | None = None
    if old.model.provenance.language == "lexicon":
        words = read_lexicon(lexicon) if lexicon else {}
    elif lexicon:
        raise StationVoiceError("--lexicon is for a bundle that was trained with one; use the `pronunciation` column")
    _write(old.model, old.self_test, words, old.language, _Options(**options))


def _write(model: Model, self_test: SelfTest, lexicon: Lexicon | None, old: Language | None, options: _Options) -> None:
    output = options.output
    for source in filter(None, (options.stations, options.domain, options.arpa)):
        if output.exists() and output.samefile(source):
            raise StationVoiceError(f"{output} is the station list or another input: give the bundle another name")
    stations, notes = read_stations(options.stations, options.commands and lexicon is None, options.derive_codes)
    vocabulary = build_vocabulary(model.tying, stations, lexicon)
    BUNDLE.write(output, Bundle(model, vocabulary, self_test, _language(model, stations, old, options)))
    for note in notes:
        print(note, file=sys.stderr)
    count = sum(entry.kind == "station" for entry in vocabulary.entries)
    print(f"{output}: {count} stations, {len(stations) - count} commands, {output.stat().st_size:,} bytes")


def _language(model: Model, stations: list[Station], old: Language | None, options: _Options) -> Language | None:
    """The domain that is asked for; or else the old bundle's; or else ticketing, which the shipped bundles have."""
    if options.no_domain or model.provenance.language != "korean":
        if options.domain or options.arpa:
            raise StationVoiceError("--domain and --lm need a Korean model, and cannot go with --no-domain")
        return None
    if options.domain:
        knowledge = Knowledge.read(options.domain, stations)
    else:
        inherited = old or BUNDLE.read(locate("lite")).language
        assert inherited
        knowledge = Knowledge.of(inherited)
    return build_language(knowledge.with_arpa(options.arpa) if options.arpa else knowledge, model, stations)
