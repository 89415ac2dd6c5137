"""Reading Excel workbooks, with each cell as Excel displays it."""

import contextlib
import itertools
import warnings
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from stationvoice.errors import StationVoiceError

_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 200


def read_sheets(path: Path, name: str | None, max_bytes: int) -> dict[str, list[tuple[int, list[str]]]]:
    """The numbered, non-empty rows of the sheet `name`, or else of every visible sheet, by sheet title."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles that it drops
        try:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > max_bytes:
                raise ValueError(f"it unpacks to more than {max_bytes >> 20} MB")
            with contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                chosen = [s for s in book.worksheets if (s.title == name if name else s.sheet_state == "visible")]
                if not chosen:
                    raise ValueError(f"it has no sheet '{name}', only {', '.join(book.sheetnames)}")
                return {sheet.title: _rows(sheet) for sheet in chosen}
        except Exception as error:  # a damaged archive or its XML can raise nearly anything
            raise StationVoiceError(f"{path} cannot be read as an Excel workbook: {error}") from None


def _rows(sheet: Any) -> list[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would drop rows
    numbered = enumerate(itertools.islice(sheet.iter_rows(), _MAX_ROWS), start=1)
    rows = [(number, list(map(_displayed, row[:_MAX_COLUMNS]))) for number, row in numbered if row]
    width = max((len(cells) for _, cells in rows), default=0)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in rows if any(cells)]


def _displayed(cell: Any) -> str:
    """A cell's text, with leading zeros: the number 20 under the format 0000 is the code 0020."""
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        zeros = cell.number_format or ""
        return f"{int(value):0{len(zeros) if not zeros.strip('0') else 1}}"
    return "" if value is None else str(value).strip()
