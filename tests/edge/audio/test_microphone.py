"""sounddevice on a real audio server, at 48 kHz in stereo."""

import json
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

from benchmarks.harness.rig import RATE, audio_server, eventually, hiss, service_process
from stationvoice_bridge import Controller, Refused
from stationvoice_bridge.transport.null_modem import NullModem
from tests.conftest import command_line, need, run_process

pytestmark = pytest.mark.native


@pytest.fixture
def play(tmp_path, say):
    need(shutil.which("pulseaudio"), "pulseaudio, libasound2-plugins and libportaudio2")

    def to(environment, *names):
        parts = [part for name in names for part in (hiss(0.8, 2e-4), say(name))]
        soundfile.write(tmp_path / "a.wav", np.concatenate([*parts, hiss(0.8, 2e-4)]), RATE)
        subprocess.run(["paplay", tmp_path / "a.wav"], env=environment, check=True)

    return to


def test_listen_prints_each_name_and_reports_a_lost_microphone(play, small_bundle, tmp_path):
    command = command_line("listen", "--bundle", small_bundle, "--json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with (
        audio_server(tmp_path) as (server, environment),
        subprocess.Popen(command, env=environment, **pipes) as listener,
    ):
        (watchdog := threading.Timer(120, listener.kill)).start()
        assert any("listening" in line for line in listener.stderr)
        play(environment, "서울", "어 부산까지요")
        server.kill()
        out, err = listener.communicate()
        watchdog.cancel()
    results = [json.loads(line) for line in out.splitlines()]
    assert [r["candidates"][0]["name"] for r in results if r["status"] == "accepted"] == ["서울", "부산"]
    assert listener.returncode == 1
    assert "microphone" in err and "Traceback" not in err


def test_an_unknown_microphone_lists_the_real_ones(play, small_bundle, tmp_path):
    with audio_server(tmp_path) as (_, environment):
        done = run_process("listen", "--bundle", small_bundle, "--device", "nonesuch", env=environment)
    assert done.returncode == 1
    assert "nonesuch" in done.stderr and "'default'" in done.stderr


def test_without_portaudio_the_package_is_named(small_bundle):
    hide = "import ctypes.util, runpy; ctypes.util.find_library = lambda name: None; runpy.run_module('stationvoice')"
    done = subprocess.run(
        [sys.executable, "-c", hide, "listen", "--bundle", small_bundle], capture_output=True, text=True
    )
    assert (done.returncode, "libportaudio2" in done.stderr) == (1, True)


def test_the_service_outlives_its_microphone(play, small_bundle, tmp_path):
    def hear(name):
        outcome = controller.listen(on_progress=lambda step: step == "listening" and play(environment, name))
        return outcome.result["candidates"][0]["name"]

    with (
        audio_server(tmp_path) as (server, environment),
        NullModem() as cable,
        service_process("--port", cable.board, "--bundle", small_bundle, env=environment),
        Controller(cable.controller) as controller,
    ):
        assert hear("부산") == "부산"
        assert controller.listen(on_progress=lambda _: server.kill()).result["reason"] == "lost_audio"
        assert controller.faults == {"microphone_missing"}
        with pytest.raises(Refused, match="no_microphone"):
            controller.listen()
        with audio_server(tmp_path):
            eventually(lambda: "microphone_missing" not in controller.faults)
            assert hear("서울") == "서울"
