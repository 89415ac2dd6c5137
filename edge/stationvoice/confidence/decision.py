"""From the best hypotheses to accepted, confirm or rejected.

    confidence = P(the speech is one of the hypotheses) * the candidate's share among them

The first factor is a logistic function of the confidence features, and the second a softmax of the path scores. Both
are fitted together, so that the product is the probability that the first candidate is right.
"""

from collections.abc import Sequence, Set
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.decoder.vocabulary import Entry
from stationvoice.result import Candidate, Reason, Result, Status

CANDIDATES = 5
_MAX_TIED_CANDIDATES = 20
_PLAUSIBLE_SHARE = 0.01


class DecisionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A calibration and its thresholds, stored in the model.

    `weights` and `temperature` are fitted, in training or by `calibrate`, so they have no defaults. The thresholds are
    policy.
    """

    weights: ConfidenceFeatures
    temperature: Annotated[float, Meta(ge=0.01, le=1e3)]  # of the softmax over path scores
    accept: Annotated[float, Meta(gt=0.5, le=1)] = 0.95  # over a half, so that two homophones are never accepted
    confirm: Annotated[float, Meta(ge=0, le=1)] = 0.05
    min_speech_score: Annotated[float, Meta(ge=-1e3, le=1e3)] = 20.0  # a best path that scores less is not speech

    def in_list(self, features: np.ndarray) -> np.ndarray:
        """Return P(the speech is one of the hypotheses), for `ConfidenceFeatures` as an array [..., features]."""
        log_odds = (features * astuple(self.weights)).sum(axis=-1)
        return np.fmax(0.5 + 0.5 * np.tanh(log_odds / 2), 0)  # NaN becomes 0

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Return the softmax of path scores [..., hypotheses], which must be sorted best first."""
        weights = np.exp((scores - scores[..., :1]) / self.temperature)
        return weights / weights.sum(axis=-1, keepdims=True)


def decide(
    ranked: Sequence[tuple[Entry, float]], in_list: float, settings: DecisionSettings, codes: Set[str] | None = None
) -> Result:
    """Accept, ask to confirm, or reject, given entries with their path scores, best first.

    `in_list` is the probability that the speech is one of them. Names outside the subset `codes` keep their share, so
    that they are not forced into it. The exception is a homophone of a name inside.
    """
    offered = {score for entry, score in ranked if codes is None or entry.code in codes}
    ranked = [(entry, score) for entry, score in ranked if codes is None or entry.code in codes or score not in offered]
    shares = settings.shares(np.array([score for _, score in ranked])).tolist()
    kept = [(e, score, share) for (e, score), share in zip(ranked, shares, strict=True) if score in offered]
    tied = min(sum(score == kept[0][1] for _, score, _ in kept), _MAX_TIED_CANDIDATES)
    plausible = min(CANDIDATES, sum(share >= _PLAUSIBLE_SHARE for _, _, share in kept))
    kept = kept[: max(tied, plausible)]
    candidates = tuple(Candidate(e.kind, e.code, e.name, round(in_list * share, 3)) for e, _, share in kept)
    confidence = candidates[0].confidence if candidates else 0.0
    if kept and in_list * kept[0][2] > settings.accept:
        return Result(Status.ACCEPTED, None, confidence, candidates)
    if kept and sum(candidate.confidence for candidate in candidates) >= settings.confirm:
        return Result(Status.CONFIRM, None, confidence, candidates)
    elsewhere = ranked[0][1] not in offered and in_list >= settings.confirm
    return Result(Status.REJECTED, Reason.NOT_OFFERED if elsewhere else Reason.NOT_A_STATION, confidence, candidates)
