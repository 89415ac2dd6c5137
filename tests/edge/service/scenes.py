"""Scripted audio of several channels, timed from the start of a listen."""

import numpy as np

from benchmarks.harness.rig import RATE, hiss
from stationvoice.audio.sources import ManualSource


class MultichannelSource(ManualSource):
    """Delivers `scene` at each listen, all at once, and notes the listen's guard time in `guards`."""

    def __init__(self, channels):
        super().__init__()
        self._channels = channels
        self.scene, self.guards = None, []
        self.play(self.compose(1, {}))

    def compose(self, seconds, tracks):
        """Faint noise [samples, channels], to which `tracks` adds each channel's pairs of a start time and a clip."""
        scene = np.stack([hiss(seconds, seed=seed) for seed in range(self._channels)], axis=1)
        for channel, clips in tracks.items():
            for start, clip in clips:
                scene[round(start * RATE) :, channel][: len(clip)] += clip
        return scene

    def play(self, scene):
        self.feed.put(scene, RATE)

    def cue(self, guard):
        self.guards.append(guard)
        if self.scene is not None:
            self.play(self.scene)
