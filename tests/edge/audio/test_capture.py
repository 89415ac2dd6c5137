"""The feed, the choice of channel, and the meter."""

import numpy as np
import pytest

from benchmarks.harness.rig import RATE, hiss
from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import Feed, ManualSource


def captured(*channels, rate=RATE, **options):
    capture, parts = Capture(ManualSource(), **options), []
    capture.tap = lambda steps: parts.append(steps.samples.ravel())
    capture.source.feed.put(np.stack(channels, axis=1).astype(np.float32), rate)
    capture.pump()
    return capture, np.concatenate(parts)


def test_a_full_feed_drops_and_counts_and_marks():
    feed = Feed()
    for _ in range(1000):
        feed.put(np.zeros((640, 2), np.float32), RATE)
    assert [(len(block.channels), block.lost_before) for block in feed.drain()] == [(5 * RATE, False)]
    feed.put(np.zeros((640, 2), np.float32), RATE)
    assert (feed.drain()[0].lost_before, feed.overflows) == (True, 1)


@pytest.mark.parametrize(
    ("gains", "channel", "chosen"),
    [((1, -1), None, 0), ((1, 5), None, 0), ((0.001, 1), None, 1), ((0.01, 0.01, 1), None, 0), ((1, 1, 0.1), 2, 2)],
)
def test_one_channel_is_heard_and_none_is_mixed_in(gains, channel, chosen):
    channels = [gain * hiss(1, 0.05) for gain in gains]
    capture, heard = captured(*channels, channel=channel)
    assert np.array_equal(heard, channels[chosen]) and capture.levels()[0] == chosen


def test_the_echo_channel_is_never_chosen():
    assert captured(hiss(1, 0.2), hiss(1, 1e-4, seed=1), echo_channel=0)[0].levels()[0] == 1


def test_the_meter_shows_each_channel_at_the_devices_own_rate():
    sine = np.sin(np.arange(48000) * 0.1234)
    loud, clipped, faint = captured(0.1 * sine, (2 * sine).clip(-1, 1), np.round(sine) / 32768, rate=48000)[0].levels()[
        1
    ]
    assert (loud["level_db"], loud["peak_db"]) == pytest.approx((-23, -20), abs=0.1)
    assert (loud["clipped"], clipped["clipped"], faint["clipped"]) == pytest.approx((0, 2 / 3, 0), abs=0.01)


def test_samples_that_are_no_numbers_do_not_spoil_the_noise_estimate():
    samples = hiss(1)
    samples[::100], samples[1::100] = np.nan, np.inf
    assert np.isfinite(captured(samples)[0].noise_tracker.energies).all()
