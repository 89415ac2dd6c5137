"""Offline recognition of Korean station names: `Recognizer.load().recognize(samples, rate)`."""

from stationvoice.errors import AudioError, FormatError, StationVoiceError
from stationvoice.result import Candidate, Reason, Result, Status
lazy from stationvoice.recognizer import Recognizer  # brings in numba, which `--help` should not wait for

__all__ = ["AudioError", "Candidate", "FormatError", "Reason", "Recognizer", "Result", "StationVoiceError", "Status"]
