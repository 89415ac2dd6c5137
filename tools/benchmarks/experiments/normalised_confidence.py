"""The experiment of Kim et al. on a GMM: RLJC, Phon-NCM, Trip-NCM and VQ-NCM. Needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import replace

from benchmarks.harness import tasks
from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.confidence.ncm import soft_minimum
from stationvoice_tools.evaluation import measures
from stationvoice_tools.evaluation.scoring import Rate, run_clips
from stationvoice_tools.gmm.gaussians import state_means
from stationvoice_tools.training.pipeline import train
from stationvoice_tools.training.recipe import read_recipe

_CLUSTERS = (32, 64, 128, 256, 512, 1024)
_STEEPNESSES = (0.1, 0.3, 1, 3, 10, 30, 100)


def split(values: np.ndarray, heard: tasks.Examined) -> tuple[np.ndarray, np.ndarray]:
    """The values of the right results, and those of the impostors."""
    return values[[right for _, right, _ in heard]], values[[impostor for _, _, impostor in heard]]


def curve(values: np.ndarray, heard: tasks.Examined) -> tuple[np.ndarray, np.ndarray]:
    """The shares of right results missed and of impostors accepted, at every threshold."""
    right, impostors = map(np.sort, split(values, heard))
    return np.arange(len(right)) / len(right), 1 - np.searchsorted(impostors, right) / len(impostors)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("folder", type=Path, help="where the recipe was trained")
    parser.add_argument("plot", type=Path)
    options = parser.parse_args()
    recipe = replace(read_recipe(options.recipe, options.data), calibration=None)
    trained, (triphones, phones, ratios) = train(recipe, options.folder)
    model = tasks.quantised(trained.model)
    assert isinstance(model.scorer, GmmScorer)
    means = state_means(model.scorer.mixtures)
    normalisers = {
        "RLJC": measures.rljc,
        "Phon-NCM": measures.by_phone(phones, ratios, len(model.norms.means)),
        "Trip-NCM": measures.by_triphone(triphones, ratios, means),
        **{f"VQ-NCM, {size}": measures.by_triphone(triphones, ratios, means, size) for size in _CLUSTERS},
    }
    folders = [options.data / "tasks" / name for name in (tasks.TUNING[0], *tasks.REPORTING[:2])]
    recognizers = [tasks.recognizer(model, tasks.stations(task)) for task in folders]
    heard = [
        tasks.examine(recognizer, tasks.clips(task)) for recognizer, task in zip(recognizers, folders, strict=True)
    ]

    values, steepnesses = {}, {}
    for name, normalise in normalisers.items():
        by_phone = [[normalise(evidence) if evidence else np.zeros(0) for evidence, _, _ in task] for task in heard]
        tuned = {
            f: curve(np.array([soft_minimum(row, f) for row in by_phone[0]]), heard[0])[1].mean() for f in _STEEPNESSES
        }
        steepnesses[name] = min(tuned, key=tuned.__getitem__)
        values[name] = [np.array([soft_minimum(row, steepnesses[name]) for row in task]) for task in by_phone[1:]]
    values["This product's"] = [
        np.array([outcome.result.confidence for outcome in run_clips(recognizer, tasks.clips(task))])
        for recognizer, task in zip(recognizers[1:], folders[1:], strict=True)
    ]

    figure, rows = Figure((9, 4), layout="constrained"), []
    axes = figure.subplots(1, 2, sharey=True)
    for name, of_tasks in values.items():
        rows.append([name, f"{-steepnesses[name]:g}" if name in steepnesses else ""])
        for plot, task, numbers, examined in zip(axes, folders[1:], of_tasks, heard[1:], strict=True):
            misses, alarms = curve(numbers, examined)
            right, impostors = split(numbers, examined)
            accepted = Rate.of(measures.impostors_at_miss(right, impostors, 0.05).tolist())
            rows[-1] += [tasks.percent(accepted, interval=True), f"{np.maximum(misses, alarms).min():.1%}"]
            sweep = name.startswith("VQ") and name != "VQ-NCM, 128"
            style = {"color": "0.8", "zorder": 1, "lw": 0.7} if sweep else {}
            label = ("VQ-NCM, 32 to 1024" if name.endswith("1024") else None) if sweep else name
            plot.plot(100 * alarms, 100 * misses, label=label, **style)
            plot.set(title=task.name, xlabel="Impostors accepted, %", xlim=(0, 100), ylim=(0, 70))
    axes[0].set_ylabel("Right results missed, %")
    axes[0].legend()
    figure.savefig(options.plot, dpi=90)
    columns = [f"{task.name}: {what}" for task in folders[1:] for what in ("impostors at 5% missed", "equal error")]
    tasks.print_table(["Measure", "f", *columns], rows)


if __name__ == "__main__":
    main()
