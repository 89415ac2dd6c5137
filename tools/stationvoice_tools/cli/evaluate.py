"""The `evaluate` subcommand."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from stationvoice.bundle.format import SHIPPED
from stationvoice.cli.loading import load_recognizer
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.cli.display import print_json
from stationvoice_tools.cli.clips import read_clips
from stationvoice_tools.corpus.audio import measured_snr
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import AnswerKey, Run, Summary, run_clip, summarise
lazy from stationvoice_tools.cli.evaluate_live import evaluate_live
lazy from stationvoice_tools.reports.evaluation import write_report  # matplotlib is slow to import
lazy from stationvoice_tools.reports.page import check_page

_LIVE_SNR_DB = 15.0


def evaluate(
    manifest: Path,
    bundle: str | None,
    as_json: bool,
    noise: Path | None,
    snr: float | None,
    rooms: Path | None,
    rate: int | None,
    report: Path | None,
    rival: str | None,
    live: bool,
    **live_options: Any,
) -> int:
    """Score a bundle on a manifest, and print the summary. The exit status is 1 if any clip is unreadable."""
    if live:
        if not (noise and rooms) or rate or report or rival:
            raise StationVoiceError(
                "--live needs --rooms and --noise, and cannot go with --rate, --report or --compare"
            )
        conditions = Conditions(noise, _LIVE_SNR_DB if snr is None else snr, rooms)
        return evaluate_live(manifest, bundle, as_json, conditions, **live_options)
    if given := [name for name, value in live_options.items() if value is not None]:
        raise StationVoiceError(f"--{given[0]} needs --live")
    if snr is not None and noise is None:
        raise StationVoiceError("--snr needs --noise")
    if rival and not report:
        raise StationVoiceError("--compare needs --report")
    conditions = Conditions(noise, Conditions.snr if snr is None else snr, rooms, rate)
    bundles = [bundle or SHIPPED[0], *([rival] if rival else [])]
    recognizers = list(map(load_recognizer, bundles))
    if report:
        check_page(report)
    keys = [AnswerKey(recognizer.bundle.vocabulary.entries) for recognizer in recognizers]
    runs = [
        Run(name, recognizer.bundle.model, [])
        for name, recognizer in zip(_short_names(bundles), recognizers, strict=True)
    ]
    speakers, snrs, unreadable = [], [], list[str]()
    for utterance, samples, own_rate in read_clips(read_corpus(manifest), conditions, unreadable):
        for recognizer, key, run in zip(recognizers, keys, runs, strict=True):
            run.outcomes.append(run_clip(recognizer, key, utterance.text, samples, own_rate))
        if report:
            speakers.append(utterance.speaker)
            snrs.append(measured_snr(samples, own_rate))
    if report:
        note = f"{len(speakers):,} clips, {conditions}."
        if unreadable:
            note += f" {len(unreadable)} more were unreadable."
        write_report(report, f"Evaluation on {manifest.name}", note, runs, speakers, snrs)
    summary = summarise(runs[0].outcomes)
    if as_json:
        print_json({**msgspec.to_builtins(summary), "unreadable": unreadable})
    else:
        _print_summary(summary, len(unreadable))
    if summary.impostors_accepted.total and not summary.accuracy.total:
        print("no clip's text is in this bundle's vocabulary; `stationvoice vocab` changes that", file=sys.stderr)
    return 1 if unreadable else 0


def _short_names(paths: list[str]) -> list[str]:
    """The paths without their folders, unless that would make two the same."""
    names = [Path(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths


def _print_summary(summary: Summary, unreadable: int) -> None:
    lines = {
        "accuracy, top 1": summary.accuracy,
        "accepted and right": summary.accepted_right,
        "accepted and wrong": summary.accepted_wrong,
        "accepted or offered": summary.offered,
        "impostors accepted": summary.impostors_accepted,
        "calibration error": f"{summary.calibration_error:.3f}",
        "all clips": ", ".join(f"{count} {status}" for status, count in summary.statuses.items())
        + (f"; {unreadable} unreadable and left out" if unreadable else ""),
        "speed": f"{summary.cpu_per_audio_second or 0:.4f} s of CPU for each of {summary.audio_seconds:.0f} s of audio",
        "worst confusions": ", ".join(f"{c.said} as {c.heard} ({c.count})" for c in summary.confusions) or "none",
    }
    for label, value in lines.items():
        print(f"{label:21}{value}")
