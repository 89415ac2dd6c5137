import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import StationVoiceError
from stationvoice.bundle.format import BUNDLE
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.g2p.dictionary import parse_lexicon, pronounce_phrase
from stationvoice_tools.io.tables import Selection, read_text
from stationvoice_tools.stations.station_list import read_stations

CLEAN = "code\tname\n0001\t서울\n0020\t부산\n0509\t울산(통도사)\n"


@pytest.fixture(scope="module")
def stations(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "stations.tsv"

    def read(content, commands=False, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found, notes = read_stations(path, commands, **options)
        return [(station.entry.code, station.entry.name) for station in found], notes

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("cp949"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace("\n", "\n\t\n\n"),
        CLEAN.replace("code\tname", "Code\tNAME"),
        CLEAN.replace("code\tname", "역코드\t역명").encode("cp949"),
        "역 목록, 2026\n\n" + CLEAN,
        unicodedata.normalize("NFD", CLEAN),
        '"code","name"\n"0001","서울"\n"0020","부산"\n"0509","울산(통도사)"',
    ],
)
def test_a_list_as_people_save_it(stations, saved):
    assert stations(saved) == ([("0001", "서울"), ("0020", "부산"), ("0509", "울산(통도사)")], [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("서울\n부산\n", "no header row with the column 'name'"),
        ("name\n", "no rows"),
        ("code,name\n1,\n", "row 2: the name is empty"),
        ("code,name\n1,아라(법원, 검찰청)\n", "row 2: more cells"),
        ('code,name\n1,"서울\n2,부산\n', "stray quote"),
        ("name,역명\n서울,서울\n", "more than one column"),
        ("code,name\n1,서울\n1,부산\n", "row 3: 부산: its code 1 is also that of 서울, in row 2"),
        ("code,name\nYES,서울\n", "also that of 네"),
        (b"PK\x03\x04\xff\xfe\x81\x00\xff" * 9, "not text"),
        ("name\n" + "가" * 101, "at most 100"),
    ],
)
def test_a_bad_list_names_the_cause(stations, content, cause):
    with pytest.raises(StationVoiceError, match=cause):
        stations(content, commands=True)


def test_a_transfer_station_is_one_entry(stations):
    entries, notes = stations("code,name,line\n1013,왕십리역,경원선\n208,왕십리,2호선\n")
    assert entries == [("1013", "왕십리역")]
    assert "kept code 1013, dropped 208" in notes[0].text


@pytest.mark.parametrize("content", ["code,name,line\n1,양평,중앙선\n2,양평,5호선\n", "code,name\n1,새터\n2,새터\n"])
def test_places_that_may_differ_stay_apart(stations, content):
    assert [code for code, _ in stations(content)[0]] == ["1", "2"]
    assert len({code for code, _ in stations(content, derive_codes=True)[0]}) == 2


def test_derived_codes_depend_on_the_name_alone(stations):
    assert stations("name\n서울\n부산\n서울\n")[0] == stations("name\n대전\n부산\n서울\n")[0][:0:-1]
    assert stations("name\n서울\n")[0] == [("NCA6C419327", "서울")]


@given(st.binary(max_size=60) | st.text('name,code\t"\n\r서울 1\0', max_size=40).map(lambda text: "name,code\n" + text))
def test_any_file_is_read_or_refused(stations, content):
    try:
        entries, _ = stations(content)
    except StationVoiceError:
        return
    assert all(code and name for code, name in entries)


def test_manifest(tmp_path):
    (path := tmp_path / "m.tsv").write_text(
        'path\ttext\tstart\tend\na\\b.wav\t"가자" 했다\t0,5\t1.5\nc.wav\t"반만\n', encoding="utf-8"
    )
    first, second = read_manifest(path)
    assert (first.path, first.text, first.start, first.end) == (tmp_path / "a/b.wav", '"가자" 했다', 0.5, 1.5)
    assert (second.text, second.start, second.end) == ('"반만', 0, None)


@pytest.mark.parametrize(("times", "cause"), [("2,1", "not after"), ("soon,", "seconds"), ("nan,", "seconds")])
def test_manifest_with_bad_times(tmp_path, times, cause):
    (tmp_path / "m.csv").write_text(f"path,text,start,end\na.wav,x,{times}\n")
    with pytest.raises(StationVoiceError, match=f"row 2: .*{cause}"):
        read_manifest(tmp_path / "m.csv")


def test_lexicon(tmp_path):
    lexicon = parse_lexicon(";;; comment\nA  AH\nA(2) EY\nGo\tG OW\n", tmp_path)
    assert pronounce_phrase("a GO!", lexicon) == [("AH", "G", "OW"), ("EY", "G", "OW")]
    with pytest.raises(StationVoiceError, match="line 2: 'B' has no phones"):
        parse_lexicon("A AH\nB\n", tmp_path)


def test_utf_8_that_would_also_decode_as_cp949(tmp_path):
    (tmp_path / "a").write_text(text := 'name = "Taë Sämé"\n', "utf-8")
    assert read_text(tmp_path / "a") == text


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "0000"
    book.save(path)
    return path


def entries(path, **selection):
    return [(s.entry.code, s.entry.name) for s in read_stations(path, False, selection=Selection(**selection))[0]]


def test_a_workbook_is_read_as_excel_shows_it(tmp_path):
    table = [
        ["역 목록"],
        [],
        ["역 번호", "역사명"],
        [1, " 서울 "],
        ["0020", "부산", None, "a remark"],
        [],
        [509.0, "울산"],
    ]
    path = workbook(tmp_path / "a.xlsx", notes=[["없음"]], stations=table)
    assert entries(path) == [("0001", "서울"), ("0020", "부산"), ("509", "울산")]

    workbook(path, old=[["name"], ["대전"]], new=table)
    with pytest.raises(StationVoiceError, match="several sheets: old, new"):
        entries(path)
    assert len(entries(path, sheet="new")) == 3
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(StationVoiceError, match="as an Excel workbook"):
        entries(path)


def test_options_name_columns_and_choose_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "역명,역사명,번호,기관\n가,서울,01,갑\n나,부산,02,을\n다,대전,03,병\n", "cp949"
    )
    with pytest.raises(StationVoiceError, match="could be 'name': 역명, 역사명"):
        entries(path)
    columns = [("name", "역사명"), ("code", "번호")]
    assert entries(path, columns=columns, where=[("기관", "갑"), ("기관", "병")]) == [("01", "서울"), ("03", "대전")]
    for selection, complaint in (
        ({"columns": columns, "where": [("기관", "정")]}, "no row has 기관 = 정. Some of its values: 갑, 을, 병"),
        ({"columns": columns, "where": [("회사", "갑")]}, "one column '회사'"),
        ({"columns": [("name", "역사명"), ("code", "코드")]}, "'코드'"),
        ({"columns": [("title", "역명")]}, "not one of name"),
    ):
        with pytest.raises(StationVoiceError, match=complaint):
            entries(path, **selection)


def test_places_are_told_apart_by_position_and_codes_by_line(stations):
    rows = "1,새터,갑,37.5,127\n2,새터(대학),을,37.501,127\n1,새터,병,35.1,129\n"
    assert stations("code,name,line,위도,경도\n" + rows)[0] == [("갑-1", "새터"), ("병-1", "새터")]


def test_the_published_lists_work_untouched(shared, run, tmp_path):
    found = {}
    for path in (shared / "data/stations/as-published").iterdir():
        assert run("vocab", path, "--bundle", "lite", "--no-domain", "-o", tmp_path / "a.svb").status == 0
        found[path.suffix.lower()] = BUNDLE.read(tmp_path / "a.svb").vocabulary.entries
    assert [entry.name for entry in found[".csv"]].count("용산") == 1
    assert ("0819", "장지") in {(entry.code, entry.name) for entry in found[".xlsx"]}
    assert sum(entry.name.startswith("시청") for entry in found[".xlsx"]) == 4  # Seoul's two lines meet in one
