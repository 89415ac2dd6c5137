import json

import numpy as np
import pytest
import soundfile
from msgspec.structs import astuple

from stationvoice import Recognizer, StationVoiceError
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures, Evidence
from stationvoice_tools.evaluation import calibration, measures
from stationvoice_tools.evaluation.calibration import Case
from stationvoice_tools.evaluation.scoring import calibration_error
from tests import voices
from tests.conftest import NAMES, write_table

TRUE = DecisionSettings(ConfidenceFeatures(constant=4, ncm=1.5, loop_lead=-1), temperature=5)


def drawn(count, seed=0):
    """Cases that are right exactly as often as `TRUE` says."""
    random = np.random.default_rng(seed)
    features = np.array(
        [astuple(ConfidenceFeatures(1, random.normal(), abs(random.normal(0, 3)), names=6)) for _ in range(count)]
    )
    gaps = np.stack([np.zeros(count), -random.exponential(30, count)], axis=1)
    right = random.random(count) < calibration.confidences(TRUE, features, gaps)
    return [Case(tuple(row), gap, is_right) for row, gap, is_right in zip(features, gaps, right, strict=True)]


def test_fitting_recovers_the_true_weights_and_leaves_a_constant_clue_alone():
    fitted = calibration.fit(drawn(6000), DecisionSettings(ConfidenceFeatures(), temperature=15), stiffness=1)
    assert astuple(fitted.weights) == pytest.approx(astuple(TRUE.weights), abs=0.3)
    assert (fitted.weights.names, fitted.temperature) == (0, pytest.approx(5, rel=0.15))


@pytest.mark.parametrize("rate", [0.01, 0.03])
def test_the_chosen_threshold_keeps_its_promise_on_new_cases(rate):
    heard = [[case] for case in drawn(1500)]
    done = calibration.calibrate_site(
        heard, [True] * 1500, [str(i % 7) for i in range(1500)], Recognizer.load("lite").bundle.model.decision, rate
    )
    features, gaps, right, _ = calibration.columns(drawn(20_000, seed=1))
    accepted = calibration.confidences(done.settings, features, gaps) > done.settings.accept
    assert rate / 5 < (accepted & ~right).mean() <= rate


def test_recordings_that_are_all_wrong_give_no_threshold():
    heard = [[case._replace(right=False)] for case in drawn(400)]
    with pytest.raises(StationVoiceError, match="no threshold"):
        calibration.calibrate_site(heard, [True] * 400, ["one"] * 400, TRUE, 0.01)


def test_calibration_error():
    assert calibration_error([0.25] * 4 + [1.0] * 4, [True, False, False, False] + [True, False] * 2) == 0.25


def test_the_command(run, small_bundle, tmp_path):
    rows = [(f"{speaker}-{name}.wav", speaker, name) for speaker in range(60, 66) for name in NAMES]
    for file, speaker, name in rows:
        soundfile.write(tmp_path / file, voices.say(name, voices.Voice.numbered(speaker)), voices.RATE)
    site = write_table(tmp_path / "site.tsv", ["path", "speaker", "text"], rows)
    arguments = ("calibrate", site, "--bundle", small_bundle, "-o", tmp_path / "b.svb")
    assert "too few recordings: 84 are of names in this bundle, and it takes 299" in run(*arguments).err
    assert not (tmp_path / "b.svb").exists()
    assert "accepted and wrong" in run(*arguments, "--wrong-rate", "5%").out
    before, after = (json.loads(run("inspect", path, "--json").out) for path in (small_bundle, tmp_path / "b.svb"))
    assert after["weights"] != before["weights"] and after["decision"]["accept"] != before["decision"]["accept"]
    assert (
        json.loads(run("evaluate", site, "--bundle", tmp_path / "b.svb", "--json").out)["accepted_right"]["rate"] > 0.9
    )


def test_lbg_finds_the_clusters():
    centres = np.array([[0, 0], [0, 10], [40, 0], [40, 10]])
    codebook = measures.lbg(np.repeat(centres, 50, axis=0) + np.random.default_rng(0).normal(0, 0.3, (200, 2)), 4)
    assert sorted(np.round(codebook).tolist()) == centres.tolist()


@pytest.mark.parametrize("clusters", [None, 2])
def test_a_triphone_never_seen_borrows_the_statistics_of_its_like(clusters):
    means = np.array([[0.0], [1], [1.1], [9], [9.1]])
    ratios = np.random.default_rng(0).normal(np.repeat([2, 5], 4000), 1)
    normalise = measures.by_triphone(np.repeat([[1, 1, 1], [3, 3, 3]], 4000, axis=0), ratios, means, clusters)
    unseen = Evidence(ConfidenceFeatures(), np.array([2, 2, 1, 0, 0, 0, 4, 4, 4]), np.zeros(2), np.array([3.0, 3.0]))
    assert normalise(unseen) == pytest.approx([1, -2], abs=0.1)
