import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import StationVoiceError
from stationvoice.bundle.format import BUNDLE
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
