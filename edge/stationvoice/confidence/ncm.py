"""Phon-NCM, the normalised confidence measure of Kim et al.: how well each phone fits, against what is usual for it.

    cm_p  = (log P(frames | p) - mean over other phones q of log P(frames | q)) / |log P(frames | p)|
    ncm_p = (cm_p - mean_p) / deviation_p
    NCM   = log(mean over p of exp(f * ncm_p)) / f,    f < 0, so that the worst phones weigh most

A network's scores cross zero, so for them cm_p is divided by the number of frames instead.

The paper also adds a constant to each ncm_p. That only shifts NCM, so it is left to the decision's offset.
"""

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.tying import STATES_PER_PHONE
from stationvoice.decoder.viterbi import StateGraph, viterbi_align
from stationvoice.kernels.arrays import check_floats, require
from stationvoice.kernels.jit import kernel

MIN_DEVIATION = 1e-4


class PhoneNorms(Struct, frozen=True, forbid_unknown_fields=True):
    """The mean and standard deviation of cm_p on the training speech, for each phone but silence."""

    means: np.ndarray  # [phones - 1]
    deviations: np.ndarray

    def __post_init__(self) -> None:
        check_floats("means", self.means, None)
        check_floats("deviations", self.deviations, len(self.means))
        require((self.deviations >= MIN_DEVIATION / 2).all(), "a deviation is too small")

    def word_confidence(self, phones: np.ndarray, ratios: np.ndarray, steepness: float) -> float:
        """Return a word's NCM from the results of `phone_ratios`, with f = -steepness."""
        return soft_minimum((ratios - self.means[phones]) / self.deviations[phones], steepness)


def soft_minimum(values: np.ndarray, steepness: float) -> float:
    """Return log(mean(exp(f * values))) / f, with f = -steepness, or minus infinity if there are no values."""
    if not len(values):
        return -np.inf
    return float(np.logaddexp.reduce(-steepness * values) - np.log(len(values))) / -steepness


def phone_ratios(
    scores: np.ndarray, states: np.ndarray, tree_starts: np.ndarray, by_frames: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Force-align a word's tied states with scores [frames, states], and compute each phone's cm_p.

    Returns each phone's index in `PhoneNorms` and its cm_p, pauses left out, and for each frame its index in `states`.
    With `by_frames`, cm_p is divided by the phone's duration instead of its log likelihood.
    """
    path = viterbi_align(scores, StateGraph.chain(states))
    phones = (np.searchsorted(tree_starts, states[::STATES_PER_PHONE], side="right") - 1) // STATES_PER_PHONE
    spoken = phones >= 0  # not a pause
    return phones[spoken], _ratios(scores, states, path, phones, tree_starts, by_frames)[spoken], path


@kernel
def _ratios(
    scores: np.ndarray,
    states: np.ndarray,
    path: np.ndarray,
    phones: np.ndarray,
    tree_starts: np.ndarray,
    by_frames: bool,
) -> np.ndarray:
    """Compute cm_p. A competing phone has no context, so each of its states scores as the best leaf of its tree."""
    rivals = (len(tree_starts) - 1) // STATES_PER_PHONE
    own, frames = np.zeros(len(phones)), np.zeros(len(phones))
    others = np.full((len(phones), rivals, STATES_PER_PHONE), -np.inf)
    for t in range(len(path)):
        p, row = path[t] // STATES_PER_PHONE, scores[t]
        begins = t == 0 or path[t - 1] // STATES_PER_PHONE != p
        own[p] += row[states[path[t]]]
        frames[p] += 1
        for q in range(rivals):
            for position in range(STATES_PER_PHONE - 1, -1, -1):
                tree, best = q * STATES_PER_PHONE + position, np.float32(-np.inf)
                for state in range(np.uint32(tree_starts[tree]), np.uint32(tree_starts[tree + 1])):
                    best = max(best, row[state])
                entering = others[p, q, position - 1] if position else (0.0 if begins else -np.inf)
                others[p, q, position] = max(others[p, q, position], entering) + best
    ratios = np.empty(len(phones))
    for p in range(len(phones)):
        anti = 0.0
        for q in range(rivals):
            if q != phones[p]:
                anti += others[p, q, STATES_PER_PHONE - 1] / (rivals - 1)
        ratios[p] = (own[p] - anti) / max(frames[p] if by_frames else abs(own[p]), 1.0)
    return ratios
