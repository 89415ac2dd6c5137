import shutil

import numpy as np
import soundfile
from msgspec.structs import replace

from stationvoice import Recognizer
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.training.trained import read_trained
from tests.conftest import NAMES, OTHER_WORDS, SMALL_RECIPE, write_table


def test_without_the_table_a_model_has_the_shipped_decision(small_model):
    assert read_trained(small_model).model.decision == BUNDLE.read(locate("lite")).model.decision


def test_the_decision_is_fitted_once_and_overrides_win(run, corpus, small_model, say, tmp_path):
    if (small_model / "checkpoints").exists():
        shutil.copytree(small_model / "checkpoints", tmp_path / "checkpoints")
    (tmp_path / "noise").mkdir()
    shutil.copy(corpus / "0-0.wav", tmp_path / "noise")
    soundfile.write(tmp_path / "other.wav", say("구미"), 16000)
    other = write_table(tmp_path / "other.tsv", ["path"], [["other.wav"]])
    fillers = write_table(tmp_path / "fillers.tsv", ["name"], [[name] for name in (*OTHER_WORDS, "釜山", "뛔쀼")])
    recipe = f"""{SMALL_RECIPE}
        [calibration]
        noise = "{tmp_path / "noise"}"
        other_speech = ["{other}"]
        filler_names = "{fillers}"
        task = [{{ manifest = "test.tsv", vocabulary = "stations.tsv" }}]
    """

    def trained(overrides):
        (tmp_path / "r.toml").write_text(f"{recipe}\n[decision]\n{overrides}")
        status, _, err = run("train", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path)
        assert status == 0, err
        return read_trained(tmp_path).model.decision, "calibrating" in err

    shipped, (fitted, computed) = read_trained(small_model).model.decision, trained("")
    assert computed and fitted.weights != shipped.weights
    assert replace(fitted, weights=shipped.weights, temperature=shipped.temperature) == shipped

    # With half of the names left out of the list, their clips are impostors.
    half = write_table(tmp_path / "half.tsv", ("code", "name"), enumerate(NAMES[::2]))
    assert run("pack", tmp_path, "--vocab", half, "-o", tmp_path / "b.svb").status == 0
    recognizer, sure = Recognizer.load(tmp_path / "b.svb"), {}
    for utterance in read_manifest(corpus / "test.tsv"):
        listed = utterance.text in NAMES[::2]
        sure.setdefault(listed, []).append(recognizer.recognize_file(utterance.path).confidence)
    assert np.mean(sure[True]) > 0.8 and np.mean(sure[False]) < 0.2

    overridden = replace(fitted, accept=0.7, weights=ConfidenceFeatures(ncm=2))
    assert trained("accept = 0.7\nweights = { ncm = 2 }") == (overridden, False)
