"""`evaluate`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import rich.console
import rich.progress

from stationvoice.cli import fail
from stationvoice.commands import load_recognizer, print_json
from stationvoice.errors import AudioError, StationVoiceError
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Summary, run_clips, summarise


def evaluate(
    manifest: Path,
    bundle: str | None,
    as_json: bool,
    noise: Path | None,
    snr: float | None,
    rooms: Path | None,
    rate: int | None,
) -> int:
    if snr is not None and noise is None:
        raise StationVoiceError("--snr needs --noise")
    conditions = Conditions(noise, Conditions.snr if snr is None else snr, rooms, rate)
    utterances, recognizer, unreadable = read_manifest(manifest), load_recognizer(bundle), []

    def clips() -> Iterator[tuple[str, np.ndarray, int]]:
        console, quiet = rich.console.Console(stderr=True), not sys.stderr.isatty()
        tracked = rich.progress.track(utterances, "", console=console, transient=True, disable=quiet)
        for number, utterance in enumerate(tracked):
            try:
                yield utterance.text, *conditions.clip(utterance, number)
            except AudioError as error:
                unreadable.append(f"{utterance.source}: {error}")
                fail(unreadable[-1])

    summary = summarise(run_clips(recognizer, clips()))
    if as_json:
        print_json({**msgspec.to_builtins(summary), "unreadable": unreadable})
    else:
        _print(summary, len(unreadable))
    if summary.impostors_accepted.total and not summary.accuracy.total:
        print("no clip's text is in this bundle's vocabulary; `stationvoice vocab` changes that", file=sys.stderr)
    return 1 if unreadable else 0


def _print(summary: Summary, unreadable: int) -> None:
    lines = {
        "accuracy, top 1": summary.accuracy,
        "accepted and right": summary.accepted_right,
        "accepted and wrong": summary.accepted_wrong,
        "accepted or offered": summary.offered,
        "impostors accepted": summary.impostors_accepted,
        "all clips": ", ".join(f"{count} {status}" for status, count in summary.statuses.items())
        + (f"; {unreadable} unreadable and left out" if unreadable else ""),
        "speed": f"{summary.cpu_per_audio_second or 0:.4f} s of CPU for each of {summary.audio_seconds:.0f} s of audio",
        "worst confusions": ", ".join(f"{c.said} as {c.heard} ({c.count})" for c in summary.confusions) or "none",
    }
    for label, value in lines.items():
        print(f"{label:21}{value}")
