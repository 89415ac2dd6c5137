"""The `train-detector` subcommand."""

from pathlib import Path

from stationvoice.endpoint.detector import DETECTOR
from stationvoice_tools.compute.workspace import open_workspace
from stationvoice_tools.io.tables import read_toml
from stationvoice_tools.live.detector_training import DetectorRecipe, train_detector


def train(path: Path, output: Path, data: Path | None, jobs: int | None) -> None:
    """Train the near-speech detector, and write it into the folder `output`."""
    recipe = read_toml(path, DetectorRecipe)
    with open_workspace(output / "checkpoints", jobs) as work:
        DETECTOR.write(output / "detector.svd", train_detector(recipe, data or path.parent, work))
        work.say(f"wrote {output / 'detector.svd'}")
