"""The neural scorer: a Whisper encoder with a linear head on the tied states.

    log mel -> convolution -> convolution, stride 2 -> + position -> blocks of attention and MLP -> head

It takes one step for every two frames, and both get that step's scores. The gains and shifts of its layer norms are
folded into the layers after them. Scores are log likelihoods, but for a constant in each frame that search ignores.
"""

import functools
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.activity import speech_level
from stationvoice.acoustic.dense import Dense
from stationvoice.acoustic.spectrum import Filterbank, filterbank
from stationvoice.arrays import MAX_MAGNITUDE, require
from stationvoice.jit import kernel

RATE, BANDS = 16000, 80
STRIDE = 2
TAPS = 3
WINDOW = 300  # frames: no training piece is much longer, so longer utterances are scored a window at a time
_OVERLAP = 40  # frames on either side of a window that are context only
_FLOOR = 1e-5  # of the speech level
_SPEECH_LOG_POWER = -3.25  # puts the level of speech where a typical recording has it


class Block(Struct, frozen=True, forbid_unknown_fields=True):
    attend: Dense  # queries, keys and values, side by side
    merge: Dense
    expand: Dense
    contract: Dense


class NeuralScorer(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="neural"):
    first: Dense
    second: Dense
    heads: Annotated[int, Meta(ge=1, le=64)]
    blocks: Annotated[tuple[Block, ...], Meta(max_length=32)]
    head: Dense

    relative: ClassVar[bool] = True

    def __post_init__(self) -> None:
        width = self.first.shape[0]
        require(width % self.heads == 0 and width % 2 == 0 and width > 2, "the width does not fit the heads")
        shapes = [
            (self.first, width, TAPS * BANDS),
            (self.second, width, TAPS * width),
            (self.head, self.states, width),
        ]
        for block in self.blocks:
            inner = block.expand.shape[0]
            shapes += [(block.attend, 3 * width, width), (block.merge, width, width)]
            shapes += [(block.expand, inner, width), (block.contract, width, inner)]
        for layer, outputs, inputs in shapes:
            require(layer.shape == (outputs, inputs), "the layers do not fit each other")

    @property
    def bank(self) -> Filterbank:
        return whisper_bank()

    @property
    def states(self) -> int:
        return self.head.shape[0]

    def score(self, energies: np.ndarray) -> np.ndarray:
        """[frames, bands] -> float32 [frames, states], for one frame or more."""
        spectrum = log_mel(energies)
        if len(spectrum) <= WINDOW:
            return self._score_window(spectrum)
        parts, advance = [], WINDOW - 2 * _OVERLAP
        for first in range(0, len(spectrum), advance):
            lead = min(first, _OVERLAP)
            parts.append(self._score_window(spectrum[first - lead : first + advance + _OVERLAP])[lead : lead + advance])
        return np.concatenate(parts)

    def describe(self) -> str:
        layers = [self.first, self.second, self.head]
        layers += [
            layer for block in self.blocks for layer in (block.attend, block.merge, block.expand, block.contract)
        ]
        weights, bits = sum(layer.weights.size for layer in layers), 8 * self.head.weights.itemsize
        return f"a network of {len(self.blocks)} blocks and {weights:,} weights, {bits}-bit"

    def _score_window(self, spectrum: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # weights that make no sense may overflow
            hidden = _gelu(self.second(_windows(_gelu(self.first(_windows(spectrum, 1))), STRIDE)))
            hidden += positions(hidden.shape[1])[: len(hidden)]
            for block in self.blocks:
                hidden += block.merge(_attention(block.attend(_standardise(hidden)), self.heads))
                hidden += block.contract(_gelu(block.expand(_standardise(hidden))))
            scores = np.fmin(np.fmax(self.head(_standardise(hidden)), -MAX_MAGNITUDE), MAX_MAGNITUDE)
        return scores.repeat(STRIDE, axis=0)[: len(spectrum)]


def whisper_bank() -> Filterbank:
    return filterbank(RATE, BANDS, whisper=True)


def log_mel(energies: np.ndarray) -> np.ndarray:
    """Whisper's input, but at one level of speech whatever the gain."""
    response = whisper_bank().white_response
    floored = energies / np.float32(speech_level(energies)[0]) + np.float32(_FLOOR) * np.sqrt(
        response / response.mean()
    )
    return (np.log10(floored * (response.mean() / response)) + np.float32(_SPEECH_LOG_POWER + 4)) / 4


@functools.cache
def positions(width: int, steps: int = WINDOW // STRIDE) -> np.ndarray:
    """Whisper's sinusoids."""
    angles = np.outer(np.arange(steps), 1e-4 ** np.linspace(0, 1, width // 2))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


@kernel
def _windows(rows: np.ndarray, stride: int) -> np.ndarray:
    """Every `stride`-th row between its two neighbours, with zeros past the ends: a convolution's input."""
    count, width = rows.shape
    result = np.zeros(((count + stride - 1) // stride, TAPS * width), np.float32)
    for t in range(len(result)):
        for tap in range(TAPS):
            if 0 <= t * stride + tap - 1 < count:
                source, target = rows[t * stride + tap - 1], result[t, tap * width :]
                for i in range(width):
                    target[i] = source[i]
    return result


@kernel
def _standardise(rows: np.ndarray) -> np.ndarray:
    result, width = np.empty_like(rows), rows.shape[1]
    for t in range(len(rows)):
        total, squares = np.float32(0), np.float32(0)
        for i in range(width):
            total += rows[t, i]
        mean = total / np.float32(width)
        for i in range(width):
            squares += (rows[t, i] - mean) * (rows[t, i] - mean)
        gain = np.float32(1) / np.sqrt(squares / np.float32(width) + np.float32(1e-5))
        for i in range(width):
            result[t, i] = (rows[t, i] - mean) * gain
    return result


# 1 - erf(z) = 1 / polynomial(z) ** 16, to within 3e-7 (Abramowitz and Stegun, 7.1.28). It vectorises; erf does not.
_ERF = tuple(map(np.float32, (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784)))


@kernel
def _gelu(rows: np.ndarray) -> np.ndarray:
    """In place."""
    values = rows.reshape(rows.size)
    for i in range(len(values)):
        x = values[i]
        z = min(abs(x) * np.float32(0.5**0.5), np.float32(6))
        p = np.float32(1) + z * (_ERF[5] + z * (_ERF[4] + z * (_ERF[3] + z * (_ERF[2] + z * (_ERF[1] + z * _ERF[0])))))
        for _ in range(4):
            p *= p
        values[i] = max(x, np.float32(0)) - np.float32(0.5) * abs(x) / p
    return rows


@kernel
def _attention(packed: np.ndarray, heads: int) -> np.ndarray:
    """[steps, 3 * width] -> [steps, width]. It is a fiftieth of the arithmetic, and stays in floats."""
    steps, width = len(packed), packed.shape[1] // 3
    size = width // heads
    result, weights = np.zeros((steps, width), np.float32), np.empty(steps, np.float32)
    scale = np.float32(size**-0.5)
    for first in range(0, width, size):
        for t in range(steps):
            query, mixed, best = packed[t, first:], result[t, first:], np.float32(-np.inf)
            for u in range(steps):
                key, match = packed[u, width + first :], np.float32(0)
                for i in range(size):
                    match += query[i] * key[i]
                weights[u] = match * scale
                best = max(best, weights[u])
            total = np.float32(0)
            for u in range(steps):
                weights[u] = np.exp(max(weights[u] - best, np.float32(-30)))
                total += weights[u]
            for u in range(steps):
                value, weight = packed[u, 2 * width + first :], weights[u] / total
                for i in range(size):
                    mixed[i] += weight * value[i]
    return result
