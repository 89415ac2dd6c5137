"""Checking where a command is to write, before it does the work."""

from pathlib import Path

from stationvoice.errors import StationVoiceError


def check_output(output: Path, *inputs: Path | None) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise StationVoiceError(f"cannot write {output}: it must be a file, in a folder that exists")
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise StationVoiceError(f"{output} is an input, and would be overwritten: give the output another name")
