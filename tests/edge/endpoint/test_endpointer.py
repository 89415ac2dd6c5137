"""Endpointing, on audio that is fed faster than real time."""

import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.harness.rig import RATE, hiss
from stationvoice import Recognizer
from stationvoice.audio.noise_tracker import NoiseTracker
from stationvoice.audio.sources import Block, Feed
from stationvoice.endpoint.endpointer import Endpointer, EndpointSettings
from tests.conftest import SAMPLE


def quiet(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def tight(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.01)
    return samples[loud[0] : loud[-1]]


def turn_of(recognizer, *parts, before=None, block=640, lost_at=None, rate=RATE, noise=0.002, **options):
    """The finished turn, and how many seconds of `parts` it took."""
    history = np.concatenate([quiet(3), *([] if before is None else [before])])
    samples = np.concatenate([history, *parts, quiet(3)])
    samples = soxr.resample(samples + hiss(len(samples) / RATE, noise), RATE, rate)
    start, noise_tracker = len(history) * rate // RATE, NoiseTracker(rate)
    noise_tracker.add(samples[:start])
    endpointer = Endpointer(recognizer, noise_tracker, EndpointSettings(), **{"timeout": 2.5, **options})
    for at in range(start, len(samples), block):
        endpointer.push(Block(samples[at : at + block], rate, at - start == lost_at))
        if endpointer.over:
            return endpointer, (at + block - start) / rate
    raise AssertionError("the turn never ended")


def name(endpointer):
    return endpointer.result.candidates[0].name


@pytest.mark.parametrize(("block", "rate"), [(37, RATE), (640, RATE), (1764, 44100), (320, 8000)])
def test_a_name_ends_soon_after_it_is_said(small, say, block, rate):
    word = tight(say("대전"))
    endpointer, seconds = turn_of(small, quiet(0.5), word, block=block, rate=rate)
    assert (name(endpointer), endpointer.waited_for_more) == ("대전", False)
    assert seconds - 0.5 - len(word) / RATE < 0.36


@pytest.mark.parametrize("lead", [0.5, 0.54, 0.58, 0.63])
@pytest.mark.parametrize("words", [["대전"], ["네"], ["광주", "송정"]])
def test_waking_less_often_delays_no_result(small, say, words, lead):
    samples = np.concatenate([quiet(lead), *(np.append(tight(say(word)), quiet(0.4)) for word in words), quiet(2)])
    samples += hiss(len(samples) / RATE)

    def listen(patient):
        feed, noise_tracker, wakes = Feed(), NoiseTracker(RATE), []
        noise_tracker.add(hiss(3, seed=1))
        endpointer = Endpointer(small, noise_tracker, EndpointSettings())

        def take():
            wakes.append(endpointer.push(*feed.drain()))
            feed.slack_seconds = patient * endpointer.slack_seconds

        feed.wake = take
        for at in range(0, len(samples), 640):
            feed.put(samples[at : at + 640, None], RATE)
            if endpointer.over:
                return name(endpointer), at, len(wakes)

    eager, patient = listen(False), listen(True)
    assert patient[:2] == eager[:2] and patient[2] < 0.6 * eager[2]


@pytest.mark.parametrize(("first", "second", "whole"), [("광주", "송정", "광주송정"), ("어", "부산", "부산")])
def test_half_a_second_of_pause_after_a_filler_or_half_a_name(small, say, first, second, whole):
    assert name(turn_of(small, quiet(0.5), tight(say(first)), quiet(0.5), tight(say(second)))[0]) == whole


def test_the_shorter_name_comes_after_the_longer_wait(small, say):
    endpointer, _ = turn_of(small, quiet(0.5), say("광주"))
    assert (name(endpointer), endpointer.waited_for_more) == ("광주", True)


def test_a_soft_onset_is_kept(small, say):
    word = tight(say("서울")).copy()
    word[:1300] *= 0.15  # under the onset level
    assert name(turn_of(small, quiet(0.5), word)[0]) == "서울"


@pytest.mark.parametrize("overhang", [0.0, 0.1, 0.4])
def test_the_tail_of_a_prompt_is_not_the_passenger(small, say, overhang):
    prompt = tight(say("서울"))
    cut = len(prompt) - round(overhang * RATE)
    assert turn_of(small, prompt[cut:], before=prompt[:cut], guard=0.15)[0].result is None
    assert name(turn_of(small, prompt[cut:], quiet(0.2), say("부산"), before=prompt[:cut], guard=0.15)[0]) == "부산"


def test_a_name_within_the_guard_time_is_not_the_passenger(small, say):
    assert turn_of(small, quiet(0.2), say("서울"), guard=1.0)[0].result is None


@pytest.mark.parametrize("bundle", ["lite", None])
@pytest.mark.parametrize("hertz", [440, 1000, 2700])
def test_a_beep_does_not_use_up_the_turn(bundle, hertz):
    beep = 0.3 * np.sin(2 * np.pi * hertz * np.arange(RATE // 5, dtype=np.float32) / RATE)
    word = soxr.resample(*soundfile.read(SAMPLE, dtype="float32"), RATE)
    assert name(turn_of(Recognizer.load(bundle), quiet(0.5), beep, quiet(0.8), word)[0]) == "오이도"


def test_clicks_start_nothing_and_a_rise_in_the_noise_times_out(small):
    clicks = quiet(3)
    clicks[::4000] = 1
    assert not turn_of(small, clicks)[0].heard_sound
    endpointer, seconds = turn_of(Recognizer.load(), quiet(0.5), hiss(30, 0.05))
    assert (endpointer.result, seconds < 8) == (None, True)


def test_lost_samples_reject_the_utterance_that_they_were_in(small, say):
    assert turn_of(small, quiet(1), say("부산"), lost_at=35 * 640)[0].result.reason == "lost_audio"
    assert name(turn_of(small, quiet(1), say("부산"), lost_at=640)[0]) == "부산"


def test_endless_speech_is_cut_off(small, say):
    talk = np.tile(np.concatenate([tight(say("부산대전")), quiet(0.1)]), 30)
    assert turn_of(small, quiet(0.5), talk)[0].result.status == "rejected"


def test_a_full_feed_drops_and_counts_and_marks():
    feed = Feed()
    for _ in range(1000):
        feed.put(np.zeros((640, 2), np.float32), RATE)
    assert [(len(block.samples), block.lost_before) for block in feed.drain()] == [(5 * RATE, False)]
    feed.put(np.zeros((640, 2), np.float32), RATE)
    assert (feed.drain()[0].lost_before, feed.overflows) == (True, 1)
