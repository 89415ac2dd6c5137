"""Reading a station list into one entry, with one code, for each physical station."""

import collections
import functools
import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stationvoice.decoder.vocabulary import MAX_ENTRIES, MAX_TEXT, Entry
from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.normalisation import normalise, readings
from stationvoice_tools.g2p.rules import as_written, spoken_forms
from stationvoice_tools.io.tables import WHOLE, Row, Selection, read_table
from stationvoice_tools.stations.names import main_name, without_suffix, written_forms

type Form = tuple[str, str]  # Hangul as it is written, and as it is said

# Each command, and its other spoken forms.
COMMANDS = frozendict(
    {
        Entry("command", "CANCEL", "취소"): (),
        Entry("command", "HOME", "처음으로"): (),
        Entry("command", "YES", "네"): ("예",),
        Entry("command", "NO", "아니요"): ("아니오", "아뇨"),
    }
)
_MAX_ALIASES = 20
_ONE_PLACE_KM = 1.0
# Each column, and the other headings that it may have.
_COLUMNS = frozendict(
    {
        "name": (
            "역명",
            "역사명",
            "역이름",
            "전철역명",
            "철도역명",
            "정거장명",
            "역명(한글)",
            "한글역명",
            "stationname",
        ),
        "code": ("역코드", "역번호", "전철역코드", "역사코드", "역사번호", "stationcode"),
        "aliases": ("alias", "별칭"),
        "pronunciation": ("pronunciations", "발음"),
        "line": ("operatorline", "노선", "노선명", "선명", "호선"),
        "line_code": ("linecode", "노선번호", "노선코드"),
        "operator": ("운영기관", "운영기관명", "철도운영기관명"),
        "latitude": ("위도", "역위도"),
        "longitude": ("경도", "역경도"),
    }
)
# Names that stations in different places share. A list that repeats one of these may not mean a transfer station.
_NAMESAKES = re.compile(
    "고촌|공항|교대|구암|금곡|금호|남산|남포|녹동|대곡|동래|동백|동천|마산|봉천|부전|산성|삼성|상동|송정|시청|신기|신림|"
    "신천|신촌|신흥|안평|양원|양정|양평|연산|용문|용산|운천|월드컵경기장|장흥|종합운동장|좌천|죽전|중동|중앙|중앙로|증산|"
    "판교|화정|효자"
)
_NAMESAKES_OF_ONE_OPERATOR = re.compile("판교|양원")


class Note(NamedTuple):
    """Something that `vocab` and `pack` report to the operator. Notes are printed in groups by `kind`."""

    kind: str
    text: str


@dataclass
class Station:
    """A vocabulary entry (a station or a command), with what the list says about how it is called."""

    entry: Entry
    row: Row | None = None  # commands have none
    names: list[str] = field(default_factory=list)  # as its rows spell it
    aliases: list[str] = field(default_factory=list)
    pronunciations: list[str] = field(default_factory=list)

    @functools.cached_property
    def korean_forms(self) -> list[list[Form]]:
        """The (written, spoken) forms of the name, then those of each alias.

        The result is cached, so read it only after every row has been merged in.
        """
        given = [(form, as_written(form)) for text in self.pronunciations for form in readings(text)]
        return [given or _forms_by_rule(self.names), *(_forms_by_rule([alias]) for alias in self.aliases)]

    def error(self, message: str) -> StationVoiceError:
        """An error that names this station and its row."""
        if self.row is None:
            return StationVoiceError(f"the command {self.entry.name}: {message}, or pass --no-commands")
        return self.row.error(f"{self.entry.name}: {message}")


def read_stations(
    path: Path, commands: bool, derive_codes: bool = False, selection: Selection = WHOLE
) -> tuple[list[Station], list[Note]]:
    """Read a station list, merging the rows of each transfer station.

    Returns the stations, followed by the commands if `commands` is set, and notes on how repeated names and codes
    were resolved. `derive_codes` ignores the list's codes and hashes the names instead.
    """
    rows = read_table(path, _COLUMNS, ("name",), selection)
    by_name: dict[str, list[Row]] = {}
    reserved = {entry.name: Station(entry, None, [entry.name, *more]) for entry, more in COMMANDS.items()}
    wanted = dict(reserved) if commands else {}
    for row in rows:
        _normalise_row(row)
        name = row.cells["name"]
        if name in reserved and (commands or row.cells.get("code") == reserved[name].entry.code):
            wanted[name] = _merge_rows(reserved[name], [row])
        else:
            # 이매 and 이매(성남아트센터) are compared only where the list has more to go by than names.
            is_placed = _position(row) or row.cells.get("operator")
            by_name.setdefault(_key(main_name(name) if is_placed else name), []).append(row)
    if len(by_name) > MAX_ENTRIES - len(COMMANDS):
        raise StationVoiceError(f"{path} has {len(by_name):,} names; the limit is {MAX_ENTRIES - len(COMMANDS):,}")

    stations, notes = [], []
    for key, same_name in by_name.items():
        places = _group_by_place(key, same_name)
        spellings = collections.Counter(_key(place[0].cells["name"]) for place in places)
        for place in places:
            name = place[0].cells["name"]
            codes = list(dict.fromkeys(filter(None, (row.cells.get("code") for row in place))))
            identity = _key(name) + f"|{place[0].cells.get('line')}|{codes[:1]}" * (spellings[_key(name)] > 1)
            code = codes[0] if codes and not derive_codes else _derived_code(identity)
            stations.append(_merge_rows(Station(Entry("station", code, name), place[0]), place))
            if len(codes) > 1 and not derive_codes:
                notes.append(
                    Note("stations on several lines", f"{key}: kept code {code}, dropped {', '.join(codes[1:])}")
                )
    notes += _qualify_codes(stations)
    stations += wanted.values()
    _check_codes(stations)
    return stations, notes


def _forms_by_rule(names: Iterable[str]) -> list[Form]:
    written = dict.fromkeys(form for name in names for form in written_forms(name))
    return [(form, spoken) for form in written for spoken in spoken_forms(form)]


def _key(name: str) -> str:
    return without_suffix(name).replace(" ", "").casefold()


def _normalise_row(row: Row) -> None:
    """Normalise the cells in place, and check the name and the code."""
    for column, cell in row.cells.items():
        row.cells[column] = normalise(cell)
    if not row.cells["name"]:
        raise row.error("the name is empty")
    for column in ("name", "code"):
        if len(row.cells.get(column, "")) > MAX_TEXT or not row.cells.get(column, "").isprintable():
            raise row.error(f"the {column} must be at most {MAX_TEXT} printable characters")


def _group_by_place(key: str, rows: list[Row]) -> list[list[Row]]:
    """Group rows that share a name by physical station.

    Merging two different stations would sell wrong tickets, so rows stay apart when in doubt.
    """
    if all(map(_position, rows)):
        places: list[list[Row]] = []
        for row in rows:
            near = (place for place in places if math.dist(_position(place[0]), _position(row)) < _ONE_PLACE_KM)
            if (place := next(near, None)) is None:
                places.append(place := [])
            place.append(row)
        return places
    by_code: dict[str, list[Row]] = {}
    for row in rows:
        code = row.cells.get("code") or f"{_key(row.cells['name'])} on {row.cells.get('line')}"
        by_code.setdefault(code, []).append(row)
    lines, operators = ({place[0].cells.get(column) for place in by_code.values()} for column in ("line", "operator"))
    one_on_each_line = all(lines) and len(lines) == len(by_code)
    namesakes = _NAMESAKES_OF_ONE_OPERATOR if all(operators) and len(operators) == 1 else _NAMESAKES
    one_name = len({_key(row.cells["name"]) for row in rows} - {key}) <= 1
    return [rows] if one_on_each_line and one_name and not namesakes.fullmatch(key) else list(by_code.values())


def _position(row: Row) -> tuple[float, ...]:
    """Kilometres north and east, at the scale of Korea's latitude. Empty if the row has no valid position."""
    try:
        latitude, longitude = float(row.cells["latitude"]), float(row.cells["longitude"])
    except KeyError, ValueError:
        return ()
    return (111 * latitude, 90 * longitude) if 0 < abs(latitude) <= 90 and 0 < abs(longitude) <= 180 else ()


def _qualify_codes(stations: list[Station]) -> list[Note]:
    """Prefix a code that several lines use with its line: in national lists, each line numbers its own stations."""
    owners, notes = collections.defaultdict(list), []
    for station in stations:
        owners[station.entry.code].append(station)
    for code, sharing in owners.items():
        lines = [s.row and (s.row.cells.get("line_code") or s.row.cells.get("line")) for s in sharing]
        if all(lines) and len(set(lines)) == len(sharing) > 1:
            for station, line in zip(sharing, lines, strict=True):
                station.entry = replace(station.entry, code=f"{line}-{code}"[-MAX_TEXT:])
            renamed = ", ".join(f"{station.entry.name} is {station.entry.code}" for station in sharing)
            notes.append(Note("codes that several lines use", f"{code}: {renamed}"))
    return notes


def _merge_rows(station: Station, rows: list[Row]) -> Station:
    """Add the rows' spellings, aliases and pronunciations to `station`, and return it."""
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
