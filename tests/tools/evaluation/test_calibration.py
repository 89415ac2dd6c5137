import numpy as np
import pytest
from msgspec.structs import astuple

from stationvoice import Recognizer, StationVoiceError
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice_tools.evaluation import calibration
from stationvoice_tools.evaluation.calibration import Case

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


def test_fitting_recovers_the_true_weights_and_leaves_a_constant_feature_alone():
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
