import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from stationvoice import AudioError, Recognizer, StationVoiceError
from stationvoice.bundle.format import SHIPPED
from tests.conftest import ROOT, SAMPLE, run_process
from tests.voices import RATE


@pytest.fixture(scope="module", params=SHIPPED)
def shipped(request):
    return Recognizer.load(request.param)


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("부산", "부산"),
        ("부산역", "부산"),
        ("부산이요", "부산"),
        ("어 부산까지요", "부산"),
        ("평택 까지", "평택"),
        ("광주", "광주"),
        ("광주송정", "광주송정"),
        ("아니요", "아니요"),
    ],
)
def test_a_name_bare_or_wrapped(small, say, said, name):
    result = small.recognize(say(said), RATE)
    assert (result.status, result.candidates[0].name) == ("accepted", name)
    assert result.candidates[0].kind == ("command" if name == "아니요" else "station")


@pytest.mark.parametrize("said", ["조치원", "마석 구미 부산 안동 조치원"])
def test_other_speech_is_not_accepted(small, say, said):
    result = small.recognize(say(said), RATE)
    assert (result.status, result.reason) == ("rejected", "not_a_station")
    assert result.candidates


@settings(max_examples=25)
@given(st.sampled_from([8000, 16000, 44100, 48000]), st.lists(st.integers(0, 5000), min_size=1, max_size=6))
def test_blocks_of_any_size_give_the_same_result(shipped, rate, sizes):
    samples = soxr.resample(*soundfile.read(SAMPLE, dtype="float32"), rate)
    stream, cuts = shipped.stream(rate), np.cumsum(np.resize(sizes, 400))
    for block in np.split(samples, cuts):
        stream.push(block)
    assert stream.finish() == shipped.recognize(samples, rate)


def test_gain_waiting_and_other_passengers_change_nothing(shipped, say):
    samples, rate = soundfile.read(SAMPLE, dtype="float32")
    samples = np.pad(samples, rate)
    first = shipped.recognize(samples, rate)
    assert first.candidates[0].name == "오이도"
    shipped.recognize(5 * say("대전"), RATE)
    assert shipped.recognize(np.pad(samples, 5 * rate), rate) == first
    quiet = shipped.recognize(samples / 64, rate)
    assert (quiet.status, quiet.candidates[0].name) == (first.status, "오이도")
    assert quiet.confidence == pytest.approx(first.confidence, abs=0.005)  # an activation may round the other way


def test_threads_may_share_a_recognizer(small, say):
    clips = [say(name) for name in ("부산", "서울", "대전", "목포")] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(small.recognize, clips, [RATE] * 32)) == [small.recognize(clip, RATE) for clip in clips]


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.zeros(0), "no_speech"),
        (np.zeros(RATE), "no_speech"),
        (np.full(RATE, 0.3), "no_speech"),
        (np.linspace(-0.1, 0.1, 30), "no_speech"),
        (np.random.default_rng(0).normal(0, 0.05, RATE), "no_speech"),
        (np.append(np.zeros(RATE), np.nan), "bad_audio"),
        (np.append(np.zeros(RATE), np.inf), "bad_audio"),
        (np.full(RATE, 1e300), "bad_audio"),
        (np.broadcast_to(np.float32(0.1), 3600 * RATE), "too_long"),
    ],
)
def test_what_is_not_speech_gets_a_reason(shipped, samples, reason):
    result = shipped.recognize(samples, RATE)
    assert (result.status, result.reason, result.candidates) == ("rejected", reason, ())


def test_clipping_is_noticed_at_any_level(small, say):
    for level in (1.0, 0.25):
        assert small.recognize(level * np.clip(40 * say("부산"), -1, 1), RATE).reason == "clipped"
    assert small.recognize(np.clip(5 * say("부산"), -1, 1), RATE).status == "accepted"


def test_one_string_is_not_taken_for_a_list_of_codes(small):
    with pytest.raises(StationVoiceError, match="not one string"):
        small.stream(RATE, "YES")


def test_a_finished_stream_takes_no_more(small, say):
    stream = small.stream(RATE)
    stream.push(say("부산"))
    assert stream.finish().candidates[0].name == "부산"
    with pytest.raises(StationVoiceError, match="finished"):
        stream.push(np.zeros(1))


def test_integer_samples(small, say):
    for samples in (say("부산") * 2**15).astype(np.int16), (say("부산") * 256 + 128).astype(np.uint8):
        assert small.recognize(samples, RATE).candidates[0].name == "부산"


@pytest.mark.parametrize(
    ("samples", "rate"), [(np.zeros((2, RATE)), RATE), (b"RIFF", RATE), (np.zeros(9), 16), (np.zeros(9), "16k")]
)
def test_wrong_arguments(small, samples, rate):
    with pytest.raises(AudioError):
        small.recognize(samples, rate)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 44100, 2, "PCM_24"),
        ("a.wav", 96000, 6, "FLOAT"),
        ("a.wav", 16000, 1, "ULAW"),
        ("부산.flac", 22050, 1, None),
        ("a.ogg", 48000, 2, "OPUS"),
        ("a.mp3", 44100, 1, None),
        ("a.aiff", 32000, 1, None),
    ],
)
def test_file_formats(small, say, tmp_path, name, rate, channels, subtype):
    soundfile.write(tmp_path / name, np.tile(soxr.resample(say("부산"), RATE, rate)[:, None], channels), rate, subtype)
    assert small.recognize_file(tmp_path / name).candidates[0].name == "부산"


def test_odd_wav_files(run, shared):
    files = sorted((shared / "data/wav-formats").glob("*.wav"))
    reasons = [json.loads(line)["reason"] for line in run("recognize", "--json", *files).out.splitlines()]
    assert (reasons.count("bad_audio"), reasons.count("no_speech")) == (4, 14)


def test_one_bad_file_does_not_stop_the_others(run, small_bundle, corpus, tmp_path):
    (tmp_path / "empty.wav").touch()
    files = [tmp_path / "gone.wav", tmp_path, tmp_path / "empty.wav", small_bundle, corpus / "test-51-1.wav"]
    status, out, err = run("recognize", "--json", "--bundle", small_bundle, *files)
    *bad, good = lines = [json.loads(line) for line in out.splitlines()]
    assert [line["file"] for line in lines] == list(map(str, files))
    assert all(line["reason"] == "bad_audio" and line["error"] in err for line in bad)
    assert list(good) == ["file", "status", "reason", "confidence", "candidates"]
    assert good["candidates"][0] == {
        "kind": "station",
        "code": "0001",
        "name": "부산",
        "confidence": good["confidence"],
    }
    assert status == 1


def test_bench(run, small_bundle, corpus, tmp_path):
    report = json.loads(run("bench", "--seconds", 0.1, "--json").out)
    assert (report["bundle"], report["names"]) == ("standard", len(Recognizer.load().codes))
    assert all(report[kind]["cpu_ms_per_s"] > 0 for kind in ("name", "sentence", "waiting"))
    assert "p95_ms" in run("bench", corpus / "0-0.wav", "--seconds", 0.1, "--bundle", small_bundle).out
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    status, out, err = run("bench", tmp_path / "silent.wav")
    assert (status, out) == (1, "") and "silent.wav: there is nothing to time" in err


@pytest.mark.native
def test_an_upgrade_of_a_callee_in_another_file_is_compiled(tmp_path):
    package = shutil.copytree(ROOT / "edge/stationvoice", tmp_path / "stationvoice")
    script = (
        "import numpy; from stationvoice.acoustic import layers; print(layers.gelu(numpy.ones((1, 1), 'f4')).item())"
    )

    def gelu_of_one():
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
        return float(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment))

    assert gelu_of_one() == pytest.approx(0.8413, abs=1e-4)
    callee = package / "kernels/simd.py"
    callee.write_text(callee.read_text("utf-8").replace(".type, *arguments)", ".type, *arguments[::-1])"), "utf-8")
    assert gelu_of_one() != pytest.approx(0.8413, abs=1e-4)


@pytest.mark.native
def test_a_damaged_cache_costs_time_only(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    first = run_process("recognize", SAMPLE, "--bundle", "lite", env=environment)
    assert "compiling" in first.stderr
    assert run_process("recognize", SAMPLE, "--bundle", "lite", env=environment).stderr == ""
    for path in [*tmp_path.rglob("mfcc*.nbi"), *tmp_path.rglob("filterbank*.nbc")]:
        path.write_bytes(path.read_bytes()[:100])
    after = run_process("recognize", SAMPLE, "--bundle", "lite", env=environment)
    assert (after.stdout, after.stderr) == (first.stdout, first.stderr)


@pytest.mark.native
def test_the_readmes_sample_with_no_cache_folder_and_no_locale():
    done = run_process("recognize", SAMPLE, env={**os.environ, "XDG_CACHE_HOME": os.devnull, "LC_ALL": "C"})
    assert "accepted\t오이도 [M1762]" in done.stdout
