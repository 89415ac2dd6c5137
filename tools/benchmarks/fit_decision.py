"""Fit the constants of a recipe's [decision] table on the tuning tasks, and print the table.

Clips are heard clean and in training noise, against the whole list and against a short one, so that the constants
do not belong to one list's size.
"""

from pathlib import Path

import msgspec
import numpy as np
import scipy.optimize

import tasks
from stationvoice.acoustic.activity import active_span
from stationvoice.audio.convert import as_channels, to_mono
from stationvoice.bundle import Model
from stationvoice.recognizer import Evidence
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.trained import read_trained

FITTED = ("offset", "ncm_weight", "shortfall_weight", "temperature")


def gather(model: Model, data: Path) -> list[tuple[Evidence, bool]]:
    """The evidence for each clip, and whether its first candidate is right."""
    cases = []
    for task in (data / "tasks" / name for name in tasks.TUNING):
        names = tasks.stations(task)
        noisy = Conditions(data / "noise/train", 15)
        for listed, conditions in ((names, tasks.CLEAN), (names, noisy), (names[::8], tasks.CLEAN)):
            recognizer = tasks.recognizer(model, listed)
            for text, samples, _ in tasks.clips(task, conditions):
                energies = model.scorer.bank.energies(to_mono(as_channels(samples)))
                if evidence := recognizer.evidence(energies[active_span(energies)]):
                    cases.append((evidence, listed[evidence.hypotheses[0].entry].entry.name == text))
    return cases


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("trained", type=Path)
    options = parser.parse_args()
    model = tasks.quantised(read_trained(options.trained).model)
    cases = gather(model, options.data)
    right = np.array([is_right for _, is_right in cases])
    shortfalls = np.array([evidence.shortfall for evidence, _ in cases])
    gaps = np.full((len(cases), max(len(evidence.hypotheses) for evidence, _ in cases)), -np.inf)
    for row, (evidence, _) in zip(gaps, cases, strict=True):
        row[: len(evidence.hypotheses)] = [h.score - evidence.hypotheses[0].score for h in evidence.hypotheses]

    def fit(steepness: float) -> tuple[float, dict[str, float]]:
        ncms = np.array([model.norms.word_confidence(e.phones, e.ratios, steepness) for e, _ in cases])

        def log_loss(values: np.ndarray) -> float:
            settings = msgspec.structs.replace(model.decision, **dict(zip(FITTED, values, strict=True)))
            confidences = settings.in_list(ncms, shortfalls) * settings.shares(gaps)[:, 0]
            return float(-np.log(np.where(right, confidences, 1 - confidences) + 1e-9).mean())

        start = [getattr(model.decision, name) for name in FITTED]
        best = scipy.optimize.minimize(log_loss, start, bounds=[(None, None), (0, None), (0, None), (0.1, None)])
        return best.fun, {"steepness": steepness, **dict(zip(FITTED, best.x, strict=True))}

    loss, constants = min(map(fit, (0.1, 0.25, 0.5, 1.0, 2.0, 4.0)), key=lambda result: result[0])
    print(f"[decision]  # log loss {loss:.4f} on {len(cases)} cases")
    print(*(f"{name} = {value:.3g}" for name, value in constants.items()), sep="\n")


if __name__ == "__main__":
    main()
