"""Projections of spliced cepstra: deltas, LDA and MLLT."""

import numpy as np
import scipy.linalg

from stationvoice.features.mfcc import FeatureConfig
from stationvoice_tools.gmm.gaussians import Gaussians

_RIDGE = 1e-6
_MLLT_SWEEPS = 10


def deltas(config: FeatureConfig) -> np.ndarray:
    """The [3 * cepstra, spliced] projection that gives the cepstra, their deltas over five frames, and delta-deltas."""
    slope = np.arange(-2, 3) / 10
    filters = [np.pad(taps, config.context - len(taps) // 2) for taps in ([1.0], slope, np.convolve(slope, slope))]
    return np.kron(filters, np.eye(config.cepstra)).astype(np.float32)


def lda(scatter: np.ndarray, class_sums: np.ndarray, class_counts: np.ndarray, dimensions: int) -> np.ndarray:
    """Linear discriminant analysis: a [dimensions, inputs] projection, scaled to unit variance within a class.

    `scatter` is the sum of x x' over all frames, and `class_sums` is [classes, inputs].
    """
    seen, frames = class_counts > 0, class_counts.sum()
    of_means = (class_sums[seen].T / class_counts[seen]) @ class_sums[seen] / frames
    mean = class_sums.sum(axis=0) / frames
    within = scatter / frames - of_means
    within += _RIDGE * np.trace(within) / len(within) * np.eye(len(within))
    _, directions = scipy.linalg.eigh(of_means - np.outer(mean, mean), within)
    return np.ascontiguousarray(directions[:, ::-1][:, :dimensions].T, np.float32)


def mllt_statistics(model: Gaussians, features: np.ndarray, states: np.ndarray) -> np.ndarray:
    """[dimensions] matrices: the scatter around the means, weighted by the precision of that dimension."""
    chosen = model.assign(features, states)
    residuals, precisions = features - model.means[chosen], model.inverse_deviations[chosen] ** 2
    return np.array([(residuals * weights[:, None]).T @ residuals for weights in precisions.T], np.float64)


def mllt(statistics: np.ndarray, frames: int) -> np.ndarray:
    """The square transform under which diagonal Gaussians fit best (Gales, 1999), found row by row."""
    transform = np.eye(len(statistics))
    inverses = np.linalg.inv(statistics + _RIDGE * frames * transform)
    for _ in range(_MLLT_SWEEPS):
        for row, inverse in enumerate(inverses):
            cofactors = np.linalg.inv(transform)[:, row]
            direction = inverse @ cofactors
            transform[row] = direction * np.sqrt(frames / (cofactors @ direction))
    return transform.astype(np.float32)
