"""The transformer's layers, other than the linear ones. All take and return float32 [steps, width].

A difference in the last bit would change how the next linear layer quantises, and could grow until it tips a decision.
So these kernels are exact: every CPU does the same operations in the same order.
"""

import numpy as np

from stationvoice.kernels import simd
from stationvoice.kernels.arrays import MAX_MAGNITUDE
from stationvoice.kernels.jit import exact_kernel, kernel
from stationvoice.kernels.simd import WIDTH, multiply_add

TAPS = 3  # the convolutions' kernel size

# 1 - erf(z) = 1 / polynomial(z) ** 16, to within 3e-7 (Abramowitz and Stegun, 7.1.28). It vectorises; erf does not.
_ERF = tuple(map(np.float32, (0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1)))
_ERF_LEADING = np.float32(0.0000430638)
# exp(x) = exp(x / 64) ** 64, and four terms of its series are enough wherever the result counts.
_EXP = tuple(map(np.float32, (1 / 6, 1 / 2, 1, 1)))
_EXP_LEADING = np.float32(1 / 24)


@exact_kernel
def im2col(rows: np.ndarray, stride: int) -> np.ndarray:
    """Join every `stride`-th row with its two neighbours, zero-padded, so that a linear layer convolves them."""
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
def _mean_and_inverse_deviation(row: np.ndarray) -> tuple[np.float32, np.float32]:
    """Sum in float64, so that the order of the additions does not affect the float32 results."""
    total = squares = 0.0
    for i in range(len(row)):
        total += row[i]
        squares += np.float64(row[i]) * row[i]
    mean = total / len(row)
    return np.float32(mean), np.float32(1 / np.sqrt(squares / len(row) - mean * mean + 1e-5))


@exact_kernel
def layer_norm(rows: np.ndarray) -> np.ndarray:
    """Apply layer normalisation, without gain or bias: each row gets mean 0 and variance 1."""
    result = np.empty(rows.shape, np.float32)
    for t in range(len(rows)):
        mean, gain = _mean_and_inverse_deviation(rows[t])
        for i in range(rows.shape[1]):
            result[t, i] = (rows[t, i] - mean) * gain
    return result


@exact_kernel
def gelu(rows: np.ndarray) -> np.ndarray:
    """Apply GELU to float32 [steps, width], in place, and return it."""
    for t in range(len(rows)):
        for i in range(rows.shape[1]):
            x = rows[t, i]
            z, p = min(abs(x) * np.float32(0.5**0.5), np.float32(6)), _ERF_LEADING
            for coefficient in _ERF:
                p = multiply_add(p, z, coefficient)
            for _ in range(4):
                p *= p
            rows[t, i] = max(x, np.float32(0)) - np.float32(0.5) * abs(x) / p
    return rows


@exact_kernel
def attention(packed: np.ndarray, heads: int) -> np.ndarray:
    """Apply multi-head self-attention to queries, keys and values [steps, 3 * width], giving [steps, width].

    Each SIMD lane holds one query, so no sum crosses lanes.
    """
    steps, width = len(packed), packed.shape[1] // 3
    size = width // heads
    result, scale = np.empty((steps, width), np.float32), np.float32(1 / np.sqrt(size))
    queries, mixed = np.zeros((size, WIDTH), np.float32), np.zeros((size, WIDTH), np.float32)
    weights = np.zeros((steps, WIDTH), np.float32)
    for head in range(0, width, size):
        keys, values = packed[:, width + head :][:, :size], packed[:, 2 * width + head :][:, :size]
        for first in range(0, steps, WIDTH):
            count = min(WIDTH, steps - first)
            for t in range(count):
                for i in range(size):
                    queries[i, t] = packed[first + t, head + i] * scale
            _product(keys, queries, weights)
            _softmax(weights)
            _product(values.T, weights, mixed)
            for t in range(count):
                for i in range(size):
                    result[first + t, head + i] = mixed[i, t]
    return result


@exact_kernel
def _product(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    """Write `left` [rows, depth] @ `right` [depth, WIDTH] into `result`, two rows at a time."""
    for a in range(0, len(left), 2):
        b = min(a + 1, len(left) - 1)
        sum_a = sum_b = simd.repeat(0)
        for i in range(len(right)):
            row = simd.load(right, i * WIDTH)
            sum_a = multiply_add(row, simd.repeat(left[a, i]), sum_a)
            sum_b = multiply_add(row, simd.repeat(left[b, i]), sum_b)
        simd.store(result, a * WIDTH, sum_a)
        simd.store(result, b * WIDTH, sum_b)


@exact_kernel
def _softmax(columns: np.ndarray) -> None:
    """Apply softmax down each column of [rows, WIDTH], in place."""
    best, total = simd.load(columns, 0), simd.repeat(0)
    for u in range(len(columns)):
        best = simd.maximum(best, simd.load(columns, u * WIDTH))
    for u in range(len(columns)):
        x = simd.maximum(simd.load(columns, u * WIDTH) - best, simd.repeat(-30)) * simd.repeat(1 / 64)
        p = simd.repeat(_EXP_LEADING)
        for coefficient in _EXP:
            p = multiply_add(p, x, simd.repeat(coefficient))
        for _ in range(6):
            p = p * p
        simd.store(columns, u * WIDTH, p)
        total = total + p
    share = simd.repeat(1) / total
    for u in range(len(columns)):
        simd.store(columns, u * WIDTH, simd.load(columns, u * WIDTH) * share)


@exact_kernel
def upsample(rows: np.ndarray, stride: int, frames: int) -> np.ndarray:
    """Repeat each step's scores `stride` times, to [frames, width]. Clamp them, in case corrupt weights overflowed."""
    result, limit = np.empty((frames, rows.shape[1]), np.float32), np.float32(MAX_MAGNITUDE)
    for t in range(frames):
        row = rows[t // stride]
        for i in range(len(row)):
            result[t, i] = min(row[i], limit) if row[i] > -limit else -limit
    return result
