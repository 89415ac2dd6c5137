import csv
import hashlib
import json
import re

import pytest
from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from stationvoice_tools.stations.names import written_forms
from tests.conftest import ROOT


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


def test_lite_and_lists_made_from_it_have_no_domain(run, corpus, tmp_path):
    assert locate("lite").stat().st_size <= 600_000
    assert run("vocab", corpus / "stations.tsv", "--bundle", "lite", "-o", tmp_path / "b.svb").status == 0
    assert BUNDLE.read(locate("lite")).language is BUNDLE.read(tmp_path / "b.svb").language is None


def test_lite_with_the_shipped_domain_is_the_bundle_that_was_released_with_it(run, tmp_path):
    stations, first, second = ROOT / "models/korail.tsv", tmp_path / "a.svb", tmp_path / "b.svb"
    assert run("vocab", stations, "--bundle", "lite", "--domain", "ticketing", "-o", first).status == 0
    released = "a95f2a2c6d1f524f332a81fa4adfd0d96c8cb211f5dfdee7a5072ae09e58e812"
    assert hashlib.sha256(first.read_bytes()).hexdigest() == released
    assert run("vocab", stations, "--bundle", first, "-o", second).status == 0  # a bundle's own domain is kept
    assert second.read_bytes() == first.read_bytes()


def test_a_model_that_suits_requests_gets_the_shipped_domain_unasked(run, corpus, tmp_path):
    bare, full = tmp_path / "a.svb", tmp_path / "b.svb"
    assert run("vocab", corpus / "stations.tsv", "--no-domain", "-o", bare).status == 0
    assert run("vocab", corpus / "stations.tsv", "--bundle", bare, "-o", full).status == 0
    assert BUNDLE.read(bare).language is None
    assert BUNDLE.read(full).language.domain.name == "ticketing"


def test_pack_adds_the_shipped_domain_to_any_model(small_bundle):
    assert BUNDLE.read(small_bundle).language.domain.name == "ticketing"


def test_a_language_model_brings_the_shipped_domain_to_lite(run, corpus, tmp_path):
    assert "no language model" in run("lm", "--bundle", "lite", "-o", tmp_path / "a.arpa").err
    assert run("lm", "-o", tmp_path / "a.arpa").status == 0
    options = ("--bundle", "lite", "--lm", tmp_path / "a.arpa", "-o", tmp_path / "b.svb")
    assert run("vocab", corpus / "stations.tsv", *options).status == 0
    assert BUNDLE.read(tmp_path / "b.svb").language.domain.name == "ticketing"


def test_a_file_named_like_the_shipped_domain_is_given_by_its_path(run, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ticketing").write_text("[slots")
    arguments = ("vocab", corpus / "stations.tsv", "--bundle", "lite", "-o", "b.svb", "--domain")
    assert run(*arguments, "./ticketing").err.startswith("stationvoice: ticketing: ")
    assert run(*arguments, "ticketing").status == 0
    assert "cannot go with --no-domain" in run(*arguments, "ticketing", "--no-domain").err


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
    arguments += ("--domain", "ticketing")
    assert "codes that several lines use" in run(*arguments).err  # its sources' codes collide
    status, _, err = run(*arguments, "--derive-codes", "--all-notes")
    assert status == 0
    assert re.search(r"양평\S* \[N\w+\], 양평", err)
