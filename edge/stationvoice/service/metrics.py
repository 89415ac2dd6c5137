"""The figures that `diag status` reports: counts of listens, latency, memory and temperature."""

import collections
import contextlib
import re
import time
from pathlib import Path

import numpy as np

from stationvoice.result import Result

_LATENCIES = 1000  # the percentiles cover this many of the last results
_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")


class Counters:
    """Counts of how listens ended and why requests were refused, since the service started."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self.endings: collections.Counter[str] = collections.Counter()
        self.refusals: collections.Counter[str] = collections.Counter()
        self._reasons: collections.Counter[str] = collections.Counter()
        self._waited_for_more = 0
        self._latencies: collections.deque[float] = collections.deque(maxlen=_LATENCIES)

    def count_result(self, result: Result, latency: float | None, waited_for_more: bool) -> None:
        """Count a result. `latency` is in seconds from the end of speech, or `None` if that is not known.

        `waited_for_more` says that the passenger went on after a pause.
        """
        self._waited_for_more += waited_for_more
        self.endings[result.status.value] += 1
        if result.reason:
            self._reasons[result.reason.value] += 1
        if latency is not None:
            self._latencies.append(latency)

    def report(self) -> dict[str, object]:
        """Return the counts and the latency percentiles, as fields of the reply to `status`."""
        ranks = (50, 95, 99) if self._latencies else ()
        return {
            "uptime_s": round(time.monotonic() - self._started),
            **memory_and_temperature(),
            "listens": dict(self.endings),
            "reasons": dict(self._reasons),
            "refusals": dict(self.refusals),
            "waited_for_more": self._waited_for_more,
            "latency_ms": {f"p{rank}": round(1000 * float(np.percentile(self._latencies, rank))) for rank in ranks},
        }


def memory_and_temperature() -> dict[str, float | None]:
    """Return this process's resident memory and the board's temperature, each `None` where Linux does not give it."""
    readings: dict[str, float | None] = {"memory_mb": None, "temperature_c": None}
    with contextlib.suppress(OSError, IndexError):
        kibibytes = re.findall(rb"VmRSS:\s*(\d+)", Path("/proc/self/status").read_bytes())[0]
        readings["memory_mb"] = round(int(kibibytes) * 1024 / 1e6)
    with contextlib.suppress(OSError, ValueError):
        readings["temperature_c"] = int(_THERMOMETER.read_text()) / 1000
    return readings
