"""Loading the kernels of the live path before the first passenger."""

import numpy as np

from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import RATE, ManualSource
from stationvoice.endpoint.detector import Detector


def warm_up_listening() -> None:
    """Run half a second of pulsing noise through every stage of capture, and through the detector."""
    noise = np.random.default_rng(0).standard_normal(RATE // 2, np.float32)
    noise[np.arange(len(noise)) % 1600 < 800] *= 0.01  # the echo canceller takes a steady sound for silence
    capture = Capture(ManualSource(), channel=0, echo_channel=1)
    capture.source.feed.put(0.1 * np.stack([noise, noise], axis=1), RATE)
    capture.pump()
    Detector().push(capture.noise_tracker.energies)
