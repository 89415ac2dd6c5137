"""What a training run works with: checkpoints on disk, a pool of threads, and a report of progress."""

import contextlib
import hashlib
import io
import os
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np
import rich.console
import rich.progress
import threadpoolctl

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically
lazy from stationvoice_tools.compute.cluster import Cluster, connect

_CHECKPOINT_REVISION = 2  # raise it when a step's code changes what the step stores


def fingerprint(*inputs: object) -> str:
    """A short hash of a step's inputs. Checkpoints are named by it, so a change repeats only the steps it affects."""
    return hashlib.sha256(msgspec.json.encode([_CHECKPOINT_REVISION, inputs], enc_hook=str)).hexdigest()[:12]


def file_stamp(path: Path) -> tuple[int, int] | None:
    """A file's size and modification time, for a `fingerprint`. None if it cannot be read."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Workspace:
    """Checkpoints in a folder, parallel maps, and progress messages.

    Under torchrun only rank 0 has `lead`. The others read its checkpoints, write none, and print nothing.
    """

    def __init__(
        self, folder: Path, pool: ThreadPoolExecutor, jobs: int, cluster: Cluster | None = None, lead: bool = True
    ) -> None:
        self._folder, self._pool, self.jobs, self._cluster, self._lead = folder, pool, jobs, cluster, lead
        self._console = rich.console.Console(stderr=True, markup=False, highlight=False, soft_wrap=True, quiet=not lead)
        self._started = time.monotonic()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only what another process needs to use the checkpoints."""
        return {"_folder": self._folder, "_lead": self._lead}

    def say(self, message: str) -> None:
        """Print a message on stderr, with the time since the start."""
        minutes, seconds = divmod(round(time.monotonic() - self._started), 60)
        self._console.print(f"[{minutes:3}:{seconds:02}] {message}")

    def track[Item](self, items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
        """Yield `items`, showing a progress bar on a terminal, or a line a minute in a log."""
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

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map in order, on the cluster if there is one, holding few results at a time."""
        return self.map_here(function, items) if self._cluster is None else self._cluster.map(function, items)

    def map_here[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """As `map`, but always on this machine's threads. The kernels release the GIL."""
        return self._pool.map(function, items, buffersize=2 * self.jobs)

    def path(self, file: str) -> Path:
        """The path of a checkpoint file."""
        return self._folder / file

    def write(self, file: str, data: bytes) -> None:
        """Write a checkpoint file atomically, if this process leads."""
        if self._lead:
            write_atomically(self.path(file), data)

    def load[Arrays: tuple[Any, ...]](self, name: str, kind: type[Arrays]) -> Arrays | None:
        """A checkpoint as `kind`, a NamedTuple of arrays. None if it is absent or damaged."""
        try:
            with np.load(self.path(f"{name}.npz")) as stored:
                return kind(*(stored[f"arr_{i}"] for i in range(len(stored))))
        except FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile:
            return None

    def save(self, name: str, arrays: tuple[Any, ...]) -> None:
        """Store a tuple of arrays as the checkpoint `name`."""
        buffer = io.BytesIO()
        np.savez(buffer, *arrays)
        self.write(f"{name}.npz", buffer.getvalue())

    def step[Arrays: tuple[Any, ...]](self, name: str, kind: type[Arrays], compute: Callable[[], Arrays]) -> Arrays:
        """The checkpoint of this name, computed first if there is none."""
        result = self.load(name, kind)
        if result is None:
            result = compute()
            self.save(name, result)
        return result


@contextlib.contextmanager
def open_workspace(
    folder: Path, jobs: int | None = None, scheduler: str | None = None, lead: bool = True
) -> Iterator[Workspace]:
    """Lock `folder`, and start `jobs` threads (by default one a core). `scheduler` is a Dask scheduler's address."""
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    cores = os.process_cpu_count() or 1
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
                    connection = connect(scheduler, (folder / "lock").exists)  # this first use imports Dask
                cluster = stack.enter_context(connection)
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        yield Workspace(folder, stack.enter_context(ThreadPoolExecutor(jobs)), jobs, cluster, lead)


@contextlib.contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra which `what` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise StationVoiceError(f"{what} needs {error.name}: install stationvoice with its [{extra}] extra") from None
