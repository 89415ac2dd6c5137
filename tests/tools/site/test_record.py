import io
import itertools

import numpy as np
import soundfile

from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.site.prompts import Prompts
from stationvoice_tools.stations.station_list import read_stations
from tests.conftest import ROOT


def prompts_of(path):
    forms = (station.korean_forms[0][0] for station in read_stations(path, True)[0])
    return Prompts(phones := {written: phones_of(spoken) for written, spoken in forms}), phones


def first_prompts(prompts, count, others=()):
    chosen = []
    while len(chosen) < count:
        chosen.append(prompts.next(chosen, others, []))
    return chosen


def test_prompts_cover_more_sounds_than_chance_and_differ_between_speakers():
    prompts, phones = prompts_of(ROOT / "models/korail.tsv")
    chosen, random = first_prompts(prompts, 60), np.random.default_rng(0)

    def pairs(names):
        return len({pair for name in names for pair in itertools.pairwise(phones[name])})

    assert pairs(chosen) > 1.15 * max(pairs(random.choice(list(phones), 60, replace=False)) for _ in range(20))
    assert len(set(chosen) & set(first_prompts(prompts, 60, chosen))) < 30


def test_a_session_checks_recordings_allows_a_retake_and_resumes(run, corpus, small_bundle, say, tmp_path, monkeypatch):
    first, second, third = first_prompts(prompts_of(corpus / "stations.tsv")[0], 3)

    def session(keys, *recordings):
        for number, samples in enumerate(recordings):
            soundfile.write(tmp_path / f"{number}.wav", samples, 16000)
        monkeypatch.setattr("sys.stdin", io.StringIO(keys))
        options = ("--speaker", "김", "--count", 3, "--bundle", small_bundle, "-o", tmp_path / "site")
        return run(
            "record",
            corpus / "stations.tsv",
            *options,
            "--audio",
            *(tmp_path / f"{n}.wav" for n in range(len(recordings))),
        )

    out = session("\n\n\n\n\nr\nq\n", (30 * say(first)).clip(-1, 1), say(third), say(first), say(first, 1)).out
    assert "It is clipped" in out and "It sounded more like" in out and out.count("  kept") == 2
    assert [u.text for u in read_manifest(tmp_path / "site/manifest.tsv")] == [first]

    header, row = (manifest := tmp_path / "site/manifest.tsv").read_text("utf-8").splitlines()
    manifest.write_text(f"{header}\tremark\n{row}\thoarse\n", "cp949")
    assert f"[2/3] {second}" in session("\n\n", say(second), say(third)).out
    recorded = read_manifest(tmp_path / "site/manifest.tsv")
    assert [(u.speaker, u.text) for u in recorded] == [("김", name) for name in (first, second, third)]
    assert "hoarse" in manifest.read_text("utf-8")
    assert "3 of 3" in run("evaluate", tmp_path / "site", "--bundle", small_bundle).out.splitlines()[0]
    assert "one word" in run("record", corpus / "stations.tsv", "--speaker", "../a", "-o", tmp_path).err
