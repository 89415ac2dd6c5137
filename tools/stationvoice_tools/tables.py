"""Text files and tables, as people and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from stationvoice.errors import StationVoiceError

MAX_BYTES = 256 << 20
_SEPARATORS = "\t,;|"
_MAX_TITLE_ROWS = 20


class Row(NamedTuple):
    path: Path
    line: int
    cells: dict[str, str]  # by the column's standard name; columns that the file lacks are absent

    def error(self, complaint: str) -> StationVoiceError:
        return StationVoiceError(f"{self.path}, row {self.line}: {complaint}")


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise StationVoiceError(f"{path} is larger than {MAX_BYTES >> 20} MB")
    # With so few candidates any that decodes will do, however odd a list of names looks as prose.
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp949"], threshold=1e9).best()
    if match is None:
        raise StationVoiceError(f"{path} is not text in UTF-8, UTF-16 or CP949; save a spreadsheet as CSV")
    return str(match)


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[Row]:
    """Rows under the first line that names the `required` columns. `columns` gives each column's other headings."""
    text = read_text(path)
    by_heading = {heading: column for column, others in columns.items() for heading in (column, *others)}
    separator, header_line, header = _find_header(path, text, by_heading, required)
    rows = []
    for line, cells in _records(path, text, separator):
        if line <= header_line or not any(cells) or _columns(cells, by_heading) == header:
            continue
        row = Row(path, line, {c: cell for c, cell in itertools.zip_longest(header, cells, fillvalue="") if c})
        if any(cells[len(header) :]):
            raise row.error(f"more cells than the header has; put quotes around a cell that holds {separator!r}")
        rows.append(row)
    if not rows:
        raise StationVoiceError(f"{path} has no rows under its header")
    return rows


def _find_header(
    path: Path, text: str, by_heading: Mapping[str, str], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    found = []
    for line, content in enumerate(itertools.islice(io.StringIO(text, newline=""), _MAX_TITLE_ROWS + 1), start=1):
        for separator in _SEPARATORS:
            header = _columns(next(csv.reader([content[:10_000]], delimiter=separator), []), by_heading)
            if set(required) <= set(header):
                found.append((separator, line, header))
    if not found:
        raise StationVoiceError(f"{path} has no header row with the column {' and '.join(map(repr, required))}")
    separator, line, header = max(found, key=lambda candidate: sum(map(bool, candidate[2])))
    for column in filter(None, header):
        if header.count(column) > 1:
            raise StationVoiceError(f"{path}, row {line}: more than one column could be '{column}'")
    return separator, line, header


def _columns(headings: Sequence[str], by_heading: Mapping[str, str]) -> list[str]:
    return [by_heading.get(re.sub(r'[\s_"\ufeff]', "", heading).casefold(), "") for heading in headings]


def _records(path: Path, text: str, separator: str) -> list[tuple[int, list[str]]]:
    def parse(quoting: int) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quoting=quoting, strict=True)  # type: ignore[arg-type]
        try:
            return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise StationVoiceError(f"{path}, row {reader.line_num}: {error}; look for a stray quote") from None

    # Tab-separated transcripts hold bare quotes. A spreadsheet's quotes enclose whole cells.
    bare_quotes = separator == "\t" and re.search(r'(?:^|\t)"(?!(?:[^"]|"")*+"(?:\t|\r|$))', text, re.M)
    return parse(csv.QUOTE_NONE if bare_quotes else csv.QUOTE_MINIMAL)
