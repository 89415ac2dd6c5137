import json
import os
import shutil
import subprocess
import threading
import time

import numpy as np
import pytest
import soundfile

from stationvoice.audio.endpoint import Endpointer
from tests.conftest import command_line, need, run_process
from tests.voices import RATE


def noise(seconds, level=0.003):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype(np.float32)


def segments(samples, block=320, lost_at=None):
    endpointer = Endpointer(RATE, max_seconds=15)
    starts = range(0, len(samples), block)
    return [found for i in starts for found in endpointer.push(samples[i : i + block, None], i == lost_at)]


@pytest.fixture
def two_names(say):
    quiet = np.zeros(RATE, np.float32)
    samples = np.concatenate([quiet, say("서울"), quiet, say("어 부산까지요"), quiet])
    return samples + noise(len(samples) / RATE)


@pytest.mark.parametrize("block", [37, 320, 100_000])
def test_each_utterance_is_cut_out_whole(small, two_names, block):
    heard = [small.recognize(found.samples, RATE).candidates[0].name for found in segments(two_names, block)]
    assert heard == ["서울", "부산"]


def test_only_the_utterance_that_lost_samples_is_damaged(two_names):
    assert [found.damaged for found in segments(two_names, lost_at=75 * 320)] == [True, False]


def test_clicks_start_nothing_and_louder_noise_ends_by_itself():
    clicks = noise(5)
    clicks[::RATE] = 1
    assert not segments(clicks)
    (found,) = segments(np.concatenate([noise(3), noise(60, level=0.1)]))
    assert len(found.samples) < 5 * RATE


def test_endless_speech_is_cut_and_rejected(small, say):
    found = segments(np.tile(say("서울 부산")[3000:-2000], 16))[0]
    assert small.recognize(found.samples, RATE).reason == "too_long"


@pytest.fixture
def audio_server(tmp_path):
    """PulseAudio, whose default input hears what is played. Gives the environment that reaches it."""
    need(shutil.which("pulseaudio"), "pulseaudio, libasound2-plugins and libportaudio2")
    (tmp_path / ".asoundrc").write_text("pcm.!default pulse\nctl.!default pulse\n")
    socket = tmp_path / "socket"
    cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))  # noqa: PTH111
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "XDG_CACHE_HOME": cache}
    modules = [
        "module-null-sink rate=48000 norewinds=1",
        f"module-native-protocol-unix auth-anonymous=1 socket={socket}",
    ]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        while not socket.exists():
            assert server.poll() is None
            time.sleep(0.02)
        yield {**environment, "PULSE_SERVER": f"unix:{socket}"}, server
        server.kill()


def test_listen_hears_a_real_input_and_reports_its_loss(audio_server, small_bundle, two_names, tmp_path):
    environment, server = audio_server
    soundfile.write(tmp_path / "a.wav", two_names, RATE)
    command = command_line("listen", "--bundle", small_bundle, "--json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=environment, **pipes) as listener:
        (watchdog := threading.Timer(120, listener.kill)).start()
        assert any("listening" in line for line in listener.stderr)
        subprocess.run(["paplay", tmp_path / "a.wav"], env=environment, check=True)
        time.sleep(0.5)
        server.kill()
        out, err = listener.communicate()
        watchdog.cancel()
    results = [json.loads(line) for line in out.splitlines()]
    assert [r["candidates"][0]["name"] for r in results if r["status"] == "accepted"] == ["서울", "부산"]
    assert listener.returncode == 1
    assert "stopped sending audio" in err and "Traceback" not in err


def test_an_unknown_microphone_lists_the_real_ones(audio_server, small_bundle):
    done = run_process("listen", "--bundle", small_bundle, "--device", "nonesuch", env=audio_server[0])
    assert done.returncode == 1
    assert "nonesuch" in done.stderr and "'pulse'" in done.stderr
