"""Station lists: one entry, and one code, for each physical station."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice.search.vocabulary import MAX_ENTRIES, MAX_TEXT, Entry
from stationvoice_tools.korean.names import without_suffix
from stationvoice_tools.korean.spelling import normalise
from stationvoice_tools.tables import Row, read_table

COMMANDS = {
    Entry("command", "CANCEL", "취소"): (),
    Entry("command", "HOME", "처음으로"): (),
    Entry("command", "YES", "네"): ("예",),
    Entry("command", "NO", "아니요"): ("아니오", "아뇨"),
}
_MAX_ALIASES = 20
_COLUMNS = {
    "name": ("역명", "역사명", "역이름", "stationname"),
    "code": ("역코드", "역번호", "stationcode"),
    "aliases": ("alias", "별칭"),
    "pronunciation": ("pronunciations", "발음"),
    "line": ("operatorline", "노선", "노선명"),
}
# Names that stations in different places share. A list that repeats one of these may not mean a transfer station.
_NAMESAKES = re.compile(
    "고촌|공항|교대|구암|금곡|금호|남산|남포|녹동|대곡|동래|동백|동천|마산|봉천|부전|산성|삼성|상동|송정|시청|신기|신림|"
    "신천|신촌|신흥|안평|양원|양정|양평|연산|용문|용산|운천|월드컵경기장|장흥|종합운동장|좌천|죽전|중동|중앙|중앙로|증산|"
    "판교|화정|효자"
)


@dataclass
class Station:
    entry: Entry
    row: Row | None = None  # commands have none
    names: list[str] = field(default_factory=list)  # as its rows spell it
    aliases: list[str] = field(default_factory=list)
    pronunciations: list[str] = field(default_factory=list)

    def error(self, complaint: str) -> StationVoiceError:
        if self.row is None:
            return StationVoiceError(f"the command {self.entry.name}: {complaint}, or pass --no-commands")
        return self.row.error(f"{self.entry.name}: {complaint}")


def read_stations(path: Path, commands: bool, derive_codes: bool = False) -> tuple[list[Station], list[str]]:
    """The stations, followed by the commands if wanted, and notes on what was done with repeated names."""
    rows = read_table(path, _COLUMNS, required=("name",))
    by_name: dict[str, list[Row]] = {}
    reserved = {entry.name: Station(entry, None, [entry.name, *more]) for entry, more in COMMANDS.items()}
    wanted = dict(reserved) if commands else {}
    for row in rows:
        _check(row)
        name = row.cells["name"]
        if name in reserved and (commands or row.cells.get("code") == reserved[name].entry.code):
            wanted[name] = _absorb(reserved[name], [row])
        else:
            by_name.setdefault(without_suffix(name).replace(" ", "").casefold(), []).append(row)
    if len(by_name) > MAX_ENTRIES - len(COMMANDS):
        raise StationVoiceError(f"{path} has {len(by_name):,} names; the limit is {MAX_ENTRIES - len(COMMANDS):,}")

    stations, notes = [], []
    for key, same_name in by_name.items():
        places = _places(key, same_name)
        for place in places:
            codes = list(dict.fromkeys(filter(None, (row.cells.get("code") for row in place))))
            identity = key if len(places) == 1 else f"{key}|{place[0].cells.get('line')}|{codes[:1]}"
            code = codes[0] if codes and not derive_codes else _derived_code(identity)
            stations.append(_absorb(Station(Entry("station", code, place[0].cells["name"]), place[0]), place))
            if len(codes) > 1 and not derive_codes:
                notes.append(f"{key} is on several lines: kept code {code}, dropped {', '.join(codes[1:])}")
        if len(places) > 1:
            codes = [station.entry.code for station in stations[-len(places) :]]
            notes.append(f"{key} may be {len(places)} places, so passengers will be asked which: {', '.join(codes)}")
    stations += wanted.values()
    _check_codes(stations)
    return stations, notes


def _check(row: Row) -> None:
    for column, cell in row.cells.items():
        row.cells[column] = normalise(cell)
    if not row.cells["name"]:
        raise row.error("the name is empty")
    for column in ("name", "code"):
        if len(row.cells.get(column, "")) > MAX_TEXT or not row.cells.get(column, "").isprintable():
            raise row.error(f"the {column} must be at most {MAX_TEXT} printable characters")


def _places(key: str, rows: list[Row]) -> list[list[Row]]:
    """Rows of one name, by place. Taking two places for one sells wrong tickets, so doubt keeps them apart."""
    by_code: dict[str, list[Row]] = {}
    for row in rows:
        by_code.setdefault(row.cells.get("code") or f"on {row.cells.get('line')}", []).append(row)
    lines = {place[0].cells.get("line") for place in by_code.values()}
    one_on_each_line = all(lines) and len(lines) == len(by_code)
    return [rows] if one_on_each_line and not _NAMESAKES.fullmatch(key) else list(by_code.values())


def _absorb(station: Station, rows: list[Row]) -> Station:
    for row in rows:
        for column, known in (("aliases", station.aliases), ("pronunciation", station.pronunciations)):
            parts = (part.strip() for part in re.split("[,;|/]", row.cells.get(column, "")))
            known += [part for part in dict.fromkeys(parts) if part and part not in known]
            if len(known) > _MAX_ALIASES:
                raise row.error(f"more than {_MAX_ALIASES} in the {column} column")
        if row.cells["name"] not in station.names:
            station.names.append(row.cells["name"])
    return station


def _derived_code(identity: str) -> str:
    return "N" + hashlib.sha256(identity.encode()).hexdigest()[:10].upper()


def _check_codes(stations: list[Station]) -> None:
    owners: dict[str, Station] = {}
    for station in sorted(stations, key=lambda station: station.entry.kind):  # commands first
        owner = owners.setdefault(station.entry.code, station)
        if owner is not station:
            where = f"in row {owner.row.line}" if owner.row else "the command"
            raise station.error(
                f"its code {station.entry.code} is also that of {owner.entry.name}, {where}. Give each station a code "
                "of its own, put a station's other names in `aliases`, or pass --derive-codes"
            )
