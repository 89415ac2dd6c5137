"""Changing the timing, pitch and loudness of speech by TD-PSOLA (Moulines and Charpentier, 1990)."""

from typing import NamedTuple

import numpy as np

from stationvoice.kernels.jit import kernel
from stationvoice_tools.corpus.pitch_marks import Marks


class FramePlan(NamedTuple):
    """The source, pace, pitch and gain of each frame of the new speech."""

    sources: np.ndarray  # the sample of the recording at which it starts
    paces: np.ndarray  # samples of the recording for each new one
    pitches: np.ndarray  # as a multiple of the recording's pitch
    gains: np.ndarray  # of the amplitude


def resynthesise(
    samples: np.ndarray, marks: Marks, plan: FramePlan, hop: int, random: np.random.Generator
) -> np.ndarray:
    """Return float32 [frames * hop] samples. At a pace and pitch of 1, the speech is unchanged."""
    return _overlap_add(samples, *marks, np.array(plan, np.float64), hop, random.uniform(-1, 1, 101))


@kernel
def _overlap_add(
    samples: np.ndarray, places: np.ndarray, voiced: np.ndarray, plan: np.ndarray, hop: int, jitter: np.ndarray
) -> np.ndarray:
    sources, paces, pitches, gains = plan[0], plan[1], plan[2], plan[3]
    output = np.zeros(len(sources) * hop, np.float32)
    at, grains, previous_step = 0, 0, hop
    while at < len(output):
        frame = at // hop
        source = sources[frame] + (at - frame * hop) * paces[frame]
        mark = min(max(int(np.searchsorted(places, source)), 1), len(places) - 2)
        if mark > 1 and source - places[mark - 1] < places[mark] - source:
            mark -= 1
        centre, before, after = places[mark], places[mark] - places[mark - 1], places[mark + 1] - places[mark]
        step = after
        if voiced[mark]:
            step = max(1, round(after / pitches[frame]))
        elif paces[frame] < 1:  # noise that is repeated evenly would hum
            centre += round(jitter[grains % len(jitter)] * min(before, after))
        before, after = min(before, previous_step), min(after, step)
        rising, falling, gain = np.float32(1 / before), np.float32(1 / after), np.float32(gains[frame])
        for i in range(max(-before, -at, -centre), min(after, len(output) - at, len(samples) - centre)):
            x = np.float32(i) * (falling if i > 0 else -rising)
            output[at + i] += samples[centre + i] * gain * (np.float32(1) - x * x * (np.float32(3) - np.float32(2) * x))
        at, grains, previous_step = at + step, grains + 1, step
    return output
