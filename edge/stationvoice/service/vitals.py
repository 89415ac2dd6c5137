"""What Linux tells of this process and this board."""

import contextlib
import re
from pathlib import Path

_THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")


def vital_signs() -> dict[str, float | None]:
    """This process's resident memory, and the board's temperature; `None` where the system does not tell."""
    signs: dict[str, float | None] = {"memory_mb": None, "temperature_c": None}
    with contextlib.suppress(OSError, IndexError):
        kibibytes = re.findall(rb"VmRSS:\s*(\d+)", Path("/proc/self/status").read_bytes())[0]
        signs["memory_mb"] = round(int(kibibytes) * 1024 / 1e6)
    with contextlib.suppress(OSError, ValueError):
        signs["temperature_c"] = int(_THERMOMETER.read_text()) / 1000
    return signs
