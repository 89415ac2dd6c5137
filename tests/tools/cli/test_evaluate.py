import json

import pytest
import soundfile

from tests.conftest import write_table
from tests.voices import RATE


def test_counts_and_confusions(run, small_bundle, say, tmp_path):
    soundfile.write(tmp_path / "a.wav", say("부산 서울"), RATE)
    first, second = (0, 0.8), (0.75, "")
    rows = [
        ("a.wav", "부산", *first),
        ("a.wav", "서울역", *second),
        ("a.wav", "대전", *first),
        ("a.wav", "사과", *first),
    ]
    manifest = write_table(tmp_path / "t.tsv", ["path", "text", "start", "end"], [*rows, ("gone.wav", "부산")])
    status, out, err = run("evaluate", manifest, "--bundle", small_bundle, "--json")
    report = json.loads(out)
    counts = {key: (value["count"], value["total"]) for key, value in report.items() if "total" in str(value)}
    assert counts == {
        "accuracy": (2, 3),
        "accepted_right": (2, 3),
        "accepted_wrong": (1, 3),
        "offered": (2, 3),
        "impostors_accepted": (1, 1),
    }
    assert report["confusions"] == [{"said": "대전", "heard": "부산", "count": 1}]
    assert (status, len(report["unreadable"])) == (1, 1)
    assert "row 6" in err
    assert "대전 as 부산 (1)" in run("evaluate", manifest, "--bundle", small_bundle).out


def test_noise_rooms_and_rate_make_it_harder_in_a_repeatable_way(run, corpus, small_bundle, shared):
    def right(*options):
        out = run("evaluate", corpus / "test.tsv", "--bundle", small_bundle, "--json", *options).out
        return json.loads(out)["accepted_right"]["count"]

    noise = ("--noise", shared / "data/noise/train", "--snr", -5)
    assert right(*noise) == right(*noise) < right()
    assert right("--rooms", shared / "data/rooms/train") < right()
    assert right("--rate", 2000) < right()
    assert "--snr needs --noise" in run("evaluate", corpus / "test.tsv", "--snr", 5).err


@pytest.mark.parametrize(("bundle", "floor"), [("lite", 0.72), ("standard", 0.94)])
def test_shipped_bundles_on_real_speech(run, shared, tmp_path, bundle, floor):
    task = shared / "data/tasks/talk-words-tune"
    assert run("vocab", task / "vocabulary.tsv", "--bundle", bundle, "-o", tmp_path / "b.svb").status == 0
    report = json.loads(run("evaluate", task / "test.tsv", "--bundle", tmp_path / "b.svb", "--json").out)
    assert report["accuracy"]["rate"] >= floor
    assert report["accepted_wrong"]["rate"] <= 0.015
    assert report["impostors_accepted"]["rate"] <= 0.03
