"""Partials, early speech, channels and barge-in, through the real service."""

import contextlib
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal
import soundfile

from benchmarks.harness.rig import RATE, eventually, hiss, serving
from stationvoice_bridge import Controller, Ending, Refused
from stationvoice_bridge.client import controller as controller_module
from stationvoice_bridge.client.technician import Technician
from stationvoice_bridge.protocol.messages import unpack
from stationvoice_bridge.transport.null_modem import NullModem
from tests import voices
from tests.edge.service.scenes import MultichannelSource


@pytest.fixture
def kiosk(tmp_path, small_bundle):
    """Starts a service on a source of so many channels, and returns that source and a controller."""
    with contextlib.ExitStack() as cleanup:

        def start(channels=1, **settings):
            script = MultichannelSource(channels)
            cable = cleanup.enter_context(NullModem())
            cleanup.enter_context(serving(tmp_path, small_bundle, script, port=cable.board, **settings))
            return script, cleanup.enter_context(Controller(cable.controller))

        yield start


@pytest.fixture
def word(say):
    """A word without the silence around it."""
    return lambda text: say(text)[RATE // 4 : -RATE // 5]


def seconds(clip):
    return len(clip) / RATE


def heard(outcome):
    return outcome.result["status"], outcome.result["reason"] or outcome.result["candidates"][0]["name"]


def prompt(text):
    """The kiosk's own voice, and its echo at the microphone: 10 ms later, with a little reverberation."""
    sound = voices.say(text, voices.Voice.numbered(50))
    room = hiss(0.2, 1, seed=9) * np.geomspace(1, 1e-3, RATE // 5)
    room *= 0.2 / np.linalg.norm(room)
    room[0] = 1
    return sound, scipy.signal.fftconvolve(sound, np.pad(room, (RATE // 100, 0)))[: len(sound)].astype(np.float32)


def train_canceller(script):
    sound, echo = prompt("광주송정 강릉 평택 대전 김천 익산 동대구 여수 천안 목포 처음으로 조치원")
    script.play(script.compose(seconds(sound) + 2, {0: [(0, echo)], 1: [(0, sound)]}))


@pytest.mark.parametrize("sentence", [False, True])
def test_a_partial_comes_before_the_long_pause_and_carries_no_code(kiosk, word, monkeypatch, sentence):
    def go_on(text):
        script.play(script.compose(1, {}))  # without this quiet there is no result

    wire = []
    monkeypatch.setattr(controller_module, "unpack", lambda data: wire.append(unpack(data)) or wire[-1])
    script, controller = kiosk()
    script.scene = script.compose(0.5 + seconds(word("부산")) + 0.4, {0: [(0.5, word("부산"))]})
    assert heard(controller.listen(timeout=1, sentence=sentence, on_partial=go_on)) == ("accepted", "부산")
    assert [message["op"] for message in wire] == ["listening", "speech", "partial", "result"]
    assert wire[2] == {"op": "partial", "id": wire[0]["id"], "text": "부산"}


def test_a_correction_replaces_the_partial_and_is_offered_first(kiosk, word):
    def go_on(text):
        partials.append(text)
        script.play(rest.pop(0))

    script, controller = kiosk()
    first, second, partials = word("서울"), word("부산"), []
    script.scene = script.compose(0.5 + seconds(first) + 0.4, {0: [(0.5, first)]})
    rest = [script.compose(0.1 + seconds(second) + 0.4, {0: [(0.1, second)]}), script.compose(1, {})]
    outcome = controller.listen(timeout=1, on_partial=go_on)
    assert (partials, heard(outcome)) == (["서울", "부산"], ("confirm", "부산"))
    assert controller.request("status")["waited_for_more"] == 1


def test_a_name_that_begins_in_the_guard_time_is_too_early(kiosk, word):
    script, controller = kiosk()
    script.scene = script.compose(4, {0: [(0.2, word("광주송정"))]})
    early = {"status": "rejected", "reason": "too_early", "confidence": 0, "candidates": []}
    assert controller.listen(timeout=2, guard=0.5).result == early
    assert heard(controller.listen(timeout=2, guard=0.1)) == ("accepted", "광주송정")
    assert controller.request("status")["reasons"] == {"too_early": 1}


@pytest.mark.parametrize(("pause", "status"), [(0.4, "confirm"), (1.5, "accepted")])
def test_a_prompt_that_overhangs_the_guard_time_does_not_use_up_the_listen(kiosk, word, pause, status):
    script, controller = kiosk()
    tail, sound = round(0.4 * RATE), word("광주송정")
    script.play(script.compose(seconds(sound[:-tail]), {0: [(0, sound[:-tail])]}))
    script.scene = script.compose(5, {0: [(0, sound[-tail:]), (0.4 + pause, word("부산"))]})
    assert heard(controller.listen(timeout=3)) == (status, "부산")


@pytest.mark.parametrize(("channel", "name"), [(None, "서울"), (0, "서울"), (1, "부산"), (2, "목포")])
def test_one_channel_is_heard(kiosk, word, channel, name):
    script, controller = kiosk(3, channel=channel)
    script.scene = script.compose(3, {i: [(0.5, word(text))] for i, text in enumerate(["서울", "부산", "목포"])})
    assert heard(controller.listen(timeout=2)) == ("accepted", name)


def test_a_pair_in_opposite_phase_is_heard_by_default(kiosk, word):
    script, controller = kiosk(2)
    script.scene = script.compose(3, {0: [(0.5, word("부산"))]})[:, :1] * np.float32([1, -1])
    assert heard(controller.listen(timeout=2)) == ("accepted", "부산")


def test_barge_in_is_refused_without_an_echo_channel(kiosk):
    script, controller = kiosk(2)
    assert controller.hello()["barge_in"] is False
    with pytest.raises(Refused, match=r"echo_channel.*\(bad_request\)"):
        controller.listen(barge_in=True)
    assert script.guards == []


def test_a_passenger_is_heard_over_the_prompt_and_the_prompt_is_not(kiosk, word):
    script, controller = kiosk(2, echo_channel=1)
    assert controller.hello()["barge_in"] is True
    train_canceller(script)
    sound, echo = prompt("서울")
    script.scene = script.compose(4, {0: [(0.3, echo)]})  # without its reference, the echo does pass for a passenger
    assert heard(controller.listen(timeout=2, barge_in=True)) == ("accepted", "서울")
    script.scene = script.compose(4, {0: [(0.3, echo)], 1: [(0.3, sound)]})
    assert controller.listen(timeout=2, barge_in=True).ending is Ending.TIMED_OUT
    script.scene = script.compose(4, {0: [(0.3, echo), (0.6, word("부산"))], 1: [(0.3, sound)]})
    assert heard(controller.listen(timeout=2, guard=3, barge_in=True)) == ("accepted", "부산")


def test_a_recording_is_of_the_passengers_channel_less_the_echo(run, kiosk, tmp_path, caplog):
    run("key", tmp_path / "key")
    script, controller = kiosk(2, echo_channel=1)
    train_canceller(script)
    sound, echo = prompt("서울 부산")
    tone = 0.01 * np.sin(2 * np.pi * 1000 * np.arange(2 * RATE) / RATE, dtype=np.float32)
    with ThreadPoolExecutor() as pool:
        wav = pool.submit(Technician(controller, tmp_path / "key").record, 3, lambda *_: None)
        eventually(lambda: any("recording" in record.getMessage() for record in caplog.records))
        script.play(script.compose(4, {0: [(0, echo), (2, tone)], 1: [(0, sound)]}))
    samples, _ = soundfile.read(io.BytesIO(wav.result()))
    assert samples[: len(echo)].std() < echo.std() / 10
    assert samples[-RATE // 2 :].std() == pytest.approx(tone.std(), rel=0.2)
