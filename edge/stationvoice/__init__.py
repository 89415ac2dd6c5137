"""Offline recognition of Korean station names: `Recognizer.load().recognize(samples, rate)`."""

from typing import TYPE_CHECKING, Any

from stationvoice.errors import AudioError, FormatError, StationVoiceError
from stationvoice.result import Candidate, Reason, Result, Status

if TYPE_CHECKING:
    from stationvoice.recognizer import Recognizer

__all__ = ["AudioError", "Candidate", "FormatError", "Reason", "Recognizer", "Result", "StationVoiceError", "Status"]


def __getattr__(name: str) -> Any:
    if name != "Recognizer":
        raise AttributeError(f"module 'stationvoice' has no attribute '{name}'")
    from stationvoice.recognizer import Recognizer  # brings in numba, which `--help` should not wait for

    return Recognizer
