"""A splitting threshold for each phone state, after Kim and Kim (2012).

They predict a tree's *clustering rate* from a count, and map the rate to a threshold:

    Model 1   rate = 36.7 - 0.116 * P_Count
    Model 2   rate = 40.2 - 0.038 * S_Count
    Model 4   log10(rate) = 1.538 - 0.001 * S_Count
    threshold = -995.7 * ln(log10(rate)) + 396.17, or 500 if log10(rate) <= 0.94, or 10 if it is >= 1.44

P_Count is how often the phone occurs in the list of distinct words. The paper defines neither of the others. Its
Table 1 fits S_Count = 12 * distinct triphones, and rate = 100 * leaves / distinct triphones, averaged over a sweep.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stationvoice_tools.gmm.settings import TreeSettings
from stationvoice_tools.gmm.trees import Tree

S_COUNT_PER_TRIPHONE = 12
SWEEP = np.array([50, 100, 200, 300, 400, 500]) / 200  # the paper's thresholds, as multiples of its best one


class Line(NamedTuple):
    """A regression line, with its correlation coefficient if it was fitted here."""

    intercept: float
    slope: float
    correlation: float = float("nan")

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray) -> Line:
        """Fit by least squares. If either variable is constant, the line is level."""
        if np.ptp(x) == 0 or np.ptp(y) == 0:
            return cls(float(np.mean(y)), 0.0, 0.0)
        slope, intercept = np.polyfit(x, y, 1)
        return cls(float(intercept), float(slope), float(np.corrcoef(x, y)[0, 1]))

    def at(self, x: np.ndarray) -> np.ndarray:
        """The line's value at `x`."""
        return self.intercept + self.slope * x


class RateModel(NamedTuple):
    """A regression of the clustering rate, or of its log10, on P_Count or S_Count."""

    line: Line
    on_p_count: bool
    logarithmic: bool

    def points(self, p_counts: np.ndarray, s_counts: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x and y that a line of this form is fitted to."""
        return p_counts if self.on_p_count else s_counts, np.log10(rates) if self.logarithmic else rates

    def log_rates(self, p_counts: np.ndarray, s_counts: np.ndarray) -> np.ndarray:
        """The predicted log10 of each tree's clustering rate."""
        predicted = self.line.at(p_counts if self.on_p_count else s_counts)
        return predicted if self.logarithmic else np.log10(np.maximum(predicted, 1))  # a frequent phone's goes negative


class RateToThreshold(NamedTuple):
    """A line in ln(log10(rate)) between two limits of log10(rate), and a fixed threshold beyond each."""

    line: Line
    limits: tuple[float, float]
    beyond: tuple[float, float]

    def thresholds(self, log_rates: np.ndarray) -> np.ndarray:
        """The threshold for each log10 of a clustering rate."""
        low, high = self.limits
        between = self.line.at(np.log(np.clip(log_rates, low, high))).clip(min(self.beyond), max(self.beyond))
        return np.select([log_rates <= low, log_rates >= high], self.beyond, between)


PAPER_MODELS = frozendict(
    model1=RateModel(Line(36.7, -0.116), on_p_count=True, logarithmic=False),
    model2=RateModel(Line(40.2, -0.038), on_p_count=False, logarithmic=False),
    model4=RateModel(Line(1.538, -0.001), on_p_count=False, logarithmic=True),
)
PAPER_MAPPING = RateToThreshold(Line(396.17, -995.7), limits=(0.94, 1.44), beyond=(500.0, 10.0))


class ThresholdChoice(NamedTuple):
    """Each tree's threshold, the counts and clustering rate behind it, and a description of the rule."""

    thresholds: np.ndarray  # one for each tree
    p_counts: np.ndarray
    s_counts: np.ndarray
    rates: np.ndarray
    explanation: str


def regress(p_counts: np.ndarray, s_counts: np.ndarray, rates: np.ndarray) -> dict[str, RateModel]:
    """The paper's three regressions, on any table of counts and clustering rates."""
    return {
        name: form._replace(line=Line.fit(*form.points(p_counts, s_counts, rates)))
        for name, form in PAPER_MODELS.items()
    }


def lowest_threshold(settings: TreeSettings) -> float:
    """How far trees must be grown for `choose_thresholds`."""
    lowest = float(settings.threshold * SWEEP[0])
    return min(lowest, *PAPER_MAPPING.beyond) if settings.thresholds in PAPER_MODELS else lowest


def choose_thresholds(settings: TreeSettings, trees: Sequence[Tree], p_counts: np.ndarray) -> ThresholdChoice:
    """Apply the rule `settings.thresholds` to fully grown trees."""
    sweep = settings.threshold * SWEEP
    triphones = np.array([max(1, tree.triphones) for tree in trees])
    s_counts = S_COUNT_PER_TRIPHONE * triphones
    swept_rates = 100 * np.array([[tree.leaves(threshold) for tree in trees] for threshold in sweep]) / triphones
    rates = swept_rates.mean(axis=0)
    if settings.thresholds == "single":
        thresholds, explanation = np.full(len(trees), settings.threshold), "one threshold"
    elif settings.thresholds == "refit":
        name, model = max(regress(p_counts, s_counts, rates).items(), key=lambda item: item[1].line.correlation ** 2)
        mapping = _fit_mapping(sweep, swept_rates)
        thresholds = mapping.thresholds(model.log_rates(p_counts, s_counts))
        explanation = (
            f"refitted {name}: intercept {model.line.intercept:.4g}, slope {model.line.slope:.3g}, "
            f"R² {model.line.correlation**2:.3f}; threshold = {mapping.line.slope:.1f} ln(C) "
            f"{mapping.line.intercept:+.1f} for C from {mapping.limits[0]:.2f} to {mapping.limits[1]:.2f}"
        )
    else:
        thresholds = PAPER_MAPPING.thresholds(PAPER_MODELS[settings.thresholds].log_rates(p_counts, s_counts))
        explanation = f"the paper's {settings.thresholds}"
    return ThresholdChoice(thresholds, p_counts, s_counts, rates, explanation)


def _fit_mapping(sweep: np.ndarray, swept_rates: np.ndarray) -> RateToThreshold:
    """The paper's Figure 3: each threshold against the mean clustering rate that it gives."""
    log_rates = np.maximum(np.log10(swept_rates.mean(axis=1)), 0.01)
    limits = float(log_rates[-1]), float(log_rates[0])
    return RateToThreshold(Line.fit(np.log(log_rates), sweep), limits, (float(sweep[-1]), float(sweep[0])))
