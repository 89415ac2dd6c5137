"""What recognising one utterance gives."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from stationvoice_bridge.cli.display import describe_result


class Status(StrEnum):
    """What to do with a result."""

    ACCEPTED = "accepted"  # act on the first candidate
    CONFIRM = "confirm"  # show the candidates
    REJECTED = "rejected"  # ask again


class Reason(StrEnum):
    """Why an utterance was rejected."""

    NO_SPEECH = "no_speech"
    NOT_A_STATION = "not_a_station"
    NOT_A_REQUEST = "not_a_request"  # its counterpart for a whole request
    NOT_OFFERED = "not_offered"  # a name of the vocabulary, but outside the subset that was asked for
    TOO_QUIET = "too_quiet"
    TOO_NOISY = "too_noisy"
    CLIPPED = "clipped"
    TOO_LONG = "too_long"
    TOO_EARLY = "too_early"  # it began before the guard time was over, so its start is missing
    LOST_AUDIO = "lost_audio"
    BAD_AUDIO = "bad_audio"


@dataclass(frozen=True)
class Candidate:
    """One thing that may have been said, and the probability that it was."""

    kind: str  # `station` or `command`; in a whole request, the slot
    code: str
    name: str
    confidence: float


@dataclass(frozen=True)
class Result:
    """The decision on one utterance. `candidates` are best first, and `confidence` is that of the first."""

    status: Status
    reason: Reason | None = None
    confidence: float = 0.0
    candidates: tuple[Candidate, ...] = ()
    text: str = ""  # these two are for a whole request only
    slots: dict[str, str | int] | None = None

    def as_request(self, sentence: bool = True) -> Result:
        """The form of a whole request's result, if `sentence`: a rejected one has empty slots and no candidates."""
        return replace(self, candidates=(), slots={}) if sentence and self.status is Status.REJECTED else self

    def as_dict(self) -> dict[str, Any]:
        """The form that `recognize --json` prints."""
        return {
            "status": self.status.value,
            "reason": self.reason and self.reason.value,
            "confidence": self.confidence,
            "candidates": [asdict(candidate) for candidate in self.candidates],
            **({} if self.slots is None else {"text": self.text, "slots": dict(self.slots)}),
        }

    def __str__(self) -> str:
        return describe_result(self.as_dict())
