"""`train`."""

from pathlib import Path

from stationvoice_tools.hmm import train as training
from stationvoice_tools.hmm.recipe import read_recipe


def train(recipe: Path, output: Path, data: Path | None, jobs: int | None) -> None:
    training.train(read_recipe(recipe, data), output, jobs)
