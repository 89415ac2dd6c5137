"""`stationvoice serve` on a pseudo-terminal cable at 115200 baud, with files in place of the microphone."""

import contextlib
import os
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import command_line, rig, tasks
from benchmarks.harness.measuring import Measurement
from benchmarks.harness.trials import LONG_SECONDS, PcmClip
from benchmarks.harness.worker import cpu_seconds, memory_bytes
from stationvoice.audio.sources import REACTION_SECONDS
from stationvoice_bridge import Controller
from stationvoice_bridge.transport.null_modem import NullModem

_BAUD = 115200
_GUARD_SECONDS = 0.15
_SETTLING_SECONDS = 1.0  # for a service to learn its background
_STAGGER_SECONDS = 0.2  # so that services which hear the same clips do not work at the same moment


class Service(NamedTuple):
    """A running `stationvoice serve`."""

    port: str  # the controller's end
    pid: int
    start_seconds: float


class Served(NamedTuple):
    """What one service made of the clips."""

    measurements: list[Measurement]  # their seconds are those of the whole listen
    peak_bytes: int


@contextlib.contextmanager
def serving(bundle: Path | str, files: Sequence[Path], env: Mapping[str, str] | None = None) -> Iterator[Service]:
    with NullModem(rig.throttled(_BAUD)) as cable:
        arguments, started = ("--port", cable.board, "--baud", _BAUD, "--bundle", bundle), time.perf_counter()
        with rig.service_process(*arguments, "--audio", *files, env=env) as process:
            yield Service(cable.controller, process.pid, time.perf_counter() - started)


def start_seconds(bundle: Path | str, file: Path, repeats: int = 1, env: Mapping[str, str] | None = None) -> float:
    """The median time from the start of the process until it says that it is ready."""
    seconds = []
    for _ in range(repeats):
        with serving(bundle, [file], env) as service:
            seconds.append(service.start_seconds)
    return statistics.median(seconds)


def cold_start_seconds(bundle: str, file: Path, scratch: Path) -> float:
    """The time to start with an empty kernel cache."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(tasks.new_path(scratch, "cache"))}
    environment.pop("NUMBA_CACHE_DIR", None)
    return start_seconds(bundle, file, env=environment)


def status_seconds(bundle: str, file: Path, repeats: int) -> float:
    """The median wall time of `stationvoice diag status`."""
    with serving(bundle, [file]) as service:
        return command_line.median_seconds(repeats, "diag", "--port", service.port, "status")


def serve_clips[Key](bundles: Mapping[Key, Path], clips: Sequence[PcmClip], scratch: Path) -> dict[Key, Served]:
    """Play the clips to a service for each bundle. Services run in real time and mostly idle, so all run at once."""
    files = command_line.write_files(clips, scratch)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(bundles)) as pool:
        services = [stack.enter_context(serving(bundle, files)) for bundle in bundles.values()]
        served = pool.map(lambda nth: _drive(services[nth], clips, nth * _STAGGER_SECONDS), range(len(services)))
        return dict(zip(bundles, served, strict=True))


def _drive(service: Service, clips: Sequence[PcmClip], delay: float) -> Served:
    """Ask for one listen for each clip. A result that comes before the end of the word has no latency."""
    measurements = []
    with Controller(service.port) as controller:
        controller.hello()
        time.sleep(_SETTLING_SECONDS + delay)
        for clip in clips:
            before, asked = cpu_seconds(service.pid), time.perf_counter()
            result = controller.listen(timeout=LONG_SECONDS, guard=_GUARD_SECONDS).result
            seconds, spent = time.perf_counter() - asked, cpu_seconds(service.pid) - before
            latency = seconds - (_GUARD_SECONDS + REACTION_SECONDS + clip.speech_end)
            right = tasks.ranks_first(result, clip.text)
            measurements.append(Measurement(right, seconds, spent, latency if result and latency > 0 else None))
    return Served(measurements, memory_bytes(service.pid))
