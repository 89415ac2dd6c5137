import pytest

from stationvoice import Recognizer
from tests.conftest import write_table
from tests.voices import RATE


@pytest.fixture
def with_names(run, small_bundle, tmp_path):
    def make(header, rows, *options):
        stations = write_table(tmp_path / "new.tsv", header, rows)
        assert run("vocab", stations, "--bundle", small_bundle, "-o", tmp_path / "new.svb", *options).status == 0
        return Recognizer.load(tmp_path / "new.svb")

    return make


def test_names_that_training_never_heard(with_names, say):
    names = ["산본", "대구", "정동진", "수서", "오송"]
    recognizer = with_names(["name"], [[name] for name in names])
    assert [recognizer.recognize(say(name), RATE).candidates[0].name for name in [*names, "취소"]] == [*names, "취소"]


def test_sub_names_aliases_and_given_pronunciations(with_names, say):
    rows = [
        ("1", "부산(동대구)", "", ""),
        ("2", "서울", "김천; 목포", ""),
        ("3", "대전", "", "광주"),
        ("4", "대천", "", ""),
    ]
    recognizer = with_names(["code", "name", "aliases", "pronunciation"], rows, "--no-commands")
    said = {"부산": "1", "동대구": "1", "부산동대구": "1", "서울": "2", "목포": "2", "광주": "3", "대전": "4"}
    assert {text: recognizer.recognize(say(text), RATE).candidates[0].code for text in said} == said
    assert len(recognizer.bundle.vocabulary.entries) == 4


def test_namesakes_are_never_chosen_between(with_names, say):
    result = with_names(["name"], [["판교(경기)"], ["서울"], ["판교(충남)"]]).recognize(say("판교"), RATE)
    assert result.status == "confirm"
    assert [candidate.name for candidate in result.candidates] == ["판교(경기)", "판교(충남)"]


@pytest.mark.parametrize(("name", "cause"), [("Busan", "Latin word"), ("뿌리", "never had the phone 'bb'")])
def test_a_name_that_cannot_be_said_stops_the_build(run, small_bundle, tmp_path, name, cause):
    (output := tmp_path / "old.svb").write_bytes(b"the old bundle")
    stations = write_table(tmp_path / "s.tsv", ["name"], [["서울"], [name]])
    status, _, err = run("vocab", stations, "--bundle", small_bundle, "-o", output)
    assert status == 1
    assert f"row 3: {name}" in err and cause in err
    assert output.read_bytes() == b"the old bundle"
