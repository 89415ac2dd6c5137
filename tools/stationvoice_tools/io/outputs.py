"""Checking where a command is to write, before it does the work."""

from pathlib import Path

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import check_destination


def check_output(output: Path, *inputs: Path | None) -> None:
    check_destination(output)
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise StationVoiceError(f"{output} is an input, and would be overwritten: give the output another name")
