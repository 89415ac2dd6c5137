import msgspec
import pytest

from benchmarks.harness.rig import RATE, hiss
from stationvoice.confidence.decision import DecisionSettings, decide
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.decoder.vocabulary import Entry

SETTINGS = DecisionSettings(ConfidenceFeatures(), temperature=1)


def decided(scores, in_list=1.0, codes=None):
    ranked = [(Entry("station", code, code), score) for code, score in scores.items()]
    result = decide(ranked, in_list, SETTINGS, codes and set(codes))
    return result.status, result.reason, "".join(candidate.code for candidate in result.candidates)


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ({"a": 9, "b": 0}, {}, ("accepted", None, "a")),
        ({"a": 9, "b": 8, "c": 0}, {}, ("confirm", None, "ab")),
        ({"a": 9, "b": 0}, {"in_list": 0.5}, ("confirm", None, "a")),
        ({"a": 9, "b": 0}, {"in_list": 0.01}, ("rejected", "not_a_station", "a")),
        (dict.fromkeys("abcdefg", 9), {}, ("confirm", None, "abcdefg")),
        ({"a": 9, "b": 9}, {"codes": "b"}, ("accepted", None, "b")),
        ({"a": 9, "b": 8.9}, {"codes": "a"}, ("confirm", None, "a")),
        ({"a": 9, "b": 0}, {"codes": "b"}, ("rejected", "not_offered", "b")),
        ({"a": 9, "b": 0}, {"codes": "z"}, ("rejected", "not_offered", "")),
    ],
)
def test_decisions(scores, options, expected):
    assert decided(scores, **options) == expected


def test_a_rejection_says_what_would_help(small, say):
    other = say("마석 구미 안동 조치원")
    assert small.recognize(other, RATE).reason == "not_a_station"
    assert small.recognize(other / 100, RATE).reason == "too_quiet"
    assert small.recognize(other + hiss(len(other) / RATE, 0.025), RATE).reason == "too_noisy"
    assert small.recognize(say("부산") / 100, RATE).status == "accepted"


def test_only_the_policy_thresholds_have_defaults():
    optional = {field.name for field in msgspec.structs.fields(DecisionSettings) if not field.required}
    assert optional == {"accept", "confirm", "min_speech_score"}
    assert not any(msgspec.structs.astuple(ConfidenceFeatures()))
