"""One recogniser in a process of its own, which imports nothing else. Requests and replies are pickled on pipes."""

import os
import pickle
import time
from abc import ABC, abstractmethod
from pathlib import Path

RATE = 16000  # every recogniser gets the same 16-bit mono samples
SAMPLE_BYTES = 2


class Listener(ABC):
    """Hears one clip after another. It is ready for the first once it is made."""

    @abstractmethod
    def push(self, pcm: bytes, whole: bool) -> None:
        """The next block of a clip, or the `whole` of it."""

    @abstractmethod
    def finish(self) -> str:
        """What it heard, if anything."""

    def cpu_seconds(self) -> float:
        return time.process_time()

    def peak_bytes(self) -> int:
        return memory_bytes(os.getpid())


def memory_bytes(pid: int, field: str = "VmHWM") -> int:
    """By default the peak resident size. Unlike `ru_maxrss`, it owes nothing to the parent."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return 1024 * int(fields[field].split()[0])


def cpu_seconds(pid: int) -> float:
    """Of another process's living threads."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def hear(listener: Listener, blocks: list[bytes]) -> tuple[str, float, float]:
    """The text, CPU seconds in all, and wall seconds from handing over the last block."""
    before = listener.cpu_seconds()
    for block in blocks[:-1]:
        listener.push(block, whole=False)
    handed_over = time.perf_counter()
    listener.push(blocks[-1], whole=len(blocks) == 1)
    text = listener.finish()
    latency = time.perf_counter() - handed_over
    return text, listener.cpu_seconds() - before, latency


def main() -> None:
    """The first request makes the listener, and each later one is a clip. Each reply ends with the peak memory."""
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    listener = pickle.load(requests)()
    pickle.dump(None, replies)
    while requests.peek(1):
        pickle.dump((*hear(listener, pickle.load(requests)), listener.peak_bytes()), replies)


if __name__ == "__main__":
    main()
