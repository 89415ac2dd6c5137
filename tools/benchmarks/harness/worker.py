"""One recogniser in a process of its own, which imports nothing else. Requests and replies are pickled on pipes."""

import os
import pickle
import time
from abc import ABC, abstractmethod
from pathlib import Path

RATE = 16000  # every recogniser gets the same 16-bit mono samples
SAMPLE_BYTES = 2


class Engine(ABC):
    """A recogniser that takes one clip after another. It is ready once it is constructed."""

    @abstractmethod
    def push(self, pcm: bytes, whole: bool) -> None:
        """Take the next block of a clip, or all of it if `whole`."""

    @abstractmethod
    def finish(self) -> str:
        """End the clip, and return the text, which may be empty."""

    def cpu_seconds(self) -> float:
        """The CPU time used so far."""
        return time.process_time()

    def peak_bytes(self) -> int:
        """The peak resident size so far."""
        return memory_bytes(os.getpid())


def memory_bytes(pid: int, field: str = "VmHWM") -> int:
    """A field of /proc/PID/status; by default the peak resident size, which unlike `ru_maxrss` is not inherited."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 1024 * int(fields[field].split()[0])


def cpu_seconds(pid: int) -> float:
    """The CPU time of another process's living threads."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def hear(engine: Engine, blocks: list[bytes]) -> tuple[str, float, float]:
    """Recognise a clip. Return the text, the CPU seconds, and the wall seconds since the last block was pushed."""
    before = engine.cpu_seconds()
    for block in blocks[:-1]:
        engine.push(block, whole=False)
    handed_over = time.perf_counter()
    engine.push(blocks[-1], whole=len(blocks) == 1)
    text = engine.finish()
    latency = time.perf_counter() - handed_over
    return text, engine.cpu_seconds() - before, latency


def main() -> None:
    """The first request makes the engine, and each later one is a clip. Each reply ends with the peak memory."""
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    engine = pickle.load(requests)()
    pickle.dump(None, replies)
    while requests.peek(1):
        pickle.dump((*hear(engine, pickle.load(requests)), engine.peak_bytes()), replies)


if __name__ == "__main__":
    main()
