"""The `stationvoice` command, timed as a whole process: `vocab` and `recognize`."""

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from benchmarks.harness import tasks, timed
from benchmarks.harness.trials import NameList, PcmClip
from benchmarks.harness.worker import RATE
from stationvoice_tools.evaluation.scoring import Rate


class Timed(NamedTuple):
    """A command's output and cost."""

    lines: list[str]
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def run(*arguments: str | Path) -> Timed:
    """Run `stationvoice` with these arguments. Raise RuntimeError if it fails."""
    command = [sys.executable, "-S", timed.__file__, sys.executable, "-m", "stationvoice"]
    done = subprocess.run([*command, *arguments], capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise RuntimeError(f"`stationvoice {arguments[0]}` failed: {done.stderr}")
    *lines, last = done.stdout.splitlines()
    seconds, cpu_seconds, peak_bytes = last.split()
    return Timed(lines, float(seconds), float(cpu_seconds), int(peak_bytes))


def median_seconds(repeats: int, *arguments: str | Path) -> float:
    """The median wall time of a command."""
    return statistics.median(run(*arguments).seconds for _ in range(repeats))


class Built(NamedTuple):
    """A bundle, and the wall time of the `vocab` that made it."""

    path: Path
    seconds: float


class Bundles:
    """Shipped bundles with other lists: exactly their names, as the peers have them. Each is made once."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.built: dict[tuple[str, NameList], Built] = {}

    def build(self, bundle: str, listed: NameList) -> Built:
        """Make the bundle with `vocab`, unless that has been done."""
        if (bundle, listed) not in self.built:
            table = tasks.new_path(self._scratch, "names.tsv")
            rows = "".join(f"{number}\t{name}\n" for number, name in enumerate(listed.names))
            table.write_text("code\tname\n" + rows, "utf-8")
            path = table.with_suffix(".svb")
            seconds = run("vocab", table, "--bundle", bundle, "--no-commands", "-o", path).seconds
            self.built[bundle, listed] = Built(path, seconds)
        return self.built[bundle, listed]


def write_files(clips: Sequence[PcmClip], scratch: Path) -> list[Path]:
    """Write each clip as a WAV file under `scratch`."""
    paths = [tasks.new_path(scratch, "clip.wav") for _ in clips]
    for path, clip in zip(paths, clips, strict=True):
        soundfile.write(path, np.frombuffer(clip.pcm, np.int16), RATE)
    return paths


class Recognized(NamedTuple):
    """The cost of `recognize`, on one file and on many."""

    one_file_seconds: float
    accuracy: Rate
    cpu: float  # ms for each second of audio in many files, with the start-up
    peak_bytes: int


def recognize(bundle: Path, clips: Sequence[PcmClip], scratch: Path, repeats: int, copies: int) -> Recognized:
    """Time one file `repeats` times; then all of them in one command, each named `copies` times."""
    files, command = write_files(clips, scratch), ("recognize", "--json", "--bundle", bundle)
    one_file, many = median_seconds(repeats, *command, files[0]), run(*command, *files * copies)
    results = zip(map(json.loads, many.lines), clips, strict=False)
    accuracy = Rate.of(tasks.ranks_first(result, clip.text) for result, clip in results)
    cpu = 1000 * many.cpu_seconds / (copies * sum(clip.seconds for clip in clips))
    return Recognized(one_file, accuracy, cpu, many.peak_bytes)
