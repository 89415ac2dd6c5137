"""Running a recogniser over labelled clips, and counting what happened."""

import collections
import contextlib
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike
lazy from scipy.stats import binomtest  # slow to import

from stationvoice.bundle.format import Model
from stationvoice.decoder.vocabulary import Entry
from stationvoice.recognizer import Recognizer
from stationvoice.result import Result, Status
from stationvoice_tools.g2p.normalisation import PronunciationError, normalise
from stationvoice_tools.stations.names import written_forms

type Clip = tuple[str, np.ndarray, int]  # its text, samples and rate

_CONFUSIONS = 10


class Rate(Struct, frozen=True):
    """A proportion and its 95% Wilson score interval. Both are `None` if `total` is 0."""

    count: int
    total: int
    rate: float | None
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, events: Iterable[bool]) -> Rate:
        """The proportion of `events` that are true."""
        happened = list(events)
        count, total = sum(happened), len(happened)
        if not total:
            return cls(0, 0, None, None)
        low, high = binomtest(count, total).proportion_ci(method="wilson")
        return cls(count, total, count / total, (round(float(low), 4), round(float(high), 4)))

    def __str__(self) -> str:
        if self.interval is None:
            return "no such clips"
        return f"{self.rate:.1%} ({self.interval[0]:.1%} to {self.interval[1]:.1%}), {self.count} of {self.total}"


def before_and_after(label: str, before: Rate, after: Rate) -> str:
    """Two printable lines that compare a rate before and after a change."""
    return f"{label:20}before {before}\n{'':20}after  {after}"


class Confusion(Struct, frozen=True):
    """How often one text was recognised as one wrong name."""

    said: str
    heard: str
    count: int


class Summary(Struct, frozen=True):
    """The figures that `evaluate` prints. The first four rates count only clips whose text is in the vocabulary."""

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
    """The result of recognising one labelled clip."""

    text: str
    codes: frozenset[str]  # the right answers; none for an impostor
    result: Result
    audio_seconds: float
    cpu_seconds: float

    @property
    def right(self) -> bool:
        """Whether the first candidate is right, whatever the status."""
        return bool(self.result.candidates) and self.result.candidates[0].code in self.codes

    @property
    def accepted(self) -> bool:
        """Whether the result was accepted, rightly or not."""
        return self.result.status is Status.ACCEPTED

    @property
    def offered(self) -> bool:
        """Whether the right answer was accepted, or is among the candidates to confirm."""
        if self.result.status is Status.CONFIRM:
            return any(candidate.code in self.codes for candidate in self.result.candidates)
        return self.accepted and self.right


class Run(NamedTuple):
    """One bundle's outcomes on a manifest."""

    name: str
    model: Model
    outcomes: list[Outcome]


class AnswerKey:
    """Maps a clip's text to entries, by their names or else their other forms: 울산 or 통도사 for 울산(통도사)."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._names: dict[str, set[str]] = collections.defaultdict(set)
        self._forms: dict[str, set[str]] = collections.defaultdict(set)
        for entry in entries:
            self._names[_key(entry.name)].add(entry.code)
            with contextlib.suppress(PronunciationError):
                for form in (entry.name + "역", *written_forms(entry.name)):
                    self._forms[_key(form)].add(entry.code)

    def codes(self, text: str) -> frozenset[str]:
        """The codes that are right for `text`. There are none for an impostor."""
        return frozenset(self._names.get(_key(text)) or self._forms.get(_key(text)) or ())


def _key(text: str) -> str:
    return normalise(text).replace(" ", "").strip(".,!?").casefold()


def run_clip(recognizer: Recognizer, key: AnswerKey, text: str, samples: np.ndarray, rate: int) -> Outcome:
    """Recognise one clip. CPU time is measured from samples in memory to the decision."""
    started = time.process_time()
    result = recognizer.recognize(samples, rate)
    spent = time.process_time() - started
    return Outcome(text, key.codes(text), result, len(samples) / rate, spent)


def run_clips(recognizer: Recognizer, clips: Iterable[Clip]) -> list[Outcome]:
    """Recognise each clip, and judge it against the recogniser's own vocabulary."""
    key = AnswerKey(recognizer.bundle.vocabulary.entries)
    return [run_clip(recognizer, key, *clip) for clip in clips]


def confidence_bins(confidences: ArrayLike) -> np.ndarray:
    """The index, 0 to 9, of each confidence's equal-width bin."""
    return np.minimum(np.multiply(confidences, 10), 9).astype(int)


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The expected calibration error (ECE) over ten equal-width bins."""
    bins = confidence_bins(confidences)
    return float(np.abs(np.bincount(bins, np.subtract(confidences, right))).sum()) / max(1, len(bins))


def summarise(outcomes: Sequence[Outcome]) -> Summary:
    """Count the outcomes of a run."""
    known = [outcome for outcome in outcomes if outcome.codes]
    mistakes = collections.Counter(
        (o.text, o.result.candidates[0].name if o.result.candidates else f"({o.result.reason})")
        for o in known
        if not o.right
    )
    audio, cpu = sum(o.audio_seconds for o in outcomes), sum(o.cpu_seconds for o in outcomes)
    error = calibration_error([o.result.confidence for o in outcomes], [o.right for o in outcomes])
    return Summary(
        accuracy=Rate.of(o.right for o in known),
        accepted_right=Rate.of(o.accepted and o.right for o in known),
        accepted_wrong=Rate.of(o.accepted and not o.right for o in known),
        offered=Rate.of(o.offered for o in known),
        impostors_accepted=Rate.of(o.accepted for o in outcomes if not o.codes),
        calibration_error=round(error, 4),
        statuses={status.value: sum(o.result.status is status for o in outcomes) for status in Status},
        audio_seconds=round(audio, 3),
        cpu_seconds=round(cpu, 4),
        cpu_per_audio_second=round(cpu / audio, 6) if audio else None,
        confusions=[Confusion(*pair, count) for pair, count in mistakes.most_common(_CONFUSIONS)],
    )
