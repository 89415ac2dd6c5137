"""What a training run works with: checkpoints on disk, a pool of threads, and a report of progress."""

import collections
import contextlib
import hashlib
import io
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import filelock
import msgspec
import numpy as np
import rich.console
import rich.progress
import threadpoolctl

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically

if TYPE_CHECKING:
    from stationvoice_tools.compute.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])  # a NamedTuple of arrays

_CHECKPOINT_REVISION = 2  # raise it when a step's code changes what the step stores


def fingerprint(*inputs: object) -> str:
    """Names a checkpoint after all that went into it, so that a changed recipe repeats only the steps it affects."""
    return hashlib.sha256(msgspec.json.encode([_CHECKPOINT_REVISION, inputs], enc_hook=str)).hexdigest()[:12]


class Workspace:
    """One that does not `lead` shares another's folder: it reads checkpoints, writes none, and says nothing."""

    def __init__(
        self, folder: Path, pool: ThreadPoolExecutor, jobs: int, cluster: Cluster | None = None, lead: bool = True
    ) -> None:
        self._folder, self._pool, self.jobs, self._cluster, self._lead = folder, pool, jobs, cluster, lead
        self._console = rich.console.Console(stderr=True, markup=False, highlight=False, soft_wrap=True, quiet=not lead)
        self._started = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        """Another process gets the checkpoints only."""
        return {"_folder": self._folder, "_lead": self._lead}

    def say(self, message: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._started), 60)
        self._console.print(f"[{minutes:3}:{seconds:02}] {message}")

    def track(self, items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
        """A bar on a terminal; in a log, a line a minute."""
        self.say(description)
        if self._console.is_terminal:
            yield from rich.progress.track(items, "", total=total, console=self._console, transient=True)
            return
        reported = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - reported > 60:
                reported = time.monotonic()
                self.say(f"{description}: {done / total:.0%}")
            yield item

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """In order, on the cluster if there is one, holding few results at a time."""
        if self._cluster is None:
            return self.map_here(function, items)
        return _in_order(self._cluster.submitter(function), items, self._cluster.threads)

    def map_here(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The same on this machine's cores. Threads will do: kernels release the GIL."""
        return _in_order(lambda item: self._pool.submit(function, item), items, self.jobs)

    def load(self, name: str, kind: type[Arrays]) -> Arrays | None:
        try:
            with np.load(self._folder / f"{name}.npz") as stored:
                return kind(*(stored[f"arr_{i}"] for i in range(len(stored))))
        except FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile:  # absent or damaged: do the step again
            return None

    def save(self, name: str, arrays: tuple[Any, ...]) -> None:
        if self._lead:
            buffer = io.BytesIO()
            np.savez(buffer, *arrays)
            write_atomically(self._folder / f"{name}.npz", buffer.getvalue())

    def step(self, name: str, kind: type[Arrays], compute: Callable[[], Arrays]) -> Arrays:
        """The checkpoint of this name, computed first if there is none."""
        result = self.load(name, kind)
        if result is None:
            result = compute()
            self.save(name, result)
        return result


def _in_order[Item, Result](
    submit: Callable[[Item], Future[Result]], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    running: collections.deque[Future[Result]] = collections.deque()
    for item in items:
        running.append(submit(item))
        if len(running) > 2 * threads:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextlib.contextmanager
def open_workspace(
    folder: Path, jobs: int | None = None, scheduler: str | None = None, lead: bool = True
) -> Iterator[Workspace]:
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    cores = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
    jobs = jobs or max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))  # torchrun's processes share them
    with contextlib.ExitStack() as stack:
        cluster = None
        if lead:
            try:
                stack.enter_context(filelock.FileLock(folder / "lock", blocking=False))
            except filelock.Timeout:
                raise StationVoiceError(f"another training run is using {folder}") from None
            for leftover in folder.glob(".*.partial"):
                leftover.unlink()
            if scheduler:
                with needing_extra("cluster", "--scheduler"):
                    from stationvoice_tools.compute.cluster import connect
                cluster = stack.enter_context(connect(scheduler, (folder / "lock").exists))
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        yield Workspace(folder, stack.enter_context(ThreadPoolExecutor(jobs)), jobs, cluster, lead)


@contextlib.contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise StationVoiceError(f"{what} needs {error.name}: install stationvoice with its [{extra}] extra") from None
