"""One listen: from live audio to a result for the passenger at the machine, or to a time-out.

    steps -> near-speech detector -> endpointer -> each segment scored once -> `partial` -> long pause -> `result`

Far speech, noise and the kiosk's own prompt are background: they start no result, and do not use up the listen.
"""

import collections
import dataclasses
import itertools
import math
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from stationvoice.audio.noise_tracker import NoiseTracker
from stationvoice.audio.sources import RATE
from stationvoice.audio.steps import FRAMES_PER_STEP, STEP_SECONDS, Steps
from stationvoice.audio.utterance import Utterance, UtteranceBuffer
from stationvoice.endpoint.detector import DELAYS, Detector, near_odds
from stationvoice.endpoint.endpointer import MAX_STEPS, Endpointer, EndpointSettings, Segment, steps_in
from stationvoice.endpoint.phrases import interpret, to_confirm
from stationvoice.recognizer import Recognizer
from stationvoice.result import Reason, Result, Status

# Of the detector's log odds for a segment.
FAR_ODDS = 0.0  # under this it is background
_FAR_COMMAND_ODDS = -1.0  # the same for a clear command
LIKELY_ODDS = 0.8  # under this it is background too, unless it is a likely name
NEAR_ODDS = 2.6  # under this it is never accepted
_CONTINUATION_ODDS, _AS_LOUD = 5.0, 10 ** (-7 / 10)  # added for a sound within 7 dB of the last phrase
_NEW_SOUND = 8.0  # times the power of the quietest lull since that phrase
_LIKELY_NAME, _CLEAR_NAME = 0.2, 0.6  # confidences
_NOISE_PENALTY, _LOUD_NOISE = 6.0, 10.0  # in log odds, for a sound of so many times the background's power
_ECHO_RANGE_DB = 18.0  # a sound this far under the cancelled prompt is what is left of it

# In steps of 20 ms.
_HISTORY = 150  # that the detector is shown from before the listen
_PRE_ROLL, _POST_ROLL = 14, 12  # scored on either side of a segment, for soft consonants
_GUARD_GRACE = 1  # the detector's error in placing an onset or an end
_LONGEST_SYLLABLES = 25  # a longer sound within the guard time is the prompt
_LONGEST_PROMPT_TAIL = 25  # past the guard time
_REVERBERATION = 8  # after a phrase, in which a loud sound is still that phrase
_LULL = 6
_PREFACE_WAIT = 15  # more are waited after 네 or 아니요, where a name could follow
_WAITING_SLACK = 6  # an onset may be noticed this much later, which is less than the shortest name and pause


class _Step(NamedTuple):
    samples: np.ndarray
    energies: np.ndarray
    power: float
    echo_power: float
    clipped: float


class _Phrase(NamedTuple):
    segment: Segment
    utterance: Utterance
    scores: np.ndarray
    power: float  # the mean of its steps
    is_early: bool  # it began in the guard time
    is_likely: bool  # it is likely a passenger's, or follows one that is


class Listen:
    """A `Listener` for one answer. Its clock is the audio, so it also runs faster than real time."""

    def __init__(
        self,
        recognizer: Recognizer,
        noise_tracker: NoiseTracker,
        settings: EndpointSettings,
        guard: float = 0.0,
        timeout: float = math.inf,
        codes: Set[str] | None = None,
        sentence: bool = False,
    ) -> None:
        """Speech must start within `timeout` seconds after `guard` seconds. Given `codes`, other names are rejected."""
        self._recognizer, self._noise_tracker, self._settings = recognizer, noise_tracker, settings
        self._codes, self._sentence = codes, sentence
        self._requests = recognizer.requests if sentence else None
        self._guard, self._deadline = steps_in(guard), (guard + timeout) / STEP_SECONDS
        self.over = self.heard_speech = False
        self.partial: Result | None = None  # what has been heard so far
        self.result: Result | None = None  # still None once it is over: it timed out
        self._steps: collections.deque[_Step] = collections.deque(maxlen=MAX_STEPS + _PRE_ROLL)
        self._phrases: list[_Phrase] = []
        self._prompt_end = self._lost_at = -MAX_STEPS
        self._cut_end = -MAX_STEPS  # of early speech that ran on past the guard time

        history = noise_tracker.energies[-_HISTORY * FRAMES_PER_STEP :]
        self._detector = Detector()
        self._endpointer = Endpointer(settings, self._guard - _GUARD_GRACE, -len(history) // FRAMES_PER_STEP)
        for odds in near_odds(self._detector.push(history)):
            if segment := self._endpointer.step(odds):
                self._on_segment(segment)

    @property
    def slack_seconds(self) -> float:
        """So much more audio may gather before it is pushed, and neither a partial nor the result comes later."""
        steps = self._endpointer.steps_to_wait(self._speech_end)
        return STEP_SECONDS * (_WAITING_SLACK if steps is None else min(steps, _WAITING_SLACK))

    @property
    def quiet_seconds(self) -> float:
        """Since the passenger's last phrase."""
        return STEP_SECONDS * (self._endpointer.now - (self._speech_end or self._endpointer.now))

    @property
    def samples(self) -> np.ndarray:
        """The passenger's phrases and the pauses between them, at 16 kHz. There must be some."""
        steps = self._between(self._phrases[0].segment.start - _PRE_ROLL, self._phrases[-1].segment.end + _POST_ROLL)
        return np.concatenate([step.samples for step in steps])

    @property
    def partial_text(self) -> str:
        """What has been heard so far, for the screen: the likeliest name, or a request's words. It may be empty."""
        if self.partial is None or self.partial.status is Status.REJECTED:
            return ""
        return self.partial.text or self.partial.candidates[0].name

    @property
    def phrases(self) -> list[Utterance]:
        """What the passenger has said so far, between pauses."""
        return [phrase.utterance for phrase in self._phrases]

    def push(self, steps: Steps) -> None:
        """Take the next steps."""
        if steps.lost_before:
            self._lost_at = self._endpointer.now
        for at, logits in enumerate(self._detector.push(steps.energies)):
            energies = steps.energies[at * FRAMES_PER_STEP :][:FRAMES_PER_STEP]
            self._steps.append(
                _Step(steps.samples[at], energies, steps.powers[at], steps.echo_powers[at], steps.clipped)
            )
            if segment := self._endpointer.step(near_odds(logits), self._lenient_odds(logits)):
                self._on_segment(segment)
            self._check_ending()
            if self.over:
                break

    def lose_audio(self) -> None:
        """End the listen, because the rest of the audio will not come."""
        self.reject(Reason.LOST_AUDIO)

    def reject(self, reason: Reason) -> Result:
        """End the listen with this reason."""
        self.result, self.over = Result(Status.REJECTED, reason).as_request(self._sentence), True
        return self.result

    @property
    def _speech_end(self) -> int | None:
        return self._phrases[-1].segment.end if self._phrases else None

    def _between(self, start: int, end: int) -> list[_Step]:
        """Those of these steps that came after the listen began."""
        first = self._endpointer.now - len(self._steps)
        return list(itertools.islice(self._steps, max(0, start - first), max(0, end - first)))

    def _on_segment(self, segment: Segment) -> None:
        """Sort a segment that has just ended: background, early speech, or a phrase to score."""
        least = FAR_ODDS if self._phrases else _FAR_COMMAND_ODDS
        if self._endpointer.nearness(segment, strict=False) < least or self._is_echo(segment):
            return
        start, end = self._endpointer.core(segment)
        is_early = start < self._guard - _GUARD_GRACE
        if is_early and (start < 0 or end - start > _LONGEST_SYLLABLES):
            self._on_early_speech(segment, start, end)
        elif start <= self._deadline or self._phrases:
            self._score(segment, is_early)

    def _on_early_speech(self, segment: Segment, start: int, end: int) -> None:
        """It is the prompt, or a passenger whose first sounds are lost. Either way it is not recognised."""
        self._prompt_end = end
        if end > self._guard + _GUARD_GRACE and self._endpointer.nearness(segment) >= FAR_ODDS:
            self._cut_end = end
            if start >= 0 or end > self._guard + _LONGEST_PROMPT_TAIL:  # no prompt, so nobody need wait for more
                self._deadline = min(self._deadline, end + self._endpointer.long_pause)

    def _lenient_odds(self, logits: np.ndarray) -> np.ndarray:
        """The detector's odds for each delay, raised where levels say that it may be missing a passenger."""
        now = self._endpointer.now
        powers = np.array([self._steps[-1 - delay].power if delay < len(self._steps) else 0 for delay in DELAYS])
        if self._phrases and self._phrases[-1].is_likely:  # a sound as loud as the passenger just was is theirs too
            last = self._phrases[-1]
            is_later = now - np.array(DELAYS) > last.segment.end + _REVERBERATION
            since = [step.power for step in self._between(last.segment.end, now)]
            lull = np.convolve(since, np.full(_LULL, 1 / _LULL), "valid").min() if len(since) >= _LULL else np.inf
            is_new = powers > max(_AS_LOUD * last.power, _NEW_SOUND * lull)  # which reverberation and noise are not
            return near_odds(logits) + _CONTINUATION_ODDS * (is_later & is_new)
        # A high, drawn-out 네 can pass for a tone. So the recogniser judges loud noise that is not from afar.
        is_loud = powers > _LOUD_NOISE * self._noise_tracker.power
        return near_odds(logits, _NOISE_PENALTY * is_loud if is_loud.any() and not self._endpointer.heard_lately else 0)

    def _is_echo(self, segment: Segment) -> bool:
        """Whether a segment is only what the canceller left of the prompt."""
        steps = self._between(*segment)
        echo, left = sum(step.echo_power for step in steps), sum(step.power for step in steps)
        return bool(left < echo * 10 ** (-_ECHO_RANGE_DB / 10))

    def _score(self, segment: Segment, is_early: bool) -> None:
        """Add a segment to the phrases, and work out the `partial` again."""
        start = max(segment.start - _PRE_ROLL, self._prompt_end + 3, self._speech_end or 0)
        steps, spoken = self._between(min(start, segment.start), segment.end + _POST_ROLL), self._between(*segment)
        energies = [step.energies for step in spoken]
        if not spoken or self._noise_tracker.rise_db(np.concatenate(energies)) < self._settings.onset_db:
            return
        scorer = self._recognizer.bundle.model.scorer
        buffer = UtteranceBuffer(RATE, scorer.bank)
        buffer.push(np.concatenate([step.samples for step in steps]))
        utterance = dataclasses.replace(buffer.finish(), clipped=float(np.mean([step.clipped for step in spoken])))
        if len(utterance.energies):
            power, nearness = float(np.mean([step.power for step in spoken])), self._endpointer.nearness(segment)
            is_likely = nearness >= LIKELY_ODDS or any(phrase.is_likely for phrase in self._phrases)
            self._phrases.append(
                _Phrase(segment, utterance, scorer.score(utterance.energies), power, is_early, is_likely)
            )
            self.partial = self._interpret()
            if len(self._phrases) == 1 and not is_early and self._is_background(segment):
                self._phrases, self.partial = [], None
            self.heard_speech |= self.partial is not None

    def _is_background(self, segment: Segment) -> bool:
        """Whether a first phrase that the detector doubts is no clear name either."""
        is_clear = self.partial is not None and self.partial.confidence >= _CLEAR_NAME
        return self._is_far(segment) or (self._endpointer.nearness(segment) < FAR_ODDS and not is_clear)

    def _is_far(self, segment: Segment) -> bool:
        """Announcements do not say 네 or 취소, so a clear command is given the benefit of more doubt."""
        heard = self.partial
        is_command = heard is not None and any(
            c.kind == "command" and c.confidence >= _CLEAR_NAME for c in heard.candidates
        )
        return self._endpointer.nearness(segment, strict=False) < (_FAR_COMMAND_ODDS if is_command else FAR_ODDS)

    def _interpret(self) -> Result | None:
        """The result for the phrases so far; `None` if they are only background."""
        phrases, recognizer = self._phrases, self._recognizer
        if all(phrase.is_early for phrase in phrases):
            return None
        scores = [phrase.scores for phrase in phrases]
        if self._requests:
            result = self._requests.hear(np.concatenate(scores), recognizer.decision, self._codes)
        else:
            result = interpret(recognizer, scores, self._codes)
        if result.reason is Reason.NO_SPEECH:
            return None
        return max(phrases, key=lambda phrase: len(phrase.scores)).utterance.explain(result).as_request(self._sentence)

    def _check_ending(self) -> None:
        """End the listen if the utterance is too long or has finished, or if the time-out has passed."""
        endpointer, phrases = self._endpointer, self._phrases
        under_way = endpointer.open if endpointer.open and endpointer.open.end > self._guard else None
        if under_way and not self.heard_speech and under_way.start >= self._guard - _GUARD_GRACE:
            self.heard_speech = endpointer.is_speech_under_way
        first = phrases[0].segment if phrases else under_way
        if first and endpointer.now - max(first.start, 0) >= MAX_STEPS - _PRE_ROLL:
            self.reject(Reason.TOO_LONG)
        elif phrases:
            if endpointer.has_finished(phrases[-1].segment.end + _PREFACE_WAIT * self._may_be_preface()):
                self._finish()
        elif endpointer.now >= self._deadline + _GUARD_GRACE and not (under_way and under_way.start <= self._deadline):
            if self._cut_end > 0:
                self.reject(Reason.TOO_EARLY)
            self.over = True

    def _may_be_preface(self) -> bool:
        """Whether 네 or 아니요 was heard where a station may be named."""
        answers = {"YES", "NO", "CANCEL", "HOME"}
        if self.partial is None or not self.partial.candidates or (self._codes and self._codes <= answers):
            return False
        return self.partial.candidates[0].code in ("YES", "NO")

    def _finish(self) -> None:
        """Decide, now that the detector has heard each phrase's reverberation out."""
        endpointer, heard = self._endpointer, self._phrases
        self._phrases = [phrase for phrase in heard if not self._is_far(phrase.segment)]
        result = self.partial if len(self._phrases) == len(heard) else self._interpret()
        nearness = max((endpointer.nearness(phrase.segment) for phrase in self._phrases), default=FAR_ODDS)
        if result is None or (nearness < LIKELY_ODDS and result.confidence < _LIKELY_NAME):
            ends = [endpointer.core(phrase.segment).end for phrase in self._phrases if phrase.is_early]
            if ends and ends[-1] > self._guard + _GUARD_GRACE:
                self.reject(Reason.TOO_EARLY)
            self._phrases, self.partial = [], None
        elif self._lost_at >= self._phrases[0].segment.start - _PRE_ROLL:
            self.reject(Reason.LOST_AUDIO)
        else:
            is_safe = nearness >= NEAR_ODDS and not self._may_lack_its_start(result)
            self.result = result if is_safe else to_confirm(result)
            self.over = True

    def _may_lack_its_start(self, result: Result) -> bool:
        """Whether a first syllable may have been lost in the guard time or taken for noise, as 서 of 서대전."""
        first, follows = self._phrases[0], self._endpointer.is_one_utterance
        if first.is_early or follows(self._cut_end, first.segment.start):
            return True
        is_after_a_sound = len(self._phrases) > 1 or follows(self._prompt_end, first.segment.start)
        if result.status is not Status.ACCEPTED or not (is_after_a_sound or self._follows_a_loud_sound(first)):
            return False
        name, entries = result.candidates[0].name, self._recognizer.bundle.vocabulary.entries
        return any(entry.name.endswith(name) and entry.name != name for entry in entries)

    def _follows_a_loud_sound(self, phrase: _Phrase) -> bool:
        """Whether anything nearly as loud as a phrase came within a long pause before it, speech or not."""
        start, pause = phrase.segment.start, self._endpointer.long_pause
        before = self._between(start - pause - _LONGEST_SYLLABLES, start - _LULL)
        return any(step.power > _AS_LOUD * phrase.power for step in before)
