"""One turn of listening: finding where the passenger starts and stops.

    guard -> a quiet moment -> waiting -> onset -> speech -> pause -> result
                                  ^                            |
                                  +---- it was not speech -----+

Levels propose, and the recogniser disposes. It runs early in each pause, while the pause is still being waited out.
It says whether there was speech at all, and whether more is to be expected.
"""

import collections
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from stationvoice.audio.noise_tracker import FRAME_SECONDS, NoiseTracker, Thresholds, heights
from stationvoice.audio.sources import Block
from stationvoice.recognizer import DecodedUtterance, Recognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

# In frames of 20 ms.
_PRE_ROLL = 18  # kept from before the onset, for soft consonants
_QUIET_FIRST = 10  # a sound that was going on as the guard time ended is the prompt's, until it pauses this long
_ONSET_WINDOW, _ONSET_FRAMES = 5, 3  # a click is shorter
_EARLY = 3  # the recogniser runs this long before a pause is over
_WAITING_SLACK = 6  # an onset may be noticed this much later: less than the shortest name and pause
_MAX_FRAMES = round(MAX_SPEECH_SECONDS / FRAME_SECONDS) - 1
_THRESHOLD_AGE = 10
_PEAK_SHARE = 0.42  # of the way from the background up to the utterance's peak: less is its echo, or someone else
_FAINT_DB = 5.0  # a sound that peaks less far over the onset level, and is no name, is taken for background
_FAINT_CONFIDENCE = 0.25


@dataclass(frozen=True)
class EndpointSettings:
    onset_db: float = 5.0  # the least rise over the background that starts an utterance
    pause_ms: int = 260  # that ends one
    long_pause_ms: int = 720  # that ends one after a filler or a name that begins another, or a whole request


class Endpointer:
    """Feed it the frames that `NoiseTracker.add` gives, until `over`. Its clock is the audio."""

    def __init__(
        self,
        recognizer: Recognizer,
        noise_tracker: NoiseTracker,
        settings: EndpointSettings,
        guard: float = 0.0,
        timeout: float = np.inf,
        codes: Set[str] | None = None,
        sentence: bool = False,
    ) -> None:
        self._recognizer, self._noise_tracker, self._settings, self._codes = recognizer, noise_tracker, settings, codes
        self._guard, self._deadline = guard / FRAME_SECONDS, (guard + timeout) / FRAME_SECONDS
        self._pause, self._long_pause = (
            ms / 1000 / FRAME_SECONDS for ms in (settings.pause_ms, settings.long_pause_ms)
        )
        if sentence:  # people stop to think between the parts of a request
            self._pause = self._long_pause
        self.sentence = sentence
        self.over = self.heard_sound = self.waited_for_more = False
        self.result: Result | None = None  # still None once over: it timed out
        self._elapsed = self._quiet = self._look_at = 0
        self._since_loss = np.inf
        self._frames: list[np.ndarray] = []
        self._recent: collections.deque[float] = collections.deque(maxlen=_ONSET_WINDOW)
        self._peak: float | None = None  # while there is speech
        self._decoded: DecodedUtterance | None = None
        self._armed = False
        self._thresholds: Thresholds | None = None
        if len(noise_tracker.bands):
            self._thresholds = noise_tracker.thresholds(settings.onset_db)
            for height in heights(noise_tracker.bands[-2 * _QUIET_FIRST :], self._thresholds.noise).tolist():
                self._count_quiet(height, self._thresholds.onset)

    @property
    def quiet_seconds(self) -> float:
        return self._quiet * FRAME_SECONDS

    @property
    def slack_seconds(self) -> float:
        """So much more audio may gather before it is pushed, and no result will come later for it."""
        if self._peak is None:
            return _WAITING_SLACK * FRAME_SECONDS
        return max(0, self._look_at - self._quiet) * FRAME_SECONDS

    @property
    def samples(self) -> np.ndarray:
        """The utterance so far, from a little before its onset."""
        return np.concatenate(self._frames)

    def push(self, block: Block) -> None:
        """Passes the block on to the background too."""
        frames, bands = self._noise_tracker.add(block.samples)
        if block.lost_before:
            self._since_loss = 0
        for frame, powers in zip(frames, bands, strict=True):
            if self.over:
                break
            if self._thresholds is None or self._elapsed % _THRESHOLD_AGE == 0:
                self._thresholds = self._noise_tracker.thresholds(self._settings.onset_db)
            self._elapsed += 1
            self._since_loss += 1
            self._frames.append(frame)
            step = self._wait if self._peak is None else self._follow
            step(float(heights(powers[None], self._thresholds.noise)[0]), self._thresholds)

    def lose_audio(self) -> None:
        """End the listen, because the rest of the audio will not come."""
        self.reject(Reason.LOST_AUDIO)

    def reject(self, reason: Reason) -> Result:
        """End the turn."""
        self.result, self.over = Result(Status.REJECTED, reason).as_request(self.sentence), True
        return self.result

    def _count_quiet(self, height: float, threshold: float) -> None:
        """It takes two loud frames in a row to break a pause."""
        loud = height > threshold and bool(self._recent) and self._recent[-1] > threshold
        self._recent.append(height)
        self._quiet = 0 if loud else self._quiet + 1

    def _wait(self, height: float, thresholds: Thresholds) -> None:
        self._count_quiet(height, thresholds.onset)
        del self._frames[: -_PRE_ROLL if self._armed else -_QUIET_FIRST]
        if not self._armed:
            self._armed = self._elapsed >= self._guard and self._quiet >= _QUIET_FIRST
        elif sum(recent > thresholds.onset for recent in self._recent) >= _ONSET_FRAMES:
            self._peak, self._quiet, self._look_at, self.heard_sound = max(self._recent), 0, 0, True
        self.over = self._peak is None and self._elapsed >= self._deadline

    def _follow(self, height: float, thresholds: Thresholds) -> None:
        self._peak = max(self._peak or height, height)
        self._count_quiet(
            height, max(thresholds.hold, thresholds.typical + _PEAK_SHARE * (self._peak - thresholds.typical))
        )
        if len(self._frames) >= _MAX_FRAMES:
            self.reject(Reason.TOO_LONG)
        elif self._quiet <= 1:
            self._decoded, self._look_at = None, max(2, round(self._pause) - _EARLY)
        elif self._quiet == self._look_at:
            self._decoded = self._hear()
            if self._decoded.cut_short and self._quiet < self._long_pause:  # the name goes on, under the noise
                self._decoded, self._look_at = None, self._quiet + _EARLY
            elif self._is_background(self._decoded.result, faint=self._peak < thresholds.onset + _FAINT_DB):
                self._peak = self._decoded = None
                del self._frames[: -self._quiet]
        if self._decoded and self._quiet >= (self._long_pause if self._decoded.expects_more else self._pause):
            self.result, self.waited_for_more, self.over = self._decoded.result, self._decoded.expects_more, True
            if self._since_loss < len(self._frames):
                self.reject(Reason.LOST_AUDIO)

    def _hear(self) -> DecodedUtterance:
        stream = self._recognizer.stream(self._noise_tracker.rate, self._codes, sentence=self.sentence)
        stream.push(self.samples)
        return stream.decoded()

    @staticmethod
    def _is_background(result: Result, faint: bool) -> bool:
        return result.reason is Reason.NO_SPEECH or (faint and result.confidence < _FAINT_CONFIDENCE)
