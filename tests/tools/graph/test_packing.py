import csv
import json
import re

import numpy as np
import pytest
from msgspec.structs import replace

from stationvoice import Recognizer
from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from stationvoice_tools.graph.review import warped_distances
from stationvoice_tools.stations.names import written_forms
from tests.conftest import ROOT, write_table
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


def test_packing_needs_a_finished_model(run, corpus, tmp_path):
    assert "has no model.svm" in run("pack", tmp_path, "--vocab", corpus / "stations.tsv", "-o", tmp_path / "b").err


def test_packing_takes_the_folder_and_not_its_model(run, corpus, small_model, tmp_path):
    err = run("pack", small_model / "model.svm", "--vocab", corpus / "stations.tsv", "-o", tmp_path / "b").err
    assert "give the folder" in err


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_bundles_hold_the_committed_list(run, tmp_path, name):
    assert run("vocab", ROOT / "models/korail.tsv", "--bundle", name, "-o", tmp_path / "b.svb").status == 0
    assert (tmp_path / "b.svb").read_bytes() == locate(name).read_bytes()
    facts = json.loads(run("inspect", name, "--json").out)
    assert facts["commands"] == ["취소", "처음으로", "네", "아니요"]
    assert "non-commercial" in facts["licence"]
    names_only = len(BUNDLE.encode(replace(BUNDLE.read(locate(name)), language=None)))
    assert names_only <= {"lite": 600_000, "standard": 8_500_000}[name]
    assert facts["bytes"] - names_only <= 2_000_000


def test_the_shipped_list_has_every_current_korail_station(shared):
    entries = BUNDLE.read(locate(None)).vocabulary.entries
    names, spoken = {e.code: e.name for e in entries}, {written_forms(e.name)[0] for e in entries}
    with (shared / "data/stations/stations.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["source"] == "ticketing-2026":
                assert names[row["code"]] == row["name"]
            elif row["source"].startswith("kric") and row["operator_line"].startswith("한국철도공사"):
                assert spoken & set(written_forms(row["name"]))


def test_every_known_station_compiles(run, shared, tmp_path):
    arguments = ("vocab", shared / "data/stations/stations.tsv", "--bundle", "lite", "-o", tmp_path / "b.svb")
    assert "codes that several lines use" in run(*arguments).err  # its sources' codes collide
    status, _, err = run(*arguments, "--derive-codes", "--all-notes")
    assert status == 0
    assert re.search(r"양평\S* \[N\w+\], 양평", err)


@pytest.mark.parametrize("bundle", ["standard", "lite"])
def test_vocab_reports_sound_alikes_and_changes(run, tmp_path, bundle):
    old = [("1", "서울"), ("2", "부산"), ("3", "대전"), ("4", "목포")]
    new = [("1", "서울"), ("9", "부산"), ("3", "대구"), ("5", "금릉"), ("6", "금능"), ("7", "대방"), ("8", "배방")]
    for rows, source in ((old, bundle), (new, tmp_path / "a.svb")):
        path = write_table(tmp_path / "a.tsv", ("code", "name"), rows)
        said = run("vocab", path, "--bundle", source, "--no-domain", "-o", tmp_path / "a.svb").err
    for line in (
        "금릉 [5], 금능 [6]",
        "대방 and 배방",
        "부산: 2 -> 9",
        "3: 대전 -> 대구",
        "added: 4",
        "removed: 1\n  목포 [4]",
    ):
        assert line in said
    assert "서울" not in said


def test_warped_distances_match_the_direct_formula():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(300, 5)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = [tuple(7 * random.integers(40, size=length) for length in random.integers(1, 7, 2)) for _ in range(100)]

    def direct(one, other):
        table = np.full((len(one) + 1, len(other) + 1), np.inf)
        table[0, 0] = 0
        for i, j in np.ndindex(len(one), len(other)):
            cheapest = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = cheapest + 1 - vectors[one[i]] @ vectors[other[j]]
        return table[-1, -1]

    assert warped_distances(vectors, pairs) == pytest.approx([direct(*pair) for pair in pairs], abs=1e-5)
    assert warped_distances(vectors, []).size == 0


@pytest.mark.parametrize(("limit", "what"), [(100, "the names need"), (10_000, "the units need")])
def test_too_many_search_nodes(run, tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr("stationvoice_tools.graph.prefix_trees.MAX_NODES", limit)
    stations = write_table(tmp_path / "s.tsv", ["name"], [["서울"], ["부산"]])
    status, _, err = run("vocab", stations, "--bundle", "lite", "-o", tmp_path / "b.svb")
    assert status == 1 and what in err
