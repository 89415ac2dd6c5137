"""Manifests: tables of recordings and what is said in them."""

import math
from dataclasses import dataclass
from pathlib import Path

from stationvoice_tools.korean.spelling import normalise
from stationvoice_tools.tables import Row, read_table

_COLUMNS = {"path": ("file",), "speaker": (), "text": ("transcript",), "start": (), "end": ()}


@dataclass(frozen=True)
class Utterance:
    path: Path
    speaker: str
    text: str
    start: float
    end: float | None
    source: str  # the manifest and row, for messages


def read_manifest(path: Path, transcribed: bool = True) -> list[Utterance]:
    return [_utterance(row) for row in read_table(path, _COLUMNS, ("path", "text") if transcribed else ("path",))]


def _utterance(row: Row) -> Utterance:
    if not row.cells["path"]:
        raise row.error("the path is empty")
    start, end = _seconds(row, "start") or 0.0, _seconds(row, "end")
    if end is not None and end <= start:
        raise row.error(f"end {end} is not after start {start}")
    audio = row.path.parent / row.cells["path"].replace("\\", "/")
    source = f"{row.path}, row {row.line}"
    return Utterance(audio, row.cells.get("speaker", ""), normalise(row.cells.get("text", "")), start, end, source)


def _seconds(row: Row, column: str) -> float | None:
    if not (cell := row.cells.get(column)):
        return None
    try:
        seconds = float(cell.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e7:
        raise row.error(f"{column} must be a time in seconds, not {cell!r}")
    return seconds
