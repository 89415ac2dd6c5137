"""Choosing one channel of several. They are never mixed: a pair in opposite phase would cancel, and a microphone
array's processed channel would be spoilt by its raw ones."""

import numpy as np
from numpy.typing import ArrayLike

FILE_RANGE_DB = 12.0
LIVE_RANGE_DB = 26.0  # wider, since a device's other channel may carry the kiosk's own prompts


def channels_with_signal(swings: ArrayLike, range_db: float) -> list[int]:
    """The channels whose peak-to-peak swing is within `range_db` of the largest, in order. Never empty."""
    sizes = np.nan_to_num(swings, nan=np.inf)
    return np.flatnonzero(sizes >= sizes.max() * 10 ** (-range_db / 20)).tolist()


def main_channel(channels: np.ndarray) -> np.ndarray:
    """[samples, channels] -> [samples], of the first channel that carries the sound."""
    several = len(channels) and channels.shape[1] > 1
    return channels[:, channels_with_signal(np.ptp(channels, axis=0), FILE_RANGE_DB)[0] if several else 0].copy()


def missing_channel(present: int, needed: int) -> str:
    """Why audio of so many channels will not do."""
    return f"it has no channel {needed - 1}, only {present}, numbered from 0"
