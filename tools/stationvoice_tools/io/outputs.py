"""Checking a command's output path before the command does its work."""

from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import check_destination


def check_output(output: Path, *inputs: Path | None) -> None:
    """Raise if `output` cannot be written, or is the same file as one of `inputs`."""
    check_destination(output)
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise StationVoiceError(f"{output} is an input, and would be overwritten: give the output another name")
