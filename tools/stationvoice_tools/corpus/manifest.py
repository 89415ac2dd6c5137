"""Manifests: tables of recordings and what is said in them."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.normalisation import normalise
from stationvoice_tools.io.tables import Row, read_table

_COLUMNS = {
    "path": ("file", "파일", "파일명", "경로"),
    "speaker": ("clientid", "화자"),
    "text": ("transcript", "sentence", "문장", "전사"),
    "start": (),
    "end": (),
}


@dataclass(frozen=True, slots=True)
class Utterance:
    """A file, or its part from `start` to `end` seconds, with its speaker and normalised transcript."""

    path: Path
    speaker: str
    text: str
    start: float
    end: float | None
    source: str  # the manifest and row, for messages
    fault: str = ""  # why its corpus says that the text is not to be trusted


def read_manifest(path: Path, transcribed: bool = True) -> list[Utterance]:
    """The utterances of a manifest. Its `text` column is required only if it is to be `transcribed`."""
    return [_utterance(row) for row in read_table(path, _COLUMNS, ("path", "text") if transcribed else ("path",))]


def _utterance(row: Row) -> Utterance:
    if not row.cells["path"]:
        raise row.error("the path is empty")
    start = seconds(row.cells.get("start") or "0", row.source)
    end = seconds(row.cells["end"], row.source) if row.cells.get("end") else None
    if end is not None and end <= start:
        raise row.error(f"end {end} is not after start {start}")
    audio = row.path.parent / row.cells["path"].replace("\\", "/")
    speaker, text = row.cells.get("speaker", ""), normalise(row.cells.get("text", ""))
    return Utterance(audio, speaker, text, start, end, row.source)


def seconds(text: str, source: str) -> float:
    """Parse a time in seconds. `source` names the row in the error."""
    try:
        if 0 <= (time := float(text.replace(",", "."))) < 1e7:
            return time
    except ValueError:
        pass
    raise StationVoiceError(f"{source}: start and end must be a time in seconds, not {text!r}")


class Corpus(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[[corpus]]` table of a recipe. `manifest` is anything that `read_corpus` accepts."""

    manifest: str
    name: str = ""
    licence: str = "not stated"
