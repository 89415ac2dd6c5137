"""The cost of recognition on this machine, for `stationvoice bench` and `diag bench`."""

import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stationvoice import samples
from stationvoice.audio.capture import Capture
from stationvoice.audio.files import read_audio
from stationvoice.audio.sources import ManualSource
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.endpoint.listen import Listen
from stationvoice.errors import AudioError
from stationvoice.kernels.int8_dot import INSTRUCTIONS
from stationvoice.kernels.jit import target
from stationvoice.recognizer import Recognizer
from stationvoice.service.metrics import memory_and_temperature
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

_MICROPHONE_RATE = 48_000

type Job = Callable[[], float]  # returns the seconds of audio that it processed


def measure(
    recognizer: Recognizer, seconds: float, files: Sequence[Path] = (), between: Callable[[], None] = lambda: None
) -> dict[str, Any]:
    """Time names, whole requests and endpointing, each for an equal share of `seconds`, and return the report.

    `files` are the utterances; by default, the package's samples. `between` runs before each round, and may raise to
    stop the run.
    """
    kinds = {"name": [_recognising(recognizer, file, False) for file in files or (samples.STATION, samples.YES)]}
    if recognizer.bundle.language:
        kinds["sentence"] = [_recognising(recognizer, file, True) for file in files or (samples.REQUEST,)]
    kinds["waiting"] = [_waiting(recognizer)]
    timings = {kind: _timed(jobs, seconds / len(kinds), between) for kind, jobs in kinds.items()}
    return {
        "machine": platform.machine(),
        "core": target()[0],
        "instructions": INSTRUCTIONS,
        "bundle": recognizer.bundle.model.provenance.name,
        "names": len(recognizer.codes),
        **timings,
        **memory_and_temperature(),
    }


def _recognising(recognizer: Recognizer, file: Path, sentence: bool) -> Job:
    """Make a job that recognises one file."""
    clip, rate = read_audio(file, MAX_SPEECH_SECONDS)
    if not recognizer.energies(clip, rate).size:  # it would be rejected before any work is done
        raise AudioError(f"{file}: there is nothing to time: it must hold sound, for {MAX_SPEECH_SECONDS:g} s at most")

    def job() -> float:
        recognizer.recognize(clip, rate, sentence=sentence)
        return len(clip) / rate

    return job


def _waiting(recognizer: Recognizer) -> Job:
    """Make a job that captures and endpoints a listen in which nobody speaks, as often as the service wakes for it."""
    capture = Capture(ManualSource())
    listen = Listen(recognizer, capture.noise_tracker, EndpointSettings())
    capture.start(listen, 0.0, lambda: None)
    seconds = listen.slack_seconds
    hiss = 0.002 * np.random.default_rng(0).standard_normal((round(seconds * _MICROPHONE_RATE), 1), np.float32)

    def job() -> float:
        capture.source.feed.put(hiss, _MICROPHONE_RATE)
        capture.pump()
        return seconds

    return job


def _timed(jobs: Sequence[Job], seconds: float, between: Callable[[], None]) -> dict[str, float]:
    """Repeat `jobs` for `seconds`. Return CPU per second of audio, and percentiles of a job's duration, in ms."""
    durations: list[float] = []
    audio, cpu, deadline = 0.0, time.thread_time(), time.monotonic() + seconds
    while not durations or time.monotonic() < deadline:
        between()
        for job in jobs:
            started = time.perf_counter()
            audio += job()
            durations.append(time.perf_counter() - started)
    figures = {"cpu_ms_per_s": (time.thread_time() - cpu) / audio}
    figures |= {f"p{rank}_ms": float(np.percentile(durations, rank)) for rank in (50, 95)}
    return {name: round(1000 * figure, 2) for name, figure in figures.items()}
