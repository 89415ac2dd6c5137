"""Reading text files and tables as people and spreadsheets save them, and writing TSV."""

import csv
import io
import itertools
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import msgspec

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically
lazy from stationvoice_tools.io.workbooks import read_sheets  # openpyxl is slow to import

MAX_BYTES = 256 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp949"]
_SEPARATORS = "\t,;|"
_MAX_TITLE_ROWS = 20
_VALUES_SHOWN = 12
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

type Records = list[tuple[int, list[str]]]  # each row's number and cells


class Row(NamedTuple):
    """One row of a table, with its place in the file for error messages."""

    path: Path
    line: int
    cells: dict[str, str]  # by the column's standard name; columns that the file lacks are absent

    @property
    def source(self) -> str:
        """The file and row number, as messages show them."""
        return f"{self.path}, row {self.line}"

    def error(self, message: str) -> StationVoiceError:
        """An error that names this row."""
        return StationVoiceError(f"{self.source}: {message}")


@dataclass(frozen=True)
class Selection:
    """The user's `--column`, `--where` and `--sheet` options for one table."""

    columns: Sequence[tuple[str, str]] = ()  # (standard name, heading); an empty heading ignores the column
    where: Sequence[tuple[str, str]] = ()  # (heading, value); a row must match one value of each heading
    sheet: str | None = None


WHOLE = Selection()


def read_text(path: Path) -> str:
    """Read a file as UTF-8 (with or without a BOM), UTF-16 (with a BOM) or CP949. UTF-8 wins where two fit."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise StationVoiceError(f"{path} is larger than {MAX_BYTES >> 20} MB")
    # A list of names does not look like prose, so nothing is sampled to judge that: decoding without error decides.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise StationVoiceError(f"{path} is not text in UTF-8, UTF-16 or CP949; save a spreadsheet as .xlsx or CSV")
    return str(match)


def read_toml[Content](path: Path, kind: type[Content]) -> Content:
    """Read a TOML file and validate it as the msgspec type `kind`."""
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), kind)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise StationVoiceError(f"{path}: {error}") from None


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str], selection: Selection = WHOLE
) -> list[Row]:
    """Read the rows of a delimited text file or an Excel workbook.

    `columns` maps each standard column name to its other accepted headings. The header is the row, among the first
    few, that has every `required` column and the most known ones. Empty rows and repeats of the header are skipped.
    """
    chosen = dict(selection.columns)
    if unknown := chosen.keys() - columns.keys():
        raise StationVoiceError(f"--column: '{min(unknown)}' is not one of {', '.join(columns)}")
    by_heading = {h: column for column, others in columns.items() if column not in chosen for h in (column, *others)}
    by_heading |= {_key(heading): column for column, heading in chosen.items() if heading}
    required = [*required, *(column for column, heading in chosen.items() if heading and column not in required)]
    (first_line, headings), *records = _from_header(path, by_heading, required, selection.sheet)
    header = _columns(headings, by_heading)
    for column in filter(None, header):
        if len(matching := [heading for heading, own in zip(headings, header, strict=True) if own == column]) > 1:
            raise StationVoiceError(
                f"{path}, row {first_line}: more than one column could be '{column}': {', '.join(matching)}"
            )
    records = [(line, cells) for line, cells in records if any(cells) and _columns(cells, by_heading) != header]
    rows = []
    for line, cells in _filtered(path, headings, records, selection.where):
        rows.append(Row(path, line, {c: cell for c, cell in itertools.zip_longest(header, cells, fillvalue="") if c}))
        if any(cells[len(header) :]):
            raise rows[-1].error("more cells than the header has; put quotes around a cell that holds the separator")
    if not rows:
        raise StationVoiceError(f"{path} has no rows under its header")
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 TSV atomically."""
    text = io.StringIO()
    # A spreadsheet would run a cell that starts like a formula.
    cells = ([f"'{cell}" if str(cell).startswith(tuple("=+-@")) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([header, *cells])
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def _from_header(path: Path, by_heading: Mapping[str, str], required: Sequence[str], sheet: str | None) -> Records:
    """Find the header (and the separator or sheet), and return it with every record after it."""

    def header_score(cells: Sequence[str]) -> int:
        header = _columns(cells, by_heading)
        return sum(map(bool, header)) * (set(required) <= set(header))

    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        tables = {}
        for name, records in read_sheets(path, sheet, MAX_BYTES).items():
            if any(scores := [header_score(cells) for _, cells in records[: _MAX_TITLE_ROWS + 1]]):
                tables[name] = records[scores.index(max(scores)) :]
        if len(tables) > 1:
            raise StationVoiceError(f"{path} has a table on several sheets: {', '.join(tables)}. Keep or name one")
        if tables:
            return tables.popitem()[1]
    else:
        text = read_text(path)
        lines = enumerate(itertools.islice(io.StringIO(text, newline=""), _MAX_TITLE_ROWS + 1), start=1)
        candidates = [
            (header_score(next(csv.reader([content[:10_000]], delimiter=separator), [])), line, separator)
            for line, content in lines
            for separator in _SEPARATORS
        ]
        score, first, separator = max(candidates, key=lambda found: found[0], default=(0, 0, ""))
        records = [record for record in _records(path, text, separator) if record[0] >= first] if score else []
        if records and header_score(records[0][1]):
            return records
    headings = {column: heading for heading, column in reversed(list(by_heading.items()))}
    wanted = " and ".join(repr(headings.get(column, column)) for column in required)
    raise StationVoiceError(f"{path} has no header row with the column {wanted}")


def _filtered(path: Path, headings: list[str], records: Records, where: Sequence[tuple[str, str]]) -> Records:
    """Keep the records that match `--where`. A value that no row has is an error."""
    keys = list(map(_key, headings))
    for heading in dict.fromkeys(heading for heading, _ in where):
        if keys.count(_key(heading)) != 1:
            raise StationVoiceError(f"{path}: --where needs one column '{heading}'; there are {', '.join(headings)}")
        at, wanted = keys.index(_key(heading)), {_key(value): value for own, value in where if own == heading}
        values = ["".join(cells[at : at + 1]) for _, cells in records]
        if absent := wanted.keys() - set(map(_key, values)):
            some = ", ".join(list(dict.fromkeys(values))[:_VALUES_SHOWN])
            raise StationVoiceError(f"{path}: no row has {heading} = {wanted[min(absent)]}. Some of its values: {some}")
        records = [record for record, value in zip(records, values, strict=True) if _key(value) in wanted]
    return records


def _key(text: str) -> str:
    """A heading or value without case, spaces, underscores and quotes, for comparison."""
    return re.sub(r'[\s_"\ufeff]', "", unicodedata.normalize("NFKC", text)).casefold()


def _columns(headings: Sequence[str], by_heading: Mapping[str, str]) -> list[str]:
    """The standard name of each heading, or an empty string for an unknown one."""
    return [by_heading.get(_key(heading), "") for heading in headings]


def _records(path: Path, text: str, separator: str) -> Records:
    # Tab-separated transcripts hold bare quotes. A spreadsheet's quotes enclose whole cells.
    bare_quotes = separator == "\t" and re.search(r'(?:^|\t)"(?!(?:[^"]|"")*+"(?:\t|\r|$))', text, re.M)
    quoting = csv.QUOTE_NONE if bare_quotes else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
    try:
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise StationVoiceError(f"{path}, row {reader.line_num}: {error}; look for a stray quote") from None
