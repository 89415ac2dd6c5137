"""A linear layer with int8 weights, int8 activations and int32 sums."""

import numpy as np
from msgspec import Struct

from stationvoice.kernels import int8_dot
from stationvoice.kernels.arrays import check_floats, check_shape, require
from stationvoice.kernels.int8_dot import INPUTS, OUTPUTS, ROWS
from stationvoice.kernels.jit import exact_kernel
from stationvoice.kernels.simd import multiply_add

TOP_CODE = 127
MAX_WIDTH = 16_384  # 255 * 127 * MAX_WIDTH < 2**31, so a sum cannot overflow


class Dense(Struct, frozen=True, forbid_unknown_fields=True):
    """A linear layer: y = steps * (weights @ ((x - centres) * gains)) + biases.

    Activations are quantised dynamically, with one step for each row, so `centres` and `gains` first bring all inputs
    to a similar range. Before packing, `weights` is a plain float32 matrix, and nothing is quantised.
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
        """The numbers of outputs and inputs."""
        return self.steps.size, self.centres.size

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Apply the layer to float32 [rows, inputs], giving [rows, outputs]."""
        require(rows.shape[1] == self.centres.size, "a layer's input has the wrong width")
        if self.weights.dtype == np.float32:
            return ((rows - self.centres) * self.gains) @ self.weights.T * self.steps + self.biases
        return _multiply(rows, self.weights, self.steps, self.biases, self.centres, self.gains)


def tiled(weights: np.ndarray) -> np.ndarray:
    """Lay out weights [outputs, inputs] for the kernel, as [outputs / 16, inputs / 4, 16, 4], padded with zeros."""
    padded = np.pad(weights, ((0, -len(weights) % OUTPUTS), (0, 0)))
    return padded.reshape(len(padded) // OUTPUTS, OUTPUTS, -1, INPUTS).transpose(0, 2, 1, 3).copy()


@exact_kernel
def _quantise(rows: np.ndarray, centres: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Quantise activations to int8, row by row.

    Returns the codes [groups of rows, inputs / 4, ROWS], four to an int32 and padded with zeros; each row's step; and
    the sum of each row's codes.
    """
    count, inputs = rows.shape
    codes = np.zeros(((count + ROWS - 1) // ROWS, inputs // INPUTS, ROWS), np.int32)
    steps, totals = np.empty(count, np.float32), np.empty(count, np.int32)
    scaled, row = np.empty(inputs, np.float32), np.empty(inputs, np.int8)
    bits = scaled.view(np.int32)  # magnitudes order as their bits do, and a maximum of integers vectorises
    packed = row.view(np.int32)
    for t in range(count):
        for i in range(inputs):
            scaled[i] = (rows[t, i] - centres[i]) * gains[i]
        largest, total = np.int32(0), np.int32(0)
        for i in range(inputs):
            largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
        step = np.int32(largest).view(np.float32) / np.float32(TOP_CODE) + np.float32(1e-20)
        gain = np.float32(1) / step
        for i in range(inputs):
            code = np.int32(np.rint(scaled[i] * gain))
            row[i], total = code, np.int32(total + code)
        for i in range(len(packed)):
            codes[t // ROWS, i, t % ROWS] = packed[i]
        steps[t], totals[t] = step, total
    return codes, steps, totals


@exact_kernel
def _multiply(
    rows: np.ndarray, weights: np.ndarray, steps: np.ndarray, biases: np.ndarray, centres: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Quantise the rows, multiply them by the tiled int8 weights, and scale the sums back to float32."""
    codes, row_steps, totals = _quantise(rows, centres, gains)
    tiles, depth, _, _ = weights.shape
    width = tiles * OUTPUTS
    sums = np.empty((len(codes) * ROWS, width), np.int32)
    for tile in range(tiles):  # its weights stay in the first-level cache
        for group in range(len(codes)):
            block = int8_dot.zeros()
            for i in range(depth):
                at, start = (tile * depth + i) * OUTPUTS * INPUTS, (group * depth + i) * ROWS
                block = int8_dot.step(block, weights, at, codes, start)
            int8_dot.store(sums, group * ROWS * width + tile * OUTPUTS, width, block)
    result = np.empty((len(rows), len(steps)), np.float32)
    for t in range(len(rows)):
        excess, row_step = np.int32(int8_dot.WEIGHT_SHIFT * totals[t]), row_steps[t]
        for output in range(len(steps)):
            total = np.float32(np.int32(sums[t, output] - excess))
            result[t, output] = multiply_add(total * row_step, steps[output], biases[output])
    return result
