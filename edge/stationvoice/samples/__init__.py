"""Synthetic speech, made with eSpeak NG, for `demo` and `bench`."""

from pathlib import Path

STATION, YES, REQUEST = (Path(__file__).with_name(f"synthetic-{name}.flac") for name in ("station", "yes", "request"))
