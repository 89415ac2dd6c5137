"""Running scenes through the service's own listening code, faster than real time, and counting what happened."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import BLOCK_SECONDS, RATE, ManualSource
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.endpoint.listen import Listen
from stationvoice.recognizer import Recognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_tools.evaluation.scoring import Rate
from stationvoice_tools.live.scenes import Scene

TIMEOUT_SECONDS = 8.0
_FILE_MARGIN = round(0.3 * RATE)


class Trial(NamedTuple):
    """How one scene ended. Delays are in seconds from the end of the name."""

    codes: frozenset[str]  # the right answers; none if no passenger spoke
    result: Result | None  # None is a time-out
    as_file: Result | None = None  # of the name alone, cut from the same audio with margins
    partial_delay: float | None = None
    result_delay: float | None = None

    def is_first(self, result: Result | None) -> bool:
        """Whether a controller would get the right name first."""
        return result is not None and result.status is not Status.REJECTED and result.candidates[0].code in self.codes


class SceneSummary(Struct, frozen=True):
    """The trials of one kind of scene."""

    first: Rate  # the right name is accepted, or offered first
    first_as_file: Rate
    accepted_right: Rate
    accepted_wrong: Rate
    offered: Rate  # to confirm, right or wrong
    rejected: Rate
    too_early: Rate  # among the rejected
    timed_out: Rate
    partial_ms_p95: int | None
    result_ms_p95: int | None


def run_scene(recognizer: Recognizer, scene: Scene, settings: EndpointSettings) -> Trial:
    """Feed the scene in a microphone's blocks, and wake the listen only when the service would."""
    source, size, woken = ManualSource(), round(BLOCK_SECONDS * RATE), threading.Event()
    capture = Capture(source, 0, 1 if scene.channels.shape[1] > 1 else None)
    source.feed.put(scene.channels[: scene.listen_at], RATE)
    capture.pump()
    listen = Listen(recognizer, capture.noise_tracker, settings, scene.guard, TIMEOUT_SECONDS)
    capture.start(listen, scene.guard, woken.set)
    partial, partial_delay, delay = None, None, 0.0
    for end in range(scene.listen_at + size, len(scene.channels), size):
        source.feed.put(scene.channels[end - size : end], RATE)
        if woken.is_set():
            woken.clear()
            started = time.thread_time()
            capture.pump()
            delay = (end - scene.spoken.stop) / RATE + time.thread_time() - started
            if listen.partial and listen.partial is not partial:
                partial, partial_delay = listen.partial, delay
            if listen.over:
                break
    else:  # something that is no passenger kept it listening to the scene's end
        listen.reject(Reason.TOO_LONG)
    if scene.answer is None:
        return Trial(frozenset(), listen.result)
    clip = scene.channels[scene.spoken.start - _FILE_MARGIN : scene.spoken.stop + _FILE_MARGIN, 0]
    delays = (partial_delay, delay) if listen.result and listen.partial else (None, None)
    return Trial(scene.answer.codes, listen.result, recognizer.recognize(clip, RATE), *delays)


def summarise_trials(trials: Sequence[Trial]) -> SceneSummary:
    """Rates over all the trials; those of right names are over the trials that have a passenger."""
    spoken = [trial for trial in trials if trial.codes]

    def status(trial: Trial) -> Status | None:
        return trial.result.status if trial.result else None

    def p95(delays: Sequence[float | None]) -> int | None:
        known = [delay for delay in delays if delay is not None]
        return round(1000 * float(np.percentile(known, 95))) if known else None

    return SceneSummary(
        first=Rate.of(t.is_first(t.result) for t in spoken),
        first_as_file=Rate.of(t.is_first(t.as_file) for t in spoken),
        accepted_right=Rate.of(status(t) is Status.ACCEPTED and t.is_first(t.result) for t in spoken),
        accepted_wrong=Rate.of(status(t) is Status.ACCEPTED and not t.is_first(t.result) for t in trials),
        offered=Rate.of(status(t) is Status.CONFIRM for t in trials),
        rejected=Rate.of(status(t) is Status.REJECTED for t in trials),
        too_early=Rate.of(t.result is not None and t.result.reason is Reason.TOO_EARLY for t in trials),
        timed_out=Rate.of(t.result is None for t in trials),
        partial_ms_p95=p95([t.partial_delay for t in spoken]),
        result_ms_p95=p95([t.result_delay for t in spoken]),
    )
