"""Perceptual linear prediction (Hermansky, 1990), on mel bands. Pre-emphasis stands in for equal loudness."""

import functools

import numpy as np

from stationvoice.kernels.jit import kernel

COMPRESSION = 1 / 3  # from intensity to loudness


@functools.cache
def autocorrelations(lags: int, bands: int) -> np.ndarray:
    """Return the matrix [lags, bands] that turns a power spectrum into its autocorrelation."""
    return (np.cos(np.pi / bands * np.outer(np.arange(lags), np.arange(bands) + 0.5)) / bands).astype(np.float32)


@kernel
def all_pole_cepstra(correlations: np.ndarray) -> np.ndarray:
    """Convert autocorrelations [frames, order + 1] to LPC cepstra of the same shape. Column 0 is the log gain."""
    frames, size = correlations.shape
    cepstra, predictor, previous = np.empty((frames, size), np.float32), np.zeros(size), np.zeros(size)
    for t in range(frames):
        r, c = correlations[t], cepstra[t]
        error = r[0] * (1 + 1e-6)
        for order in range(1, size):  # the Levinson-Durbin recursion
            reflection = float(r[order])
            for i in range(1, order):
                reflection -= predictor[i] * r[order - i]
                previous[i] = predictor[i]
            reflection = min(max(reflection / error, -0.999), 0.999)
            for i in range(1, order):
                predictor[i] = previous[i] - reflection * previous[order - i]
            predictor[order], error = reflection, error * (1 - reflection**2)
        c[0] = np.log(error)
        for n in range(1, size):
            total = predictor[n]
            for k in range(1, n):
                total += k / n * c[k] * predictor[n - k]
            c[n] = total
    return cepstra
