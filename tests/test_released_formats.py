"""Files that earlier releases wrote, from synthetic speech. Each folder of `released/` is one format version."""

import json

import pytest
from msgspec.structs import replace

from stationvoice import Recognizer
from stationvoice.bundle.format import BUNDLE
from tests.conftest import ROOT

pytestmark = pytest.mark.parametrize("folder", sorted((ROOT / "tests/released").iterdir()), ids=lambda path: path.name)


def test_a_bundle_still_recognises(folder, say, run):
    assert Recognizer.load(folder / "bundle.svb").recognize(say("부산"), 16000).candidates[0].code == "0001"
    assert json.loads(run("inspect", folder / "bundle.svb", "--json").out)["format"] == int(folder.name)


def test_a_bundle_takes_a_new_list_and_a_trained_model_packs(folder, corpus, say, run, tmp_path):
    stations, domain = corpus / "stations.tsv", ("--domain", "ticketing")
    assert run("vocab", stations, "--bundle", folder / "bundle.svb", *domain, "-o", tmp_path / "a.svb").status == 0
    assert run("pack", folder, "--vocab", stations, "-o", tmp_path / "b.svb").status == 0
    kept, packed = (BUNDLE.read(tmp_path / name) for name in ("a.svb", "b.svb"))
    assert packed.self_test.best_scores == pytest.approx(kept.self_test.best_scores, abs=1e-3)  # `pack` recomputes them
    assert BUNDLE.encode(replace(packed, self_test=kept.self_test)) == BUNDLE.encode(kept)
    request = Recognizer.load(tmp_path / "a.svb").recognize(say("부산까지요"), 16000, sentence=True)
    assert request.slots == {"destination": "부산"}
