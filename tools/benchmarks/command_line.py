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

import tasks
import timed
from stationvoice_tools.evaluation.scoring import Rate
from trials import NameList, Take
from worker import RATE


class Timed(NamedTuple):
    lines: list[str]
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def run(*arguments: str | Path) -> Timed:
    command = [sys.executable, "-S", timed.__file__, sys.executable, "-m", "stationvoice"]
    done = subprocess.run([*command, *arguments], capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise RuntimeError(f"`stationvoice {arguments[0]}` failed: {done.stderr}")
    *lines, last = done.stdout.splitlines()
    seconds, cpu_seconds, peak_bytes = last.split()
    return Timed(lines, float(seconds), float(cpu_seconds), int(peak_bytes))


def median_seconds(repeats: int, *arguments: str | Path) -> float:
    return statistics.median(run(*arguments).seconds for _ in range(repeats))


class Built(NamedTuple):
    path: Path
    seconds: float


class Bundles:
    """Shipped bundles with other lists: exactly their names, as the peers have them. Each is made once."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.built: dict[tuple[str, NameList], Built] = {}

    def build(self, bundle: str, listed: NameList) -> Built:
        if (bundle, listed) not in self.built:
            table = tasks.new_path(self._scratch, "names.tsv")
            rows = "".join(f"{number}\t{name}\n" for number, name in enumerate(listed.names))
            table.write_text("code\tname\n" + rows, "utf-8")
            path = table.with_suffix(".svb")
            seconds = run("vocab", table, "--bundle", bundle, "--no-commands", "-o", path).seconds
            self.built[bundle, listed] = Built(path, seconds)
        return self.built[bundle, listed]


def write_files(takes: Sequence[Take], scratch: Path) -> list[Path]:
    paths = [tasks.new_path(scratch, "clip.wav") for _ in takes]
    for path, take in zip(paths, takes, strict=True):
        soundfile.write(path, np.frombuffer(take.pcm, np.int16), RATE)
    return paths


class Recognized(NamedTuple):
    one_file_seconds: float
    accuracy: Rate
    cpu: float  # ms for each second of audio in many files, with the start-up
    peak_bytes: int


def recognize(bundle: Path, takes: Sequence[Take], scratch: Path, repeats: int, copies: int) -> Recognized:
    """One file, `repeats` times; then all of them in one command, each named `copies` times."""
    files, command = write_files(takes, scratch), ("recognize", "--json", "--bundle", bundle)
    one_file, many = median_seconds(repeats, *command, files[0]), run(*command, *files * copies)
    results = zip(map(json.loads, many.lines), takes, strict=False)
    accuracy = Rate.of(tasks.ranks_first(result, take.text) for result, take in results)
    cpu = 1000 * many.cpu_seconds / (copies * sum(take.seconds for take in takes))
    return Recognized(one_file, accuracy, cpu, many.peak_bytes)
