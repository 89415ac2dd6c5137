"""The near-speech detector: a voice activity detector that tells a talker at the machine from far speech and noise.

It is a causal temporal convolutional network on log-mel energies, and takes one step every 20 ms. Distance shows best
in the reverberation that follows a sound, so each step is classified three times, at growing delays. It knows nothing
of the scorer or the vocabulary, so it serves every bundle.

    features -> blocks that all subbands share -> merge -> blocks over the full band -> head
"""

import functools
import importlib.resources
from pathlib import Path

import numpy as np
from msgspec import Struct

from stationvoice.audio.steps import BANK, FRAMES_PER_STEP
from stationvoice.bundle.container import Format
from stationvoice.kernels import simd
from stationvoice.kernels.arrays import check_floats, check_integers
from stationvoice.kernels.jit import kernel

NOISE, NEAR, FAR = range(3)
CLASSES = 3
DELAYS = (2, 11, 28)  # steps
SUBBANDS = 12
FEATURES = 2 * FRAMES_PER_STEP * BANK.bands // SUBBANDS  # of each subband
SUBBAND_WIDTH, SUBBAND_DILATIONS = 32, (1, 2, 4, 8)
FULL_WIDTH, FULL_DILATIONS = 64, (1, 3, 8, 16, 32)
TAPS = 3

_FLOOR_RISE = 10 ** (5 / 10 / 100)  # for each frame: 5 dB a second
_PEAK_FALL = 10 ** (-6 / 10 / 100)
_FLOOR_SMOOTHING = 0.12
_RANGE = 1e-5  # nothing under this share of the recent peak is heard, so digital silence is like any other


class Layer(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    """A linear layer, or a stack of them: y = x @ (codes * steps) + biases."""

    codes: np.ndarray  # int8 [..., inputs, outputs]
    steps: np.ndarray  # [..., 1, outputs]
    biases: np.ndarray  # [..., outputs]

    def check(self, *shape: int) -> None:
        """Raise `ValueError` unless the codes have this shape, and the rest fits them."""
        check_integers("codes", self.codes, range(-128, 128), *shape)
        check_floats("steps", self.steps, *shape[:-2], 1, shape[-1])
        check_floats("biases", self.biases, *shape[:-2], shape[-1])

    @functools.cached_property
    def floats(self) -> tuple[np.ndarray, np.ndarray]:
        """float32 weights and biases, with the outputs filled up to whole SIMD vectors."""
        weights, spare = self.codes * self.steps, -self.biases.shape[-1] % simd.WIDTH
        weights, biases = (np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, spare)]) for x in (weights, self.biases))
        return weights.astype(np.float32), biases.astype(np.float32)


class DetectorModel(Struct, frozen=True, forbid_unknown_fields=True):
    """The detector's weights."""

    first: Layer
    subband_blocks: Layer
    merge: Layer
    full_blocks: Layer
    head: Layer

    def __post_init__(self) -> None:
        self.first.check(FEATURES, SUBBAND_WIDTH)
        self.subband_blocks.check(len(SUBBAND_DILATIONS), TAPS * SUBBAND_WIDTH, SUBBAND_WIDTH)
        self.merge.check(SUBBANDS * SUBBAND_WIDTH, FULL_WIDTH)
        self.full_blocks.check(len(FULL_DILATIONS), TAPS * FULL_WIDTH, FULL_WIDTH)
        self.head.check(FULL_WIDTH, len(DELAYS) * CLASSES)


DETECTOR = Format("detector", version=1, content=DetectorModel, max_bytes=4 << 20)


@functools.cache
def shipped_detector() -> DetectorModel:
    """The model that comes with the package."""
    return DETECTOR.read(Path(str(importlib.resources.files("stationvoice.models") / "detector.svd")))


class FeatureStream:
    """Log energies against each band's noise floor, and against the recent peak. Neither depends on the gain."""

    def __init__(self) -> None:
        self._followers = np.zeros((3, BANK.bands))

    def push(self, energies: np.ndarray) -> np.ndarray:
        """Mel energies [2 * steps, bands] -> float32 [steps, SUBBANDS, FEATURES]."""
        features = np.float32(0.25) * np.log(_ratios(energies, self._followers))
        by_subband = features.reshape(-1, 2 * FRAMES_PER_STEP, SUBBANDS, BANK.bands // SUBBANDS).transpose(0, 2, 1, 3)
        return by_subband.reshape(-1, SUBBANDS, FEATURES)


class Detector:
    """The detector on one stream of audio."""

    def __init__(self, model: DetectorModel | None = None) -> None:
        self._model, self._features, self._step = model or shipped_detector(), FeatureStream(), 0
        self._subband_state = _block_state(SUBBAND_DILATIONS, SUBBANDS, SUBBAND_WIDTH)
        self._full_state = _block_state(FULL_DILATIONS, 1, FULL_WIDTH)

    def push(self, energies: np.ndarray) -> np.ndarray:
        """Mel energies [2 * steps, bands] -> logits [steps, delays, classes].

        Row `i` of a step is about the step `DELAYS[i]` before it.
        """
        model = self._model
        hidden = _linear(self._features.push(energies).reshape(-1, FEATURES), *model.first.floats)
        _residual_blocks(hidden, *model.subband_blocks.floats, *self._subband_state, self._step)
        hidden = _linear(hidden.reshape(-1, SUBBANDS * SUBBAND_WIDTH), *model.merge.floats)
        _residual_blocks(hidden, *model.full_blocks.floats, *self._full_state, self._step)
        self._step += len(hidden)
        return _linear(hidden, *model.head.floats)[:, : len(DELAYS) * CLASSES].reshape(-1, len(DELAYS), CLASSES)


def near_odds(logits: np.ndarray, noise_penalty: np.ndarray | float = 0.0) -> np.ndarray:
    """[..., classes] -> the log odds of near speech, with noise made less likely by `noise_penalty`."""
    return logits[..., NEAR] - np.logaddexp(logits[..., NOISE] - noise_penalty, logits[..., FAR])


def _block_state(dilations: tuple[int, ...], streams: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The dilations, and an empty ring buffer of each block's inputs [blocks, steps, streams, width]."""
    return np.array(dilations), np.zeros((len(dilations), (TAPS - 1) * max(dilations) + 1, streams, width), np.float32)


@kernel
def _ratios(energies: np.ndarray, followers: np.ndarray) -> np.ndarray:
    """[frames, 2, bands]. `followers` carries the smoothed energies, their floors and the peak from call to call."""
    smoothed, floors, peak = followers[0], followers[1], followers[2]
    frames, bands = energies.shape
    ratios = np.empty((frames, 2, bands), np.float32)
    for t in range(frames):
        fresh, total = peak[0] == 0, 1e-20
        for band in range(bands):
            total += energies[t, band]
        peak[0] = max(peak[0] * _PEAK_FALL, total / bands)
        least = _RANGE * peak[0]
        for band in range(bands):
            energy = energies[t, band] + least
            smoothed[band] += (1.0 if fresh else _FLOOR_SMOOTHING) * (energy - smoothed[band])
            floors[band] = energy if fresh else max(least, min(floors[band] * _FLOOR_RISE, smoothed[band]))
            ratios[t, 0, band], ratios[t, 1, band] = energy / floors[band] + 0.1, 100 * energy / peak[0]
    return ratios


@kernel
def _linear(rows: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """rows @ weights + biases, two rows at a time."""
    inputs, outputs = weights.shape
    result = np.empty((len(rows), outputs), np.float32)
    for a in range(0, len(rows), 2):
        b = min(a + 1, len(rows) - 1)
        for first in range(0, outputs, simd.WIDTH):
            sum_a = sum_b = simd.load(biases, first)
            for i in range(inputs):
                row = simd.load(weights, i * outputs + first)
                sum_a = simd.multiply_add(row, simd.repeat(rows[a, i]), sum_a)
                sum_b = simd.multiply_add(row, simd.repeat(rows[b, i]), sum_b)
            simd.store(result, a * outputs + first, sum_a)
            simd.store(result, b * outputs + first, sum_b)
    return result


@kernel
def _residual_blocks(
    hidden: np.ndarray, weights: np.ndarray, biases: np.ndarray, dilations: np.ndarray, memory: np.ndarray, step: int
) -> None:
    """Add each block's dilated convolution and ReLU to [steps * streams, width], in place. `step` is the first's."""
    blocks, length, streams, width = memory.shape
    taps = np.empty((len(hidden), TAPS * width), np.float32)
    for block in range(blocks):
        for row in range(len(hidden)):
            now, stream = step + row // streams, row % streams
            latest = memory[block, now % length, stream]
            for j in range(width):
                latest[j] = hidden[row, j]
            for tap in range(TAPS):
                past, target = memory[block, (now - tap * dilations[block]) % length, stream], taps[row, tap * width :]
                for j in range(width):
                    target[j] = past[j]
        sums = _linear(taps, weights[block], biases[block])
        for row in range(len(hidden)):
            for j in range(width):
                hidden[row, j] += max(sums[row, j], np.float32(0))
