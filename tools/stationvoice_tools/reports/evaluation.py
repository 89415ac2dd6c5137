"""The page of `evaluate --report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.stats
from matplotlib.axes import Axes

from stationvoice_tools.evaluation.scoring import Rate, Run, confidence_bins, summarise
from stationvoice_tools.reports.page import COLOURS, new_axes, svg, write_page

_SNR_BINS = frozendict(
    {"under 10 dB": 10, "10 to 15 dB": 15, "15 to 20 dB": 20, "20 to 30 dB": 30, "30 dB or more": np.inf}
)
_MAX_SPEAKERS = 200
_THRESHOLDS = np.linspace(0, 1, 201)


class _SignTest(NamedTuple):
    shared: int  # clips whose text both bundles have
    wins: tuple[int, int]  # clips that only the first, and only the second, got right
    p_value: float


def write_report(
    path: Path, title: str, conditions: str, runs: Sequence[Run], speakers: Sequence[str], snrs: Sequence[float]
) -> None:
    """Write the HTML report of one or two runs. The runs, `speakers` and `snrs` (in dB) list the same clips."""
    bins = [next((label for label, top in _SNR_BINS.items() if snr < top), "") for snr in snrs]
    by_snr, by_speaker = _accuracies(runs, bins), _accuracies(runs, [speaker or "(not named)" for speaker in speakers])
    write_page(
        path,
        "evaluation.html",
        title=title,
        conditions=conditions,
        runs=runs,
        colours=COLOURS,
        summaries=[summarise(run.outcomes) for run in runs],
        sign_test=_sign_test(*runs) if len(runs) == 2 else None,
        trade_off=svg(_det_curve(runs)),
        calibration=svg(_reliability_diagram(runs)),
        by_snr={label: by_snr[label] for label in _SNR_BINS if label in by_snr},
        by_speaker=dict(sorted(by_speaker.items(), key=lambda item: item[1][0].rate or 0)[:_MAX_SPEAKERS]),
    )


def _accuracies(runs: Sequence[Run], labels: Sequence[str]) -> dict[str, list[Rate]]:
    """Each run's top-1 accuracy on the clips of each label."""
    flags: dict[str, list[list[bool]]] = {}
    for number, run in enumerate(runs):
        for label, outcome in zip(labels, run.outcomes, strict=True):
            if outcome.codes:
                flags.setdefault(label, [[] for _ in runs])[number].append(outcome.right)
    return {label: list(map(Rate.of, own)) for label, own in flags.items()}


def _sign_test(first: Run, second: Run) -> _SignTest:
    pairs = [(a.right, b.right) for a, b in zip(first.outcomes, second.outcomes, strict=True) if a.codes and b.codes]
    wins = pairs.count((True, False)), pairs.count((False, True))
    return _SignTest(len(pairs), wins, scipy.stats.binomtest(wins[0], sum(wins)).pvalue if sum(wins) else 1.0)


def _columns(run: Run) -> tuple[np.ndarray, np.ndarray]:
    return np.array([o.result.confidence for o in run.outcomes]), np.array([o.right for o in run.outcomes], bool)


def _det_curve(runs: Sequence[Run]) -> Axes:
    """Plot misses against false alarms as the threshold varies, with a dot at each bundle's own threshold."""
    axes = new_axes("False alarms, % of impostors and wrong names", "Misses, % of right names")
    for run, colour in zip(runs, COLOURS, strict=False):
        confidences, right = _columns(run)
        if right.any() and not right.all():
            passing = confidences > np.append(_THRESHOLDS, run.model.decision.accept)[:, None]
            alarms, misses = 100 * passing[:, ~right].mean(axis=1), 100 - 100 * passing[:, right].mean(axis=1)
            axes.plot(alarms[:-1], misses[:-1], color=colour)
            axes.plot(alarms[-1], misses[-1], "o", color=colour, clip_on=False)
    if not axes.lines:
        axes.text(0.5, 0.5, "This needs both right and wrong results", ha="center", transform=axes.transAxes)
    axes.set(xlim=(0, 50), ylim=(0, 100))
    return axes


def _reliability_diagram(runs: Sequence[Run]) -> Axes:
    axes = new_axes("Confidence", "Share that was right")
    axes.plot([0, 1], [0, 1], ":", color="0.5")
    for run, colour in zip(runs, COLOURS, strict=False):
        confidences, right = _columns(run)
        _, bins, counts = np.unique(confidence_bins(confidences), return_inverse=True, return_counts=True)
        points = np.bincount(bins, confidences) / counts, np.bincount(bins, right) / counts
        axes.plot(*points, color=colour, linewidth=0.8)
        axes.scatter(*points, 8 + 400 * counts / max(1, int(counts.sum())), colour, alpha=0.7)
    return axes
