"""What the service tells of itself: counters, a bounded log, and systemd's watchdog."""

import collections
import contextlib
import logging
import logging.handlers
import os
import socket
import time

import numpy as np
import platformdirs

from stationvoice.result import Result
from stationvoice.service.vitals import vital_signs

_LOG_BYTES, _OLD_LOGS = 256 << 10, 3
_LOG_LINES, _LINE_LENGTH = 500, 300
_LATENCIES = 1000


class Counters:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self.endings: collections.Counter[str] = collections.Counter()
        self.refusals: collections.Counter[str] = collections.Counter()
        self._reasons: collections.Counter[str] = collections.Counter()
        self._waited_for_more = 0
        self._latencies: collections.deque[float] = collections.deque(maxlen=_LATENCIES)

    def count_result(self, result: Result, latency: float | None, waited_for_more: bool) -> None:
        self._waited_for_more += waited_for_more
        self.endings[result.status.value] += 1
        if result.reason:
            self._reasons[result.reason.value] += 1
        if latency is not None and not waited_for_more:
            self._latencies.append(latency)

    def report(self) -> dict[str, object]:
        ranks = (50, 95, 99) if self._latencies else ()
        return {
            "uptime_s": round(time.monotonic() - self._started),
            **vital_signs(),
            "listens": dict(self.endings),
            "reasons": dict(self._reasons),
            "refusals": dict(self.refusals),
            "waited_for_more": self._waited_for_more,
            "latency_ms": {f"p{rank}": round(1000 * float(np.percentile(self._latencies, rank))) for rank in ranks},
        }


class RecentLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: collections.deque[str] = collections.deque(maxlen=_LOG_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.extend(line[:_LINE_LENGTH] for line in self.format(record).splitlines())


def start_logging() -> RecentLog:
    """To stderr, to memory for `diag log`, and to at most 1 MB of files if there is somewhere to write them."""
    logger, recent = logging.getLogger("stationvoice"), RecentLog()
    handlers: list[logging.Handler] = [recent, logging.StreamHandler()]
    path = platformdirs.user_log_path("stationvoice") / "service.log"
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.handlers.RotatingFileHandler(path, "a", _LOG_BYTES, _OLD_LOGS, "utf-8"))
        recent.lines.extend(line[:_LINE_LENGTH] for line in path.read_text("utf-8", "replace").splitlines())
    for handler in handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logging.raiseExceptions = False  # a full disk must not fill the journal with tracebacks
    return recent


def tell_systemd(state: str) -> None:
    """sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
