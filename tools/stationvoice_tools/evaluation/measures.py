"""The confidence measures of Kim et al., for comparison: RLJC, Phon-NCM, Trip-NCM and VQ-NCM.

They differ in the unit whose statistics normalise a phone's cm_p: none, the phone, the triphone, or a cluster of
triphones. A triphone here is its three tied states, and its vector is their three means end to end.
"""

from collections.abc import Callable

import numpy as np
import scipy.cluster.vq

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE
from stationvoice.confidence.features import Evidence
from stationvoice_tools.evaluation.ncm_statistics import unit_norms

type Normaliser = Callable[[Evidence], np.ndarray]  # one value for each phone, for `soft_minimum`

_SPLIT = 0.01
_PASSES = 10


def rljc(evidence: Evidence) -> np.ndarray:
    """RLJC: each phone's log-likelihood ratio, with no normalisation."""
    return evidence.ratios


def by_phone(phones: np.ndarray, ratios: np.ndarray, count: int) -> Normaliser:
    """Phon-NCM: normalise by each of `count` phones' statistics. The arrays come from `training_ratios`."""
    norms = unit_norms(phones, ratios, count)
    return lambda evidence: (evidence.ratios - norms.means[evidence.phones]) / norms.deviations[evidence.phones]


def by_triphone(
    triphones: np.ndarray, ratios: np.ndarray, means: np.ndarray, clusters: int | None = None
) -> Normaliser:
    """Trip-NCM, or VQ-NCM if `clusters` is given. `means` is [states, dimensions].

    An unseen triphone uses the statistics of the nearest triphone or cluster.
    """

    def vectors(states: np.ndarray) -> np.ndarray:
        return means[states].reshape(len(states), -1)

    seen, occurrences = np.unique(triphones, axis=0, return_inverse=True)
    codebook = lbg(vectors(seen), clusters) if clusters else vectors(seen)
    norms = unit_norms(scipy.cluster.vq.vq(vectors(seen), codebook)[0][occurrences], ratios, len(codebook))

    def normalise(evidence: Evidence) -> np.ndarray:
        states = evidence.states.reshape(-1, STATES_PER_PHONE)
        units = scipy.cluster.vq.vq(vectors(states[states[:, 0] != SILENCE]), codebook, check_finite=False)[0]
        return (evidence.ratios - norms.means[units]) / norms.deviations[units]

    return normalise


def lbg(vectors: np.ndarray, size: int) -> np.ndarray:
    """Train a [size, dimensions] VQ codebook by the Linde-Buzo-Gray algorithm.

    Each round splits the centroids, the most distorted first, and refines them by k-means.
    """
    codebook, random = vectors.mean(axis=0, keepdims=True), np.random.default_rng(0)
    while len(codebook) < min(size, len(vectors)):
        cells, distances = scipy.cluster.vq.vq(vectors, codebook)
        worst = np.argsort(-np.bincount(cells, distances**2, len(codebook)))[: size - len(codebook)]
        nudges = _SPLIT * vectors.std(axis=0) * random.standard_normal(codebook[worst].shape)
        codebook = np.vstack([codebook, codebook[worst] + nudges])
        codebook[worst] -= nudges
        for _ in range(_PASSES):
            cells = scipy.cluster.vq.vq(vectors, codebook)[0]
            sums, counts = np.zeros_like(codebook), np.bincount(cells, minlength=len(codebook))[:, None]
            np.add.at(sums, cells, vectors)
            codebook = np.where(counts, sums / np.maximum(counts, 1), codebook)
    return codebook


def impostors_at_miss(right: np.ndarray, impostors: np.ndarray, miss: float) -> np.ndarray:
    """Which `impostors` are accepted at the threshold that rejects the share `miss` of `right`."""
    return impostors >= np.sort(right)[int(miss * len(right))]
