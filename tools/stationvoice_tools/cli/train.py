"""The `train` subcommand."""

from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice_tools.compute.workspace import needing_extra, open_workspace
from stationvoice_tools.training.pipeline import TrainingRun, train
from stationvoice_tools.training.recipe import read_recipe
lazy from stationvoice_tools.neural import distributed


def train_from_file(path: Path, output: Path, data: Path | None, jobs: int | None, scheduler: str | None) -> None:
    """Train the recipe at `path` into `output`, alone or as one of torchrun's processes."""
    if path.is_dir() or path.suffix in (".tsv", ".csv", ".xlsx"):
        raise StationVoiceError(
            f'{path} is not a recipe. Write a TOML file with [[corpus]], and under it manifest = "{path}"'
        )
    if scheduler:  # its workers start in other folders
        path, data = path.absolute(), data and data.absolute()
    recipe = read_recipe(path, data)
    if not recipe.neural:
        train(recipe, output, jobs, scheduler)
        return
    with needing_extra("neural", "this recipe"):
        process_group = distributed.process_group()  # this first use imports torch
    with process_group:
        if distributed.rank() == 0:
            train(recipe, output, jobs, scheduler, on_prepared=distributed.barrier)
        else:  # under torchrun, the other ranks wait until rank 0 has made every checkpoint before the network
            distributed.barrier()
            with open_workspace(output / "checkpoints", jobs, lead=False) as work:
                TrainingRun(recipe, work).scorer()
