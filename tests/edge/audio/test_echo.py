import itertools

import numpy as np
import pytest
import scipy.signal

from stationvoice.audio import echo as module
from stationvoice.audio.echo import LATENCY, EchoCanceller
from stationvoice.audio.sources import RATE


def hiss(seconds, level, seed=0):
    return level * np.random.default_rng(seed).standard_normal(round(seconds * RATE), np.float32)


def talk(seconds, seed=1):
    """Syllables of noise, each with a resonance of its own."""
    random, syllables = np.random.default_rng(seed), []
    for _ in range(round(5 * seconds)):
        poles = [1, -1.6 * np.cos(random.uniform(0.1, 1.5)), 0.64]
        sound = scipy.signal.lfilter([1], poles, random.standard_normal(RATE // 5))
        syllables.append(0.1 * sound / sound.std() * np.hanning(len(sound)))
    return np.concatenate(syllables).astype(np.float32)


def in_room(samples, delay=300, seed=2, seconds=0.3):
    """The direct sound is 8 dB over the reverberation."""
    room = hiss(seconds, 1, seed) * np.geomspace(1, 1e-3, round(seconds * RATE))
    room *= 0.4 / np.linalg.norm(room)
    room[0] = 1
    return scipy.signal.fftconvolve(np.pad(samples, RATE), room)[RATE - delay :][: len(samples)].astype(np.float32)


def cancel(microphone, reference):
    """The cleaned signal, aligned with the inputs."""
    return EchoCanceller().process(microphone, reference)[0][LATENCY:]


def decibels(signal, over, start, end):
    span = slice(round(start * RATE), round(end * RATE) - LATENCY)
    return 10 * np.log10(np.square(signal[span], dtype=float).sum() / np.square(over[span], dtype=float).sum())


@pytest.mark.parametrize(
    ("delay", "microphone_gain", "reference_gain"),
    [(0, 1, 1), (-80, 1, 1), (1600, 1, 1), (300, 1e-3, 3e4), (300, 3e4, 1), (300, 1, 1e-4)],
)
def test_a_passenger_is_kept_under_a_louder_prompt(delay, microphone_gain, reference_gain):
    prompt, passenger = talk(7), np.pad(0.3 * talk(1, seed=3), (6 * RATE, 0))
    microphone = in_room(prompt, delay) + passenger + hiss(7, 1e-3)
    cleaned = cancel(microphone_gain * microphone, reference_gain * prompt) / microphone_gain
    assert decibels(cleaned - passenger[:-LATENCY], passenger, 6, 7) < -15


@pytest.mark.parametrize("delay", [0, 1600])
def test_the_first_prompt_is_suppressed_before_the_filter_has_converged(delay):
    prompt, noise = np.pad(talk(1), (RATE // 2, 0)), hiss(1.5, 3e-3)
    assert abs(decibels(cancel(in_room(prompt, delay) + noise, prompt), noise, 0.5, 1.5)) < 3


def test_a_loudspeaker_that_clips_softly_is_modelled():
    prompt = talk(8)
    played = np.tanh(2.5 * prompt) / 2.5
    distortion = played - prompt * (played @ prompt) / (prompt @ prompt)
    cleaned = cancel(in_room(played, seconds=0.1) + hiss(8, 1e-4), prompt)
    assert decibels(cleaned, in_room(distortion, seconds=0.1), 7, 8) < -6


@pytest.mark.parametrize(("delay", "seed", "gain"), [(1200, 5, 1), (300, 5, 1), (300, 2, 10), (300, 2, 0.1)])
def test_it_recovers_when_the_path_changes(delay, seed, gain):
    prompt = talk(10)
    microphone = np.concatenate([in_room(prompt)[: 5 * RATE], gain * in_room(prompt, delay, seed)[5 * RATE :]])
    assert decibels(cancel(microphone + hiss(10, 1e-4), prompt), microphone, 9, 10) < -22


@pytest.mark.parametrize("muted", ["microphone", "loudspeaker"])
def test_it_learns_after_a_muted_start(muted):
    prompt = talk(9)
    microphone = in_room(prompt) + hiss(9, 1e-4)
    microphone[: 4 * RATE] = hiss(4, 1e-4 if muted == "loudspeaker" else 0)
    cleaned = cancel(microphone, prompt)
    assert np.abs(cleaned[: 3 * RATE]).max() <= 2 * np.abs(microphone[: 3 * RATE]).max()
    assert decibels(cleaned, microphone, 8, 9) < -20


def test_hiss_that_starts_on_the_reference_does_not_spoil_the_first_prompt():
    prompt = np.pad(talk(5), (3 * RATE, 0))
    microphone = in_room(prompt) + hiss(8, 1e-3)
    cleaned = cancel(microphone, prompt + np.pad(hiss(7.5, 1e-5, seed=4), (RATE // 2, 0)))
    assert decibels(cleaned, microphone, 3, 4) < -15 and decibels(cleaned, microphone, 7, 8) < -25


def test_what_was_learnt_outlasts_a_pause():
    prompt = np.concatenate([talk(5), np.zeros(3 * RATE, np.float32), talk(1, seed=6)])
    passenger = np.pad(0.3 * talk(1, seed=3), (8 * RATE, 0))
    cleaned = cancel(in_room(prompt) + passenger + hiss(9, 1e-5), prompt)
    assert decibels(cleaned - passenger[:-LATENCY], passenger, 8, 9) < -15


@pytest.mark.parametrize("level", [0, 1e-5, 0.1])
def test_without_a_prompt_the_microphone_passes_unchanged_and_no_filter_runs(level, monkeypatch):
    canceller, prompt, microphone = EchoCanceller(), np.pad(talk(1), (0, 2 * RATE)), talk(2, seed=3)
    canceller.process(in_room(prompt), prompt + hiss(3, level))
    monkeypatch.delattr(module, "_predict")
    cleaned, echo = canceller.process(microphone, hiss(2, level, seed=4))
    assert np.array_equal(cleaned[LATENCY:], microphone[:-LATENCY]) and not echo.any()


def test_the_outputs_add_up_to_the_microphone_whatever_the_block_sizes():
    prompt = np.pad(talk(1), (RATE // 2, 2 * RATE))
    microphone, canceller = in_room(prompt) + hiss(3.5, 1e-3), EchoCanceller()
    cleaned, echo = whole = EchoCanceller().process(microphone, prompt)
    edges = [0, 0, 1, 2, *np.sort(np.random.default_rng(0).integers(2, len(prompt), 200)), len(prompt)]
    parts = [canceller.process(microphone[a:b], prompt[a:b]) for a, b in itertools.pairwise(edges)]
    assert np.array_equal(np.concatenate(parts, axis=1), whole)
    assert cleaned.dtype == echo.dtype == np.float32 and LATENCY <= 0.032 * RATE
    np.testing.assert_allclose((cleaned + echo)[LATENCY:], microphone[:-LATENCY], atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e30, 1e3])
@pytest.mark.parametrize("channel", [0, 1])
def test_it_survives_bad_samples(fault, channel):
    prompt = talk(7)
    microphone = in_room(prompt) + hiss(7, 1e-4)
    inputs = np.array([microphone, prompt])
    inputs[channel, RATE : RATE + 50] = fault
    cleaned = cancel(*inputs)
    assert np.isfinite(cleaned).all() and decibels(cleaned, microphone, 6, 7) < -20


def test_inputs_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="mono"):
        EchoCanceller().process(hiss(1, 1), hiss(2, 1))
