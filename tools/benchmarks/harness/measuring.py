"""Recognisers in their own processes, taking turns so that the machine's drift falls on all alike."""

import contextlib
import difflib
import math
import pickle
import subprocess
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import worker
from benchmarks.harness.tasks import CLEAN
from benchmarks.harness.trials import NameList, PcmClip, name_list, words
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Rate

_CLIPS_A_TURN = 40
_BLOCK_BYTES = worker.RATE // 10 * worker.SAMPLE_BYTES  # of live audio


class Setup(NamedTuple):
    """How to start a system with one list of names."""

    make: Callable[[], worker.Engine]  # pickled, and called in the recogniser's process
    files: Sequence[Path]  # files or folders: the model and the list, but no program or library

    @property
    def size(self) -> int:
        """The total size of `files`, in bytes."""
        return sum(file.stat().st_size for path in self.files for file in (path, *path.rglob("*")) if file.is_file())


class System(NamedTuple):
    """A recogniser under comparison."""

    name: str
    set_up: Callable[[NameList], Setup]
    only_size: int | None = None  # the one size of list that it can use, if it cannot use all
    every: int = 1  # a slow system gets only every n-th clip of a whole task
    every_live: int = 1  # the same, for live clips
    loose: bool = False  # its output may be outside the list, and counts as the nearest name


class Measurement(NamedTuple):
    """The outcome and the cost of one clip."""

    right: bool
    audio_seconds: float
    cpu_seconds: float
    latency: float | None  # in seconds


def accuracy(measurements: Sequence[Measurement]) -> Rate:
    """Top-1 accuracy."""
    return Rate.of(measurement.right for measurement in measurements)


def cpu(measurements: Sequence[Measurement]) -> float:
    """CPU time in ms for each second of audio."""
    return (
        1000
        * sum(measurement.cpu_seconds for measurement in measurements)
        / sum(measurement.audio_seconds for measurement in measurements)
    )


class Running:
    """A system that has loaded one list of names in a worker process."""

    def __init__(self, system: System, listed: NameList, setup: Setup, process: subprocess.Popen[bytes]) -> None:
        self.system, self._process, started = system, process, time.perf_counter()
        self._ask(setup.make)
        self.start_seconds, self.size, self.peak_bytes = time.perf_counter() - started, setup.size, 0
        self._by_letters = {unicodedata.normalize("NFD", name): name for name in listed.names}

    def hear(self, clip: PcmClip, live: bool) -> Measurement:
        """Recognise a clip: in blocks of 0.1 s if `live`, or else at once."""
        step = _BLOCK_BYTES if live else len(clip.pcm)
        blocks = [clip.pcm[start : start + step] for start in range(0, len(clip.pcm), step)]
        text, cpu_seconds, latency, self.peak_bytes = self._ask(blocks)
        if self.system.loose and text and clip.text:
            text = self._nearest(text)
        return Measurement(text == clip.text, clip.seconds, cpu_seconds, latency)

    def _nearest(self, text: str) -> str:
        letters = unicodedata.normalize("NFD", text)
        found = (difflib.get_close_matches(letters, self._by_letters, 1, cutoff) for cutoff in (0.8, 0.6, 0))
        return self._by_letters.get(letters) or self._by_letters[next(filter(None, found))[0]]

    def _ask(self, request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


@contextlib.contextmanager
def running(system: System, listed: NameList) -> Iterator[Running]:
    """Start `system` in a worker process, which inherits this one's PYTHONPATH."""
    setup, command = system.set_up(listed), [sys.executable, "-m", worker.__name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Running(system, listed, setup, process)


def in_turns[Key](
    work: Mapping[Key, tuple[Running, Sequence[PcmClip]]], live: bool = False
) -> dict[Key, list[Measurement]]:
    """Measure each system on its clips, alternating between systems every few clips."""
    turns = math.ceil(max(len(clips) for _, clips in work.values()) / _CLIPS_A_TURN)
    measurements: dict[Key, list[Measurement]] = {key: [] for key in work}
    for turn in range(turns):
        for key, (system, clips) in work.items():
            measurements[key] += [system.hear(clip, live) for clip in clips[turn::turns]]
    return measurements


def whole_tasks(
    systems: Sequence[System], folders: Sequence[Path], every: int = 1, conditions: Conditions = CLEAN
) -> dict[str, list[list[Measurement]]]:
    """Each system's measurements on each task, with the task's own list."""
    by_task = []
    for task in folders:
        listed, clips = name_list(task), words(task, conditions, every)
        with contextlib.ExitStack() as stack:
            work = {s.name: (stack.enter_context(running(s, listed)), clips[:: s.every]) for s in systems}
            by_task.append(in_turns(work))
    return {system.name: [measurements[system.name] for measurements in by_task] for system in systems}
