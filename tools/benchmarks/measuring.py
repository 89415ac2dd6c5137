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
from typing import Any, NamedTuple, TypeVar

import worker
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Rate
from tasks import CLEAN
from trials import NameList, Take, name_list, words

Key = TypeVar("Key")

_CLIPS_A_TURN = 40
_BLOCK_BYTES = worker.RATE // 10 * worker.SAMPLE_BYTES  # of live audio


class Setup(NamedTuple):
    make: Callable[[], worker.Listener]  # pickled, and called in the recogniser's process
    files: Sequence[Path]  # and folders: the model and the list, but no program or library

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for path in self.files for file in (path, *path.rglob("*")) if file.is_file())


class System(NamedTuple):
    name: str
    set_up: Callable[[NameList], Setup]
    only_size: int | None = None  # of list
    every: int = 1  # a slow one hears every n-th clip of a whole task ...
    every_live: int = 1  # ... and of the live ones
    loose: bool = False  # it may say what is no name, and is credited with the nearest


class Reading(NamedTuple):
    right: bool
    audio_seconds: float
    cpu_seconds: float
    latency: float | None  # in seconds


def accuracy(readings: Sequence[Reading]) -> Rate:
    return Rate.of(reading.right for reading in readings)


def cpu(readings: Sequence[Reading]) -> float:
    """In ms for each second of audio."""
    return 1000 * sum(reading.cpu_seconds for reading in readings) / sum(reading.audio_seconds for reading in readings)


class Running:
    """A system with one list of names, once it is ready."""

    def __init__(self, system: System, listed: NameList, setup: Setup, process: subprocess.Popen[bytes]) -> None:
        self.system, self._process, started = system, process, time.perf_counter()
        self._ask(setup.make)
        self.start_seconds, self.size, self.peak_bytes = time.perf_counter() - started, setup.size, 0
        self._by_letters = {unicodedata.normalize("NFD", name): name for name in listed.names}

    def hear(self, take: Take, live: bool) -> Reading:
        """A `live` clip comes in blocks, and any other at once."""
        step = _BLOCK_BYTES if live else len(take.pcm)
        blocks = [take.pcm[start : start + step] for start in range(0, len(take.pcm), step)]
        text, cpu_seconds, latency, self.peak_bytes = self._ask(blocks)
        if self.system.loose and text and take.text:
            text = self._nearest(text)
        return Reading(text == take.text, take.seconds, cpu_seconds, latency)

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
    setup, command = system.set_up(listed), [sys.executable, worker.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Running(system, listed, setup, process)


def in_turns[Key](work: Mapping[Key, tuple[Running, Sequence[Take]]], live: bool = False) -> dict[Key, list[Reading]]:
    """Each hears its clips, a few at a turn."""
    turns = math.ceil(max(len(takes) for _, takes in work.values()) / _CLIPS_A_TURN)
    readings: dict[Key, list[Reading]] = {key: [] for key in work}
    for turn in range(turns):
        for key, (system, takes) in work.items():
            readings[key] += [system.hear(take, live) for take in takes[turn::turns]]
    return readings


def whole_tasks(
    systems: Sequence[System], folders: Sequence[Path], every: int = 1, conditions: Conditions = CLEAN
) -> dict[str, list[list[Reading]]]:
    """Each system's readings on each task, with the task's own list."""
    by_task = []
    for task in folders:
        listed, takes = name_list(task), words(task, conditions, every)
        with contextlib.ExitStack() as stack:
            work = {s.name: (stack.enter_context(running(s, listed)), takes[:: s.every]) for s in systems}
            by_task.append(in_turns(work))
    return {system.name: [readings[system.name] for readings in by_task] for system in systems}
