from importlib.util import find_spec

import pytest
import scipy.signal
import soundfile

from stationvoice import Recognizer
from stationvoice.bundle.format import BUNDLE
from tests import voices
from tests.conftest import NAMES, need, write_table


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
    monkeypatch.setattr("stationvoice_tools.site.adapt._AUGMENTED_SECONDS", 400)
    assert run("adapt", site(tmp_path, lambda samples: samples), "-o", tmp_path / "a.svb").status == 0
    assert "non-commercial" in run("inspect", tmp_path / "a.svb").out
