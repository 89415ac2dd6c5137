"""The `bench` subcommand."""

import time
from pathlib import Path

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.cli.loading import tell
from stationvoice.service.bench import measure
from stationvoice.service.startup import prepare_recognizer
from stationvoice_bridge.cli.display import show


def bench(files: list[Path], seconds: float, bundle: str | None, as_json: bool) -> None:
    """Print what recognition costs on this machine."""
    recognizer, started = prepare_recognizer(BUNDLE.read(locate(bundle)), tell), time.thread_time()
    show({**measure(recognizer, seconds, files), "start_cpu_s": round(started, 2)}, as_json)
