"""The thread for whatever is slow or touches the disk, so that no sale waits for it."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stationvoice.errors import StationVoiceError
from stationvoice.service.startup import return_freed_memory
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol.messages import Message

log = logging.getLogger(__name__)

type Task = Callable[[], None]

_MAX_JOBS = 4  # running or waiting


class Worker:
    """Runs jobs one at a time, in order. `post` queues a task for the main loop, from any thread."""

    def __init__(self, post: Callable[[Task], None]) -> None:
        self.post = post
        self.closing = False  # a long job should check this, and stop
        self._executor = ThreadPoolExecutor(1)
        self._jobs = 0

    @property
    def is_idle(self) -> bool:
        """Whether no job is running or waiting."""
        return not self._jobs

    def submit(self, job: Callable[[], Message], on_done: Callable[[Message | Refused], None] | None = None) -> None:
        """Queue `job`, from the main loop. Raises `Refused` if too many are waiting.

        `on_done` then runs on the main loop, with the job's reply, or with its exception as a refusal.
        """
        if self._jobs >= _MAX_JOBS:
            raise Refused("busy", "too many requests are waiting")

        def run() -> None:
            outcome = _outcome(job)
            self.post(lambda: finish(outcome))

        def finish(outcome: Message | Refused) -> None:
            self._jobs -= 1
            return_freed_memory()
            if on_done:
                on_done(outcome)

        self._jobs += 1
        self._executor.submit(run)

    def close(self) -> None:
        """Drop the waiting jobs, and wait for the running one."""
        self.closing = True
        self._executor.shutdown(cancel_futures=True)


def _outcome(job: Callable[[], Message]) -> Message | Refused:
    try:
        return job()
    except Refused as refusal:
        return refusal
    except Exception as error:
        detail = str(error) or type(error).__name__
        log.error("failed: %s", detail, exc_info=not isinstance(error, StationVoiceError | OSError))
        return Refused("failed", detail)
