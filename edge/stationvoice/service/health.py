"""How an operator sees that the service is well: a bounded log, and notifications to systemd."""

import collections
import contextlib
import logging
import logging.handlers
import os
import socket

import platformdirs

READY = "ready on"  # logged, with the ports' names, once the service takes requests
_LOG_BYTES, _OLD_LOGS = 256 << 10, 3
_LOG_LINES, _LINE_LENGTH = 500, 300


class RecentLog(logging.Handler):
    """A log handler that keeps the last lines in memory, for `diag log`."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: collections.deque[str] = collections.deque(maxlen=_LOG_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.extend(line[:_LINE_LENGTH] for line in self.format(record).splitlines())


def start_logging() -> RecentLog:
    """Log to stderr, to the `RecentLog` that is returned, and to at most 1 MB of files if they can be written."""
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


def notify_systemd(state: str) -> None:
    """Send `state`, such as `READY=1`, as sd_notify(3) does. Without systemd, do nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
