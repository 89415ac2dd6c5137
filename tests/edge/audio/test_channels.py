"""A file's channels are chosen between, and never mixed."""

import numpy as np
import pytest
import soundfile

from benchmarks.harness.rig import RATE, hiss
from stationvoice import AudioError


@pytest.mark.parametrize("layout", ["antiphase", "left silent", "left hiss", "right loud noise", "right another name"])
def test_the_result_is_that_of_the_speech_alone(small, say, layout):
    speech = say("부산")
    seconds = len(speech) / RATE
    channels = {
        "antiphase": (speech, -speech),
        "left silent": (0 * speech, speech),
        "left hiss": (hiss(seconds, 0.05), speech),
        "right loud noise": (speech, hiss(seconds, 0.1)),
        "right another name": (speech, np.resize(say("대전"), len(speech))),
    }[layout]
    samples, stream = np.stack(channels, axis=1), small.stream(RATE)
    for block in np.array_split(samples, 17):
        stream.push(block)
    assert small.recognize(samples, RATE) == stream.finish() == small.recognize(speech, RATE)


def test_a_stream_keeps_its_number_of_channels(small):
    stream = small.stream(RATE)
    stream.push(np.zeros((10, 2)))
    with pytest.raises(AudioError, match="channels"):
        stream.push(np.zeros(10))


def test_the_command_takes_a_channel(run, small_bundle, say, tmp_path):
    soundfile.write(
        tmp_path / "a.wav", np.stack([np.resize(say(name), RATE) for name in ("부산", "대전")], axis=1), RATE
    )
    command = "recognize", tmp_path / "a.wav", "--bundle", small_bundle, "--channel"
    assert "부산" in run(*command, 0).out and "대전" in run(*command, 1).out
    status, _, err = run(*command, 2)
    assert status == 1 and "no channel 2" in err
