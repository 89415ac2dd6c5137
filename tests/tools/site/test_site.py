"""`record` and `adapt`."""

import io
import itertools
from importlib.util import find_spec

import numpy as np
import pytest
import scipy.signal
import soundfile

from stationvoice import Recognizer
from stationvoice.bundle.format import BUNDLE
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.site.prompts import Prompts
from stationvoice_tools.stations.station_list import read_stations
from tests import voices
from tests.conftest import NAMES, ROOT, need, write_table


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


def test_a_sitting_checks_takes_allows_a_retake_and_resumes(run, corpus, small_bundle, say, tmp_path, monkeypatch):
    first, second, third = first_prompts(prompts_of(corpus / "stations.tsv")[0], 3)

    def sit(keys, *takes):
        for number, samples in enumerate(takes):
            soundfile.write(tmp_path / f"{number}.wav", samples, 16000)
        monkeypatch.setattr("sys.stdin", io.StringIO(keys))
        options = ("--speaker", "김", "--count", 3, "--bundle", small_bundle, "-o", tmp_path / "site")
        return run(
            "record", corpus / "stations.tsv", *options, "--audio", *(tmp_path / f"{n}.wav" for n in range(len(takes)))
        )

    out = sit("\n\n\n\n\nr\nq\n", (30 * say(first)).clip(-1, 1), say(third), say(first), say(first, 1)).out
    assert "It is clipped" in out and "It sounded more like" in out and out.count("  kept") == 2
    assert [u.text for u in read_manifest(tmp_path / "site/manifest.tsv")] == [first]

    header, row = (manifest := tmp_path / "site/manifest.tsv").read_text("utf-8").splitlines()
    manifest.write_text(f"{header}\tremark\n{row}\thoarse\n", "cp949")
    assert f"[2/3] {second}" in sit("\n\n", say(second), say(third)).out
    recorded = read_manifest(tmp_path / "site/manifest.tsv")
    assert [(u.speaker, u.text) for u in recorded] == [("김", name) for name in (first, second, third)]
    assert "hoarse" in manifest.read_text("utf-8")
    assert "3 of 3" in run("evaluate", tmp_path / "site", "--bundle", small_bundle).out.splitlines()[0]
    assert "one word" in run("record", corpus / "stations.tsv", "--speaker", "../a", "-o", tmp_path).err


def site(folder, distort, speakers=range(60, 69)):
    rows = [(f"{speaker}-{i}.wav", speaker, name) for speaker in speakers for i, name in enumerate(NAMES)]
    for seed, (file, speaker, name) in enumerate(rows):
        soundfile.write(folder / file, distort(voices.say(name, voices.Voice.numbered(speaker), seed)), 16000)
    return write_table(folder / "site.tsv", ("path", "speaker", "text"), rows)


def muffled(samples):
    return scipy.signal.sosfilt(scipy.signal.butter(8, 1100, fs=16000, output="sos"), samples)


def test_mixtures_adapt_to_a_muffled_microphone(run, small_bundle, small, say, tmp_path):
    options = ("--bundle", small_bundle, "--licence", "research only", "-o", tmp_path / "a.svb")
    status, out, _ = run("adapt", site(tmp_path, muffled), *options)
    assert status == 0 and "held-out speakers 60, 61, 62" in out and not list(tmp_path.glob(".adapt*"))

    def right(recognizer):
        return sum([c.name for c in recognizer.recognize(muffled(say(n)), 16000).candidates[:1]] == [n] for n in NAMES)

    assert right(Recognizer.load(tmp_path / "a.svb")) > right(small)
    made = BUNDLE.read(tmp_path / "a.svb")
    assert [source.licence for source in made.model.provenance.sources] == ["synthetic", "research only"]
    assert "non-commercial" in made.model.provenance.licence and made.language


def test_a_bundle_that_is_no_better_is_not_written(run, small_bundle, tmp_path):
    status, out, err = run(
        "adapt", site(tmp_path, lambda samples: samples), "--bundle", small_bundle, "-o", tmp_path / "a.svb"
    )
    assert (status, "before 100.0%" in out, "no better" in err, (tmp_path / "a.svb").exists()) == (1, True, True, False)


@pytest.mark.parametrize(("speakers", "cause"), [([60], "two speakers or more"), ([60, 61], "it takes 30")])
def test_too_few_recordings(run, small_bundle, tmp_path, speakers, cause):
    assert (
        cause in run("adapt", site(tmp_path, muffled, speakers), "--bundle", small_bundle, "-o", tmp_path / "a.svb").err
    )


def test_the_shipped_network_adapts_to_voices_unlike_any_it_heard(run, corpus, tmp_path, monkeypatch):
    need(find_spec("torch"), "the [neural] extra")
    monkeypatch.setattr("stationvoice_tools.site.adapt._HEARD_SECONDS", 400)
    assert run("adapt", site(tmp_path, lambda samples: samples), "-o", tmp_path / "a.svb").status == 0
    assert "non-commercial" in run("inspect", tmp_path / "a.svb").out
