"""Compare the rules for tree thresholds, by maximum likelihood and with the same number of Gaussians."""

from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import tasks
from stationvoice_tools.gmm.settings import TreeSettings
from stationvoice_tools.training.pipeline import train
from stationvoice_tools.training.recipe import read_recipe

CHOICES = (
    *(TreeSettings("single", threshold) for threshold in (100.0, 200.0, 300.0, 500.0, 800.0, 1200.0)),
    TreeSettings("model1"),
    TreeSettings("model2"),
    TreeSettings("model4"),
    TreeSettings("refit", 300.0),
    TreeSettings("refit", 800.0),
)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("folder", type=Path, help="for checkpoints, which the choices share")
    options = parser.parse_args()
    recipe = replace(read_recipe(options.recipe, options.data), calibration=None)
    recipe = replace(recipe, model=replace(recipe.model, discriminative_passes=0))
    names = (*tasks.TUNING, *tasks.REPORTING)

    def row(trees: TreeSettings) -> list[object]:
        model = tasks.quantised(train(replace(recipe, trees=trees), options.folder)[0].model)
        rule = trees.thresholds + f" {trees.threshold:.0f}" * (trees.thresholds in ("single", "refit"))
        return [rule, model.tying.states, *(tasks.accuracy(model, options.data / "tasks" / name) for name in names)]

    tasks.print_table(["Rule", "States", *names], map(row, CHOICES))


if __name__ == "__main__":
    main()
