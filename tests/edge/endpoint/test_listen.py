"""Whole listens, on audio that is fed faster than real time."""

from typing import NamedTuple

import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.harness.rig import RATE, hiss
from stationvoice import Recognizer
from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import ManualSource
from stationvoice.cli.main import main
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.endpoint.listen import Listen
from stationvoice_tools.live.rooms import reverberated, synthetic_hall
from tests.conftest import NAMES, SAMPLE, write_table


def quiet(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def tight(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.01)
    return samples[loud[0] : loud[-1]]


class Heard(NamedTuple):
    listen: Listen
    seconds: float  # of the parts that it took
    partials: dict  # the second at which each text was first shown
    wakes: int

    @property
    def result(self):
        return self.listen.result

    @property
    def first(self):
        return self.result.status, self.result.candidates[0].name


def hear(recognizer, *parts, before=(), block=640, lost_at=None, rate=RATE, patient=False, settings=None, **options):
    """`patient` wakes the listen only when it asks to be, as the service does."""
    history = np.concatenate([quiet(3), before])
    samples = np.concatenate([history, *parts, quiet(4)]).astype(np.float32)
    samples = soxr.resample(samples + hiss(len(samples) / RATE), RATE, rate)[:, None]
    start, capture, wakes, partials = len(history) * rate // RATE, Capture(ManualSource()), [], {}
    capture.source.feed.put(samples[:start], rate)
    capture.pump()
    listen = Listen(recognizer, capture.noise_tracker, settings or EndpointSettings(), **{"timeout": 2.5, **options})
    capture.start(listen, 0, lambda: wakes.append(capture.pump()))
    for at in range(start, len(samples), block):
        capture.source.feed.slack_seconds *= patient
        capture.source.feed.put(samples[at : at + block], rate, at - start == lost_at)
        if listen.partial_text:
            partials.setdefault(listen.partial_text, (at + block - start) / rate)
        if listen.over:
            return Heard(listen, (at + block - start) / rate, partials, len(wakes))
    raise AssertionError("the listen never ended")


@pytest.fixture
def word(say):
    return lambda text: tight(say(text))


@pytest.fixture(scope="module")
def with_suffixes(small_bundle, tmp_path_factory):
    """The list has 서대전 beside 대전."""
    folder = tmp_path_factory.mktemp("suffixes")
    names = write_table(folder / "s.tsv", ("name",), [(name,) for name in (*NAMES, "서대전")])
    assert main(["vocab", str(names), "--bundle", str(small_bundle), "--no-domain", "-o", str(folder / "b.svb")]) == 0
    return Recognizer.load(folder / "b.svb")


def from_afar(samples, level_db=-6):
    hall = synthetic_hall(np.random.default_rng(4))
    return reverberated(samples, hall, -12, level_db + 20 * np.log10(samples.std()))


@pytest.mark.parametrize(("block", "rate"), [(37, RATE), (640, RATE), (1764, 44100), (320, 8000)])
def test_a_partial_comes_at_once_and_the_result_after_the_long_pause(small, word, block, rate):
    heard, end = hear(small, quiet(0.5), word("대전"), block=block, rate=rate), 0.5 + len(word("대전")) / RATE
    assert (heard.first[1], len(heard.listen.phrases)) == ("대전", 1)
    assert 0 < heard.partials["대전"] - end < 0.36
    assert 0.65 < heard.seconds - end < 0.9


@pytest.mark.parametrize("lead", [0.5, 0.54, 0.58, 0.63])
@pytest.mark.parametrize("words", [["대전"], ["네"], ["광주", "송정"]])
def test_waking_less_often_delays_no_result(small, word, words, lead):
    parts = [quiet(lead), *(np.append(word(text), quiet(0.4)) for text in words)]
    eager, patient = hear(small, *parts), hear(small, *parts, patient=True)
    assert (patient.first, patient.seconds, patient.partials) == (eager.first, eager.seconds, eager.partials)
    assert patient.wakes < 0.6 * eager.wakes


@pytest.mark.parametrize(
    ("first", "second", "whole"), [("광주", "송정", "광주송정"), ("어", "부산", "부산"), ("부산", "까지요", "부산")]
)
def test_half_a_second_of_pause_within_one_answer(small, word, first, second, whole):
    assert hear(small, quiet(0.5), word(first), quiet(0.5), word(second)).first == ("accepted", whole)


def test_the_shorter_name_on_its_own(small, word):
    assert hear(small, quiet(0.5), word("광주")).first == ("accepted", "광주")


@pytest.mark.parametrize("pause", [0.1, 0.35, 0.6])
@pytest.mark.parametrize("words", ["목포 아니요 대전", "목포 대전", "서울에서 대전까지"])
def test_a_correction_or_second_name_comes_first_and_is_confirmed(small, word, words, pause):
    first, *rest = map(word, words.split())
    heard = hear(small, quiet(0.5), first, quiet(pause), *(np.append(part, quiet(0.05)) for part in rest))
    assert heard.first == ("confirm", "대전")
    assert sum(candidate.confidence for candidate in heard.result.candidates) <= 1.01


def test_yes_before_a_name_is_not_the_answer(small, word):
    assert hear(small, quiet(0.5), word("네"), quiet(0.35), word("대전")).first[1] == "대전"


def test_a_second_name_outside_the_subset_gives_no_code_outside_it(small, word):
    result = hear(small, quiet(0.5), word("서울"), quiet(0.4), word("대전"), codes={"0000", "0001"}).result
    assert result.status != "accepted" and {candidate.code for candidate in result.candidates} <= {"0000", "0001"}


def test_each_phrase_is_scored_once(small, word, monkeypatch):
    frames, score = [], GmmScorer.score
    monkeypatch.setattr(GmmScorer, "score", lambda self, x: frames.append(len(x)) or score(self, x))
    parts = [np.append(word(text), quiet(0.55)) for text in ("어", "목포", "아니요", "대전")]
    hear(small, quiet(0.5), *parts)
    assert len(frames) == 4 and sum(frames) < 100 * (sum(map(len, parts)) / RATE + 0.5)


def test_a_slow_name_is_offered_whole_and_its_end_is_not_accepted(with_suffixes, word):
    result = hear(with_suffixes, quiet(0.5), word("서"), quiet(0.4), word("대전")).result
    assert result.status == "confirm" and "서대전" in [candidate.name for candidate in result.candidates]


@pytest.mark.parametrize("early", [0.0, 0.1, 0.3])
def test_a_name_whose_first_syllable_fell_in_the_guard_time_is_not_accepted(with_suffixes, word, early):
    first = np.append(word("서"), quiet(0.4))
    cut = round(early * RATE)
    heard = hear(with_suffixes, first[cut:], word("대전"), before=first[:cut], guard=0.3)
    assert heard.result.status == "confirm"


def test_a_name_that_ends_another_is_not_accepted_after_a_sound_taken_for_noise(with_suffixes, word):
    name = word("대전")
    burst = np.random.default_rng(0).normal(0, 0.7 * name.std(), RATE // 6)
    assert hear(with_suffixes, quiet(1), name).first == ("accepted", "대전")
    assert hear(with_suffixes, quiet(0.5), burst, quiet(0.4), name).first == ("confirm", "대전")


def test_a_soft_onset_is_kept(small, word):
    samples = word("서울").copy()
    samples[:1300] *= 0.15
    assert hear(small, quiet(0.5), samples).first[1] == "서울"


@pytest.mark.parametrize("overhang", [0.0, 0.1, 0.4])
def test_the_tail_of_a_prompt_is_not_the_passenger_and_does_not_use_up_the_listen(small, word, overhang):
    prompt = word("광주송정")
    cut = len(prompt) - round(overhang * RATE)
    alone = hear(small, prompt[cut:], before=prompt[:cut], guard=0.15)
    assert (alone.result and alone.result.reason) == ("too_early" if overhang > 0.15 else None)
    assert hear(small, prompt[cut:], quiet(0.2), word("부산"), before=prompt[:cut], guard=0.15).first[1] == "부산"
    late = hear(small, prompt[cut:], quiet(1.5), word("부산"), before=prompt[:cut], guard=0.15)
    assert late.first == ("accepted", "부산")


@pytest.mark.parametrize("start", [-0.1, 0.0, 0.06])
@pytest.mark.parametrize("text", ["부산", "광주송정"])
def test_speech_that_the_guard_time_cuts_is_rejected_as_too_early(small, word, text, start):
    samples = np.append(quiet(0.1 + start), word(text))
    heard = hear(small, samples[RATE // 10 :], before=samples[: RATE // 10], guard=0.15)
    assert (heard.result.status, heard.result.reason, heard.partials) == ("rejected", "too_early", {})


def test_a_passenger_who_starts_just_after_the_guard_time(small, word):
    assert hear(small, quiet(0.2), word("부산"), guard=0.15).first == ("accepted", "부산")


def test_a_name_within_the_guard_time_is_not_the_passenger(small, word):
    assert hear(small, quiet(0.2), word("서울"), guard=1.0).result is None


def test_an_announcement_starts_no_result_and_does_not_use_up_the_listen(small, word):
    announcement = from_afar(word("대전"))
    assert small.recognize(announcement, RATE).candidates[0].name == "대전"
    assert hear(small, quiet(0.5), announcement).result is None
    assert hear(small, quiet(0.1), announcement[: 3 * RATE // 2], word("부산")).first[1] == "부산"


@pytest.mark.parametrize("bundle", ["lite", None])
@pytest.mark.parametrize("hertz", [440, 1000, 2700])
def test_a_beep_does_not_use_up_the_listen(bundle, hertz):
    beep = 0.3 * np.sin(2 * np.pi * hertz * np.arange(RATE // 5, dtype=np.float32) / RATE)
    word = soxr.resample(*soundfile.read(SAMPLE, dtype="float32"), RATE)
    assert hear(Recognizer.load(bundle), quiet(0.5), beep, quiet(0.8), word).first[1] == "오이도"


def test_clicks_start_nothing_and_a_rise_in_the_noise_times_out(small):
    clicks = quiet(3)
    clicks[::4000] = 1
    assert not hear(small, clicks).listen.heard_speech
    heard = hear(Recognizer.load(), quiet(0.5), hiss(30, 0.05))
    assert (heard.result, heard.seconds < 8) == (None, True)


def test_onset_db_keeps_fainter_speech_out(small, word):
    faint = [quiet(0.5), 0.15 * word("부산")]
    assert hear(small, *faint).result is not None
    assert hear(small, *faint, settings=EndpointSettings(onset_db=40)).result is None


def test_lost_samples_reject_the_utterance_that_they_were_in(small, say):
    assert hear(small, quiet(1), say("부산"), lost_at=35 * 640).result.reason == "lost_audio"
    assert hear(small, quiet(1), say("부산"), lost_at=640).first[1] == "부산"


@pytest.mark.parametrize("pause", [0.1, 0.5])
def test_endless_speech_is_too_long_within_the_promised_time(small, word, pause):
    heard = hear(small, quiet(0.5), np.tile(np.append(word("부산대전"), quiet(pause)), 30))
    assert (heard.result.reason, 14 < heard.seconds <= 0.5 + 15) == ("too_long", True)
