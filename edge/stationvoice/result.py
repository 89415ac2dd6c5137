"""What recognising one utterance gives."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from stationvoice_bridge.messages import describe_result


class Status(StrEnum):
    ACCEPTED = "accepted"  # act on the first candidate
    CONFIRM = "confirm"  # show the candidates
    REJECTED = "rejected"  # ask again


class Reason(StrEnum):
    """Why an utterance was rejected."""

    NO_SPEECH = "no_speech"
    NOT_A_STATION = "not_a_station"
    NOT_OFFERED = "not_offered"  # a name of the vocabulary, but outside the subset that was asked for
    TOO_QUIET = "too_quiet"
    TOO_NOISY = "too_noisy"
    CLIPPED = "clipped"
    TOO_LONG = "too_long"
    LOST_AUDIO = "lost_audio"
    BAD_AUDIO = "bad_audio"


@dataclass(frozen=True)
class Candidate:
    kind: str
    code: str
    name: str
    confidence: float


@dataclass(frozen=True)
class Result:
    status: Status
    reason: Reason | None = None
    confidence: float = 0.0
    candidates: tuple[Candidate, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The form that `recognize --json` prints."""
        return {
            "status": self.status.value,
            "reason": self.reason and self.reason.value,
            "confidence": self.confidence,
            "candidates": [asdict(candidate) for candidate in self.candidates],
        }

    def __str__(self) -> str:
        return describe_result(self.as_dict())
