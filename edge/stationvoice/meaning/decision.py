"""From the best hypotheses to accepted, confirm or rejected.

    confidence = P(the speech is a name of the list) * the candidate's share among the hypotheses

The first factor is a logistic function of Phon-NCM and of the *shortfall*: how far the whole path scores under the
best state of each frame. NCM looks at the name alone, so it is the shortfall that notices speech around it.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from stationvoice.result import Candidate, Reason, Result, Status
from stationvoice.search.vocabulary import Entry

CANDIDATES = 5
_MAX_TIED_CANDIDATES = 20
_PLAUSIBLE_SHARE = 0.01

Weight = Annotated[float, Meta(ge=-1e3, le=1e3)]


class DecisionSettings(Struct, frozen=True, forbid_unknown_fields=True):
    steepness: Annotated[float, Meta(ge=0.01, le=100)] = 0.5  # Phon-NCM's -f
    offset: Weight = 6.0
    ncm_weight: Weight = 1.66
    shortfall_weight: Weight = 0.86
    temperature: Annotated[float, Meta(ge=0.01, le=1e3)] = 16.0  # divides scores before they become shares
    accept: Annotated[float, Meta(gt=0.5, le=1)] = 0.85  # over a half, so that two homophones are never accepted
    confirm: Annotated[float, Meta(ge=0, le=1)] = 0.2
    min_speech_score: Weight = 20.0  # a best path with less than this over silence is no speech

    def in_list(self, ncm: float | np.ndarray, shortfall: float | np.ndarray) -> np.ndarray:
        odds = self.offset + self.ncm_weight * ncm - self.shortfall_weight * shortfall
        return np.fmax(0.5 + 0.5 * np.tanh(odds / 2), 0)  # NaN becomes 0

    def shares(self, scores: np.ndarray) -> np.ndarray:
        """Along the last axis, which is best first."""
        weights = np.exp((scores - scores[..., :1]) / self.temperature)
        return weights / weights.sum(axis=-1, keepdims=True)


def decide(
    entries: Sequence[Entry], scores: Sequence[float], ncm: float, shortfall: float, settings: DecisionSettings
) -> Result:
    """`entries` and their path `scores` come best first."""
    in_list, shares = float(settings.in_list(ncm, shortfall)), settings.shares(np.array(scores)).tolist()
    tied = min(scores.count(scores[0]), _MAX_TIED_CANDIDATES)
    plausible = min(CANDIDATES, sum(share >= _PLAUSIBLE_SHARE for share in shares))
    candidates = tuple(
        Candidate(entry.kind, entry.code, entry.name, round(in_list * share, 3))
        for entry, share in zip(entries[: max(tied, plausible)], shares, strict=False)
    )
    confidence = candidates[0].confidence
    if in_list * shares[0] >= settings.accept:
        return Result(Status.ACCEPTED, None, confidence, candidates)
    if sum(candidate.confidence for candidate in candidates) >= settings.confirm:
        return Result(Status.CONFIRM, None, confidence, candidates)
    return Result(Status.REJECTED, Reason.NOT_A_STATION, confidence, candidates)
