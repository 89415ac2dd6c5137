import openpyxl
import pytest

from stationvoice import StationVoiceError
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.io.tables import Selection, read_text
from stationvoice_tools.stations.station_list import read_stations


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
@pytest.mark.parametrize("text", ["", "역", "name\n옥천\n", "역명\n4.19민주묘지·(가)\n"])
def test_very_short_files(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


def test_utf_8_that_would_also_decode_as_cp949(tmp_path):
    (tmp_path / "a").write_text(text := 'name = "Taë Sämé"\n', "utf-8")
    assert read_text(tmp_path / "a") == text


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
