"""`pack` and `vocab`."""

import sys
from pathlib import Path

from msgspec.structs import replace

from stationvoice.bundle import BUNDLE, Bundle, Model, SelfTest, locate
from stationvoice.errors import StationVoiceError
from stationvoice_tools.corpus.lexicon import Lexicon, parse_lexicon, read_lexicon
from stationvoice_tools.packing.quantise import quantise
from stationvoice_tools.packing.sayings import build_vocabulary
from stationvoice_tools.packing.stations import read_stations
from stationvoice_tools.trained import read_trained


def pack(folder: Path, stations: Path, output: Path, commands: bool, derive_codes: bool, keep_floats: bool) -> None:
    trained = read_trained(folder)
    model = trained.model if keep_floats else replace(trained.model, scorer=quantise(trained.model.scorer))
    lexicon = None if trained.lexicon is None else parse_lexicon(trained.lexicon, folder)
    _write(output, model, SelfTest.of(model.scorer), stations, lexicon, commands, derive_codes)


def vocab(
    stations: Path, bundle: str | None, output: Path, commands: bool, derive_codes: bool, lexicon: Path | None
) -> None:
    old = BUNDLE.read(locate(bundle))
    words: Lexicon | None = None
    if old.model.provenance.language == "lexicon":
        words = read_lexicon(lexicon) if lexicon else {}
    elif lexicon:
        raise StationVoiceError("--lexicon is for a bundle that was trained with one; use the `pronunciation` column")
    _write(output, old.model, old.self_test, stations, words, commands, derive_codes)


def _write(
    output: Path,
    model: Model,
    self_test: SelfTest,
    station_list: Path,
    lexicon: Lexicon | None,
    commands: bool,
    derive_codes: bool,
) -> None:
    if output.exists() and output.samefile(station_list):
        raise StationVoiceError(f"{output} is the station list itself: give the bundle another name")
    stations, notes = read_stations(station_list, commands and lexicon is None, derive_codes)
    vocabulary = build_vocabulary(model.tying, stations, lexicon)
    BUNDLE.write(output, Bundle(model, vocabulary, self_test))
    for note in notes:
        print(note, file=sys.stderr)
    count = sum(entry.kind == "station" for entry in vocabulary.entries)
    print(f"{output}: {count} stations, {len(stations) - count} commands, {output.stat().st_size:,} bytes")
