"""The endpointer: three rules over the near-speech detector's log odds. It knows nothing of decoding.

    onset       enough active steps start a segment
    pause       `pause_ms` without one ends the segment, which is then scored
    long pause  `long_pause_ms` without a new segment ends the utterance

Time is counted in steps of 20 ms, from the start of the listen. Earlier audio has negative times.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stationvoice.audio.steps import STEP_SECONDS
from stationvoice.endpoint.detector import DELAYS
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

MAX_STEPS = round(MAX_SPEECH_SECONDS / STEP_SECONDS)
ACTIVE_ODDS = -1.0  # low, so that no passenger is missed; the segment as a whole is judged afterwards
_ONSET_STEPS = 4  # a click is shorter
_PROMPT_PAUSE_STEPS = 7  # ends a segment that began in the guard time, so that a quick passenger is not joined to it
_NEARNESS_STEPS = 8  # the least that a segment is judged by
_REVISION_STEPS = 4  # a revised estimate may move an end this much earlier
_MISSING_ODDS = -1.5  # stand in for the steps that a shorter one lacks
_KEPT_STEPS = MAX_STEPS + 200
_ESTIMATED = -1 - np.array(DELAYS)  # which of the kept steps the detector's output is about


@dataclass(frozen=True)
class EndpointSettings:
    """docs/service.md explains each."""

    onset_db: float = 5.0  # the least rise over the background that counts as speech
    pause_ms: int = 240
    long_pause_ms: int = 780


class Segment(NamedTuple):
    """Steps of speech with no pause among them."""

    start: int
    end: int


def steps_in(seconds: float) -> int:
    """The nearest number of steps."""
    return round(seconds / STEP_SECONDS)


class Endpointer:
    """Finds segments as the detector's estimates arrive and are revised."""

    def __init__(self, settings: EndpointSettings, guard: int, now: int) -> None:
        """`guard` is the step at which the guard time ends, and `now` is the first step that it will be given."""
        self._pause, self.long_pause = steps_in(settings.pause_ms / 1000), steps_in(settings.long_pause_ms / 1000)
        self._guard, self.now = guard, now
        self._odds = np.full((2, _KEPT_STEPS), -np.inf)  # lenient and strict; the last is of the step before `now`
        self._searched_from = now
        self.open: Segment | None = None  # activity that has not paused yet

    def step(self, odds: np.ndarray, lenient: np.ndarray | None = None) -> Segment | None:
        """Take one step's log odds, one for each delay. Gives the segment that a pause has now ended, if any.

        Segments are found from the `lenient` odds, which give a sound the benefit of the doubt.
        """
        self._odds[:, :-1] = self._odds[:, 1:]
        self._odds[:, -1] = -np.inf
        self._odds[:, _ESTIMATED] = odds if lenient is None else lenient, odds
        self.now += 1
        first = max(self._searched_from, min(self.open.start if self.open else self.now, self.now - 1 - max(DELAYS)))
        first = max(first, self.now - MAX_STEPS)
        active = first + np.flatnonzero(self._between(first, self.now) > ACTIVE_ODDS)
        self.open = None
        if not len(active):
            return None
        # Activity that reaches the step just revised may go on in the next revision.
        horizon = active[-1] if self.now - 1 - active[-1] in DELAYS else self.now
        pauses = np.flatnonzero(np.diff(active, append=horizon) > self._pause_after(active[0]))
        if not len(pauses):
            self.open = Segment(int(active[0]), int(active[-1]) + 1)
            return None
        self._searched_from = int(active[pauses[0]]) + 1
        if pauses[0] + 1 < len(active):
            self.open = Segment(int(active[pauses[0] + 1]), int(active[-1]) + 1)
        return Segment(int(active[0]), self._searched_from) if pauses[0] + 1 >= _ONSET_STEPS else None

    @property
    def is_speech_under_way(self) -> bool:
        """Whether the open activity is long and near enough to tell the controller of."""
        return self.open is not None and int((self._between(*self.open, strict=True) > 0).sum()) >= _ONSET_STEPS

    @property
    def heard_lately(self) -> bool:
        """Whether the detector itself has found near speech within its longest delay."""
        return bool(self._between(self.now - max(DELAYS), self.now, strict=True).max() > 0)

    def has_finished(self, end: int) -> bool:
        """Whether a long pause has followed speech that ended at `end`."""
        if self.now - end < self.long_pause or not (self.open and self.is_one_utterance(end, self.open.start)):
            return self.now - end >= self.long_pause
        # Activity that has had time to become speech, and has not, is not waited for.
        odds = self._between(*self.open)
        return self.now - self.open.start > 2 * _ONSET_STEPS and int((odds > 0).sum()) < _ONSET_STEPS

    def is_one_utterance(self, end: int, start: int) -> bool:
        """Whether less than a long pause lies between these steps."""
        return start - end < self.long_pause

    def steps_to_wait(self, end: int | None) -> int | None:
        """How soon a rule could next apply, after speech that ended at `end`. `None` if nothing is under way."""
        if self.open:
            return max(0, self.open.end + self._pause_after(self.open.start) - self.now - _REVISION_STEPS)
        return None if end is None else max(0, end + self.long_pause - self.now)

    def nearness(self, segment: Segment, strict: bool = True) -> float:
        """The log odds that a segment was spoken at the machine, by its likelier steps."""
        count = max(_NEARNESS_STEPS, (segment.end - segment.start) // 3)
        odds = np.pad(
            self._between(*segment, strict),
            (0, max(0, count - segment.end + segment.start)),
            constant_values=_MISSING_ODDS,
        )
        return float(np.sort(odds)[-count:].mean())

    def core(self, segment: Segment) -> Segment:
        """The segment without the doubtful steps at its edges."""
        odds = self._between(*segment)
        sure = np.flatnonzero(odds >= min(0.0, odds.max()))
        return Segment(segment.start + int(sure[0]), segment.start + int(sure[-1]) + 1)

    def _pause_after(self, start: int) -> int:
        return min(self._pause, _PROMPT_PAUSE_STEPS) if start < self._guard else self._pause

    def _between(self, start: int, end: int, strict: bool = False) -> np.ndarray:
        return self._odds[int(strict), _KEPT_STEPS + start - self.now : _KEPT_STEPS + end - self.now]
