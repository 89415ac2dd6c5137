"""Running a recogniser over labelled clips, and counting what happened."""

import collections
import contextlib
import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from stationvoice.bundle.format import Model
from stationvoice.decoder.vocabulary import Entry
from stationvoice.recognizer import Recognizer
from stationvoice.result import Result, Status
from stationvoice_tools.g2p.normalisation import PronunciationError, normalise
from stationvoice_tools.stations.names import written_forms

Clip = tuple[str, np.ndarray, int]  # its text, samples and rate

_Z_95 = 1.959964
_CONFUSIONS = 10


class Rate(Struct, frozen=True):
    """A proportion with its 95% Wilson interval, which are `None` where there was nothing to count."""

    count: int
    total: int
    rate: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, events: Iterable[bool]) -> Rate:
        happened = list(events)
        count, total = sum(happened), len(happened)
        if not total:
            return cls(0, 0, None, None)
        centre = (count + _Z_95**2 / 2) / (total + _Z_95**2)
        reach = _Z_95 * math.sqrt(count * (total - count) / total + _Z_95**2 / 4) / (total + _Z_95**2)
        return cls(count, total, count / total, (round(max(0, centre - reach), 4), round(centre + reach, 4)))

    def __str__(self) -> str:
        if self.interval is None:
            return "no such clips"
        return f"{self.rate:.1%} ({self.interval[0]:.1%} to {self.interval[1]:.1%}), {self.count} of {self.total}"


def before_and_after(label: str, before: Rate, after: Rate) -> str:
    return f"{label:20}before {before}\n{'':20}after  {after}"


class Confusion(Struct, frozen=True):
    said: str
    heard: str
    count: int


class Summary(Struct, frozen=True):
    accuracy: Rate  # the first candidate is right, whatever the status
    accepted_right: Rate
    accepted_wrong: Rate
    offered: Rate  # accepted and right, or among those to confirm
    impostors_accepted: Rate
    calibration_error: float  # expected, over ten bins of confidence
    statuses: dict[str, int]
    audio_seconds: float
    cpu_seconds: float
    cpu_per_audio_second: float | None
    confusions: list[Confusion]


class Outcome(NamedTuple):
    text: str
    codes: frozenset[str]  # the right answers; none for an impostor
    result: Result
    audio_seconds: float
    cpu_seconds: float

    @property
    def right(self) -> bool:
        return bool(self.result.candidates) and self.result.candidates[0].code in self.codes

    @property
    def accepted(self) -> bool:
        return self.result.status is Status.ACCEPTED

    @property
    def offered(self) -> bool:
        if self.result.status is Status.CONFIRM:
            return any(candidate.code in self.codes for candidate in self.result.candidates)
        return self.accepted and self.right


class Run(NamedTuple):
    """One bundle on a manifest."""

    name: str
    model: Model
    outcomes: list[Outcome]


class AnswerKey:
    """A clip's text is an entry's name, or else another form of one: 울산 or 통도사 for 울산(통도사)."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._names: dict[str, set[str]] = collections.defaultdict(set)
        self._forms: dict[str, set[str]] = collections.defaultdict(set)
        for entry in entries:
            self._names[_key(entry.name)].add(entry.code)
            with contextlib.suppress(PronunciationError):
                for form in (entry.name + "역", *written_forms(entry.name)):
                    self._forms[_key(form)].add(entry.code)

    def codes(self, text: str) -> frozenset[str]:
        return frozenset(self._names.get(_key(text)) or self._forms.get(_key(text)) or ())


def _key(text: str) -> str:
    return normalise(text).replace(" ", "").strip(".,!?").casefold()


def run_clip(recognizer: Recognizer, key: AnswerKey, text: str, samples: np.ndarray, rate: int) -> Outcome:
    """CPU time runs from samples in memory to the decision."""
    started = time.process_time()
    result = recognizer.recognize(samples, rate)
    spent = time.process_time() - started
    return Outcome(text, key.codes(text), result, len(samples) / rate, spent)


def run_clips(recognizer: Recognizer, clips: Iterable[Clip]) -> list[Outcome]:
    key = AnswerKey(recognizer.bundle.vocabulary.entries)
    return [run_clip(recognizer, key, *clip) for clip in clips]


def confidence_bins(confidences: ArrayLike) -> np.ndarray:
    """Which tenth each lies in."""
    return np.minimum(np.multiply(confidences, 10), 9).astype(int)


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    bins = confidence_bins(confidences)
    return float(np.abs(np.bincount(bins, np.subtract(confidences, right))).sum()) / max(1, len(bins))


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    known = [outcome for outcome in outcomes if outcome.codes]
    mistakes = collections.Counter(
        (o.text, o.result.candidates[0].name if o.result.candidates else f"({o.result.reason})")
        for o in known
        if not o.right
    )
    audio, cpu = sum(o.audio_seconds for o in outcomes), sum(o.cpu_seconds for o in outcomes)
    return Summary(
        accuracy=Rate.of(o.right for o in known),
        accepted_right=Rate.of(o.accepted and o.right for o in known),
        accepted_wrong=Rate.of(o.accepted and not o.right for o in known),
        offered=Rate.of(o.offered for o in known),
        impostors_accepted=Rate.of(o.accepted for o in outcomes if not o.codes),
        calibration_error=round(
            calibration_error([o.result.confidence for o in outcomes], [o.right for o in outcomes]), 4
        ),
        statuses={status.value: sum(o.result.status is status for o in outcomes) for status in Status},
        audio_seconds=round(audio, 3),
        cpu_seconds=round(cpu, 4),
        cpu_per_audio_second=round(cpu / audio, 6) if audio else None,
        confusions=[Confusion(*pair, count) for pair, count in mistakes.most_common(_CONFUSIONS)],
    )
