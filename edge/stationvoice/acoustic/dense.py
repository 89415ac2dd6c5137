"""A linear layer with int8 weights, int8 activations and int32 sums."""

import numpy as np
from msgspec import Struct

from stationvoice.acoustic import dot
from stationvoice.acoustic.dot import INPUTS, OUTPUTS
from stationvoice.arrays import check_floats, check_shape, require
from stationvoice.jit import kernel

TOP_CODE = 127
MAX_WIDTH = 16_384  # 255 * 127 * MAX_WIDTH < 2**31, so a sum cannot overflow
_ROWS = 4  # worked on together, so that each tile of weights that is loaded serves four times


class Dense(Struct, frozen=True, forbid_unknown_fields=True):
    """y = steps * (weights @ ((x - centres) * gains)) + biases

    `centres` and `gains` bring every input to a like range, since each row of inputs is rounded with one step.
    A trained model holds float32 weights here, as a plain matrix, and nothing is rounded.
    """

    weights: np.ndarray  # int8, as `tiled` lays them out
    steps: np.ndarray  # [outputs]
    biases: np.ndarray
    centres: np.ndarray  # [inputs]
    gains: np.ndarray

    def __post_init__(self) -> None:
        outputs, inputs = self.shape
        require(0 < outputs <= MAX_WIDTH and 0 < inputs <= MAX_WIDTH, f"a layer must be 1 to {MAX_WIDTH} wide")
        require(inputs % INPUTS == 0, f"a layer's inputs must be a multiple of {INPUTS}")
        for name, size in (("steps", outputs), ("biases", outputs), ("centres", inputs), ("gains", inputs)):
            check_floats(name, getattr(self, name), size)
            require(getattr(self, name).dtype == np.float32, f"{name} must be float32")
        if self.weights.dtype == np.float32:
            check_floats("weights", self.weights, outputs, inputs)
        else:
            require(self.weights.dtype == np.int8, "weights must be int8 or float32")
            check_shape("weights", self.weights, -(-outputs // OUTPUTS), inputs // INPUTS, OUTPUTS, INPUTS)

    @property
    def shape(self) -> tuple[int, int]:
        return self.steps.size, self.centres.size

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """float32 [rows, inputs] -> [rows, outputs]."""
        require(rows.shape[1] == self.centres.size, "a layer's input has the wrong width")
        if self.weights.dtype == np.float32:
            return ((rows - self.centres) * self.gains) @ self.weights.T * self.steps + self.biases
        return _multiply(rows, self.weights, self.steps, self.biases, self.centres, self.gains)


def tiled(weights: np.ndarray) -> np.ndarray:
    """[outputs, inputs] -> [outputs / 16, inputs / 4, 16, 4], filled up with zeros."""
    padded = np.pad(weights, ((0, -len(weights) % OUTPUTS), (0, 0)))
    return padded.reshape(len(padded) // OUTPUTS, OUTPUTS, -1, INPUTS).transpose(0, 2, 1, 3).copy()


@kernel
def _round(rows: np.ndarray, centres: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's codes, the size of one code, and the codes' total. Rows of zeros fill the last group."""
    count, inputs = (len(rows) + _ROWS - 1) // _ROWS * _ROWS, rows.shape[1]
    codes, steps, totals = np.zeros((count, inputs), np.int8), np.zeros(count, np.float32), np.zeros(count, np.int32)
    scaled = np.empty(inputs, np.float32)
    bits = scaled.view(np.int32)  # magnitudes order as their bits do, and a maximum of integers vectorises
    for t in range(len(rows)):
        for i in range(inputs):
            scaled[i] = (rows[t, i] - centres[i]) * gains[i]
        largest, total = np.int32(0), np.int32(0)
        for i in range(inputs):
            largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
        step = np.int32(largest).view(np.float32) / np.float32(TOP_CODE) + np.float32(1e-20)
        for i in range(inputs):
            code = np.int32(np.rint(scaled[i] / step))
            codes[t, i], total = code, np.int32(total + code)
        steps[t], totals[t] = step, total
    return codes, steps, totals


@kernel
def _multiply(
    rows: np.ndarray, weights: np.ndarray, steps: np.ndarray, biases: np.ndarray, centres: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    codes, row_steps, totals = _round(rows, centres, gains)
    fours, (tiles, depth, _, _) = codes.view(np.int32), weights.shape
    width = tiles * OUTPUTS
    sums = np.empty((len(codes), width), np.int32)
    for tile in range(tiles):
        for group in range(len(codes) // _ROWS):
            t = group * _ROWS
            a, b = dot.start(totals[t]), dot.start(totals[t + 1])
            c, d = dot.start(totals[t + 2]), dot.start(totals[t + 3])
            for i in range(depth):
                at = (tile * depth + i) * OUTPUTS * INPUTS
                a, b = dot.step(a, weights, at, fours[t, i]), dot.step(b, weights, at, fours[t + 1, i])
                c, d = dot.step(c, weights, at, fours[t + 2, i]), dot.step(d, weights, at, fours[t + 3, i])
            at = t * width + tile * OUTPUTS
            dot.store(sums, at, a)
            dot.store(sums, at + width, b)
            dot.store(sums, at + 2 * width, c)
            dot.store(sums, at + 3 * width, d)
    result = np.empty((len(rows), len(steps)), np.float32)
    for t in range(len(rows)):
        for output in range(len(steps)):
            result[t, output] = np.float32(sums[t, output]) * row_steps[t] * steps[output] + biases[output]
    return result
