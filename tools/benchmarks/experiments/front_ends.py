"""PLP features and shared codebooks beside the defaults, with a recipe's data, by maximum likelihood alone."""

from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import tasks
from stationvoice_tools.training.pipeline import train
from stationvoice_tools.training.recipe import read_recipe

_COPIES = 4


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("folder", type=Path, help="for the checkpoints")
    options = parser.parse_args()
    recipe, names = (
        replace(read_recipe(options.recipe, options.data), calibration=None),
        (*tasks.TUNING, *tasks.REPORTING),
    )

    def row(label: str, kind: str, codebooks: bool) -> list[str]:
        changed = replace(
            recipe,
            features=replace(recipe.features, kind=kind),
            augment=replace(recipe.augment, copies=_COPIES),
            model=replace(recipe.model, discriminative_passes=0, codebooks=codebooks),
        )
        model = tasks.quantised(train(changed, options.folder)[0].model)
        return [label, *(tasks.accuracy(model, options.data / "tasks" / name) for name in names)]

    rows = [("mel cepstra", "mel", False), ("PLP", "plp", False), ("mel cepstra, shared codebooks", "mel", True)]
    tasks.print_table(["Model", *names], [row(*settings) for settings in rows])


if __name__ == "__main__":
    main()
