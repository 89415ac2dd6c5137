"""Fitting the decision's weights, and choosing its threshold for a rate of wrong tickets."""

import math
from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.stats
from msgspec.structs import astuple, replace

from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.errors import StationVoiceError
from stationvoice.recognizer import HYPOTHESES, Recognizer
from stationvoice_tools.evaluation.scoring import Rate

_CERTAINTY = 0.95  # confidence level that the true rate of wrong tickets is under the one asked for
_FOLDS = 5
_SITE_STIFFNESS = 20.0  # strength of the L2 penalty that keeps a site's fit near the bundle's weights
_HIDDEN_WEIGHT = 0.5  # of a simulated impostor, relative to a real recording
_THRESHOLDS = 1 - np.geomspace(0.45, 1e-4, 80)


class Case(NamedTuple):
    """One training example for the confidence model: an utterance's best hypothesis, and whether it is right."""

    features: tuple[float, ...]
    gaps: np.ndarray  # [HYPOTHESES] path scores less the best one
    right: bool
    weight: float = 1.0


def scores_of(recognizer: Recognizer, samples: np.ndarray, rate: int) -> np.ndarray | None:
    """The [frames, states] acoustic scores of a clip, or None if it is shorter than one frame."""
    energies = recognizer.energies(samples, rate)
    return recognizer.bundle.model.scorer.score(energies) if len(energies) else None


def cases_of(recognizer: Recognizer, scores: np.ndarray | None, codes: Set[str]) -> list[Case | None]:
    """The cases of one clip, whose right answers are `codes`. None stands for a case with no speech.

    The first is the clip as decoded. If the clip is a name, the second simulates an impostor, by removing that name
    from the n-best list.
    """
    if scores is None:
        return [None]
    entries = recognizer.bundle.vocabulary.entries
    n_best = recognizer.decoder.decode(scores, HYPOTHESES)
    views = [(n_best, 1.0)]
    if codes:
        views.append(([h for h in n_best if entries[h.entry].code not in codes], _HIDDEN_WEIGHT))
    cases: list[Case | None] = []
    for hypotheses, weight in views:
        if not hypotheses or hypotheses[0].score < recognizer.bundle.model.decision.min_speech_score:
            cases.append(None)
            continue
        gaps = np.full(HYPOTHESES, -np.inf)
        gaps[: len(hypotheses)] = [h.score - hypotheses[0].score for h in hypotheses[:HYPOTHESES]]
        features = astuple(recognizer.confidence_extractor.extract(scores, hypotheses[0]).features)
        cases.append(Case(features, gaps, entries[hypotheses[0].entry].code in codes, weight))
    return cases


def confidences(settings: DecisionSettings, features: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The [cases] confidences of the best hypotheses, from [cases, features] and [cases, hypotheses] gaps."""
    return settings.in_list(features) * settings.shares(gaps)[:, 0]


def columns(cases: Sequence[Case]) -> list[np.ndarray]:
    """The features, gaps, right flags and weights of `cases`, each as one array."""
    return [np.array(column) for column in zip(*cases, strict=True)]


def fit(cases: Sequence[Case], start: DecisionSettings, stiffness: float) -> DecisionSettings:
    """Fit the weights and the temperature by minimising log loss, with an L2 penalty on the change from `start`.

    `stiffness` scales the penalty. A feature that never varies keeps its weight.
    """
    features, gaps, right, weights = columns(cases)
    first = np.array(astuple(start.weights))
    means, spreads = features.mean(axis=0), features.std(axis=0)
    gains = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)

    def settings(steps: np.ndarray) -> DecisionSettings:
        """Apply a step in standardised features. Its last element is the change in log temperature."""
        change = steps[:-1] * gains
        change[0] = steps[0] - change @ means
        temperature = start.temperature * math.exp(np.clip(steps[-1], -3, 3))
        return replace(start, weights=ConfidenceFeatures(*(first + change).tolist()), temperature=temperature)

    def loss(steps: np.ndarray) -> float:
        predicted = confidences(settings(steps), features, gaps)
        log_loss = -weights @ np.log(np.where(right, predicted, 1 - predicted) + 1e-6)
        return float(log_loss + stiffness / 10 * steps @ steps) / len(cases)

    return settings(scipy.optimize.minimize(loss, np.zeros(len(first) + 1)).x)


def recordings_needed(wrong_rate: float) -> int:
    """How many recordings, with no wrong ticket among them, show `wrong_rate` with 95% confidence."""
    return math.ceil(math.log(1 - _CERTAINTY) / math.log(1 - wrong_rate))


class Calibration(NamedTuple):
    """The refitted settings, and cross-validated rates with the old and the new ones."""

    settings: DecisionSettings
    before: tuple[Rate, Rate]  # names accepted and right; recordings accepted and wrong
    after: tuple[Rate, Rate]


def calibrate_site(
    heard: Sequence[Sequence[Case | None]],
    is_name: Sequence[bool],
    speakers: Sequence[str],
    start: DecisionSettings,
    wrong_rate: float,
) -> Calibration:
    """Refit the decision on a site's recordings, and choose the lowest threshold that keeps to `wrong_rate`.

    `heard` holds `cases_of` each recording. The threshold is chosen by cross-validation over speakers, with a
    one-sided binomial test at 95%.
    """
    if sum(is_name) < (needed := recordings_needed(wrong_rate)):
        raise StationVoiceError(
            f"too few recordings: {sum(is_name)} are of names in this bundle, and it takes {needed} to vouch for "
            f"{wrong_rate:.2%} of wrong tickets. Record more, or raise --wrong-rate"
        )
    groups = np.unique(speakers, return_inverse=True)[1]
    folds = (groups if groups.max() else np.arange(len(groups))) % _FOLDS

    def fitted(chosen: np.ndarray) -> DecisionSettings:
        cases = [case for i in np.flatnonzero(chosen).tolist() for case in heard[i] if case]
        return fit(cases, start, _SITE_STIFFNESS) if cases else start

    old, new, right = np.zeros(len(heard)), np.zeros(len(heard)), np.zeros(len(heard), bool)
    for fold in np.unique(folds):
        settings = fitted(folds != fold)
        for i in np.flatnonzero(folds == fold).tolist():
            if case := heard[i][0]:
                features, gaps = np.array([case.features]), case.gaps[None]
                old[i], new[i] = confidences(start, features, gaps)[0], confidences(settings, features, gaps)[0]
                right[i] = case.right

    def rates(accepted: np.ndarray) -> tuple[Rate, Rate]:
        return Rate.of((accepted & right)[np.array(is_name)].tolist()), Rate.of((accepted & ~right).tolist())

    for threshold in _THRESHOLDS.tolist():
        accepted_right, wrong = rates(new > threshold)
        if accepted_right.count and scipy.stats.binom.cdf(wrong.count, wrong.total, wrong_rate) <= 1 - _CERTAINTY:
            settings = replace(fitted(np.ones(len(heard), bool)), accept=threshold)
            return Calibration(settings, rates(old > start.accept), (accepted_right, wrong))
    raise StationVoiceError(
        f"no threshold vouches for {wrong_rate:.2%} of wrong tickets on these recordings and still accepts any. "
        "Check their texts with `stationvoice evaluate`, record more, or raise --wrong-rate"
    )
