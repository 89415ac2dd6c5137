"""What a bundle accepts, confirms and rejects with its default settings, on the reporting tasks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import tasks
from benchmarks.harness.tasks import Clip
from stationvoice.bundle.format import BUNDLE, Model, locate
from stationvoice.confidence.ncm import soft_minimum
from stationvoice.recognizer import Recognizer
from stationvoice_tools.corpus.audio import read_sounds
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.measures import impostors_at_miss
from stationvoice_tools.evaluation.scoring import Rate, run_clips, summarise
from stationvoice_tools.stations.station_list import Station

_TAKEN_OUT = ("둘", "다섯", "여덟")  # of the numerals, to serve as impostors
_MISS = 0.05
_STEEPNESSES = (0.1, 0.3, 1.0, 3.0)
_OTHERS = 500


def rljc(recognizer: Recognizer, clips: Sequence[Clip], steepness: Sequence[float]) -> list[Rate]:
    """The impostors that the RLJC measure accepts at 5% missed, for each steepness of its soft minimum."""
    heard = tasks.examine(recognizer, clips)
    values = ([soft_minimum(e.ratios, f) if e else -np.inf for e, _, _ in heard] for f in steepness)
    return [at_miss(v, [right for _, right, _ in heard], [impostor for _, _, impostor in heard]) for v in values]


def at_miss(values: Sequence[float], right: Sequence[bool], impostor: Sequence[bool]) -> Rate:
    """The impostors that pass the threshold which 5% of right results fail."""
    return Rate.of(impostors_at_miss(np.compress(right, values), np.compress(impostor, values), _MISS).tolist())


def row(label: str, recognizer: Recognizer, clips: Sequence[Clip], steepness: float | None) -> list[str]:
    outcomes = run_clips(recognizer, clips)
    summary = summarise(outcomes)
    values = [outcome.result.confidence for outcome in outcomes]
    ours = at_miss(values, [o.right for o in outcomes], [not o.codes for o in outcomes])
    rates = (summary.accepted_right, summary.accepted_wrong, summary.offered, summary.impostors_accepted, ours)
    baseline = tasks.percent(rljc(recognizer, clips, [steepness])[0]) if steepness else ""
    return [
        label,
        *(tasks.percent(rate, interval=True) for rate in rates),
        baseline,
        f"{summary.calibration_error:.3f}",
    ]


def not_names(data: Path) -> dict[str, list[Clip]]:
    """Clips that hold no name, by kind."""

    def sample(manifest: str, wanted: Callable[[str, str], bool]) -> list[Clip]:
        rows = [u for u in read_manifest(data / "speech" / manifest) if wanted(u.text, u.speaker)]
        return [("", *tasks.CLEAN.clip(u, 0)) for u in rows[:: max(1, len(rows) // _OTHERS)]]

    held_out = {u.speaker for u in read_manifest(data / "tasks/talk-words/test.tsv")}
    noises = read_sounds(data / "noise/test", 16000)
    return {
        "noise": [("", noise[at : at + 16000], 16000) for noise in noises for at in range(0, len(noise) - 16000, 8000)],
        "English words": sample("speech-commands/test.tsv", lambda text, speaker: True),
        "Korean sentences": sample("pansori/manifest.tsv", lambda text, who: who in held_out and text.count(" ") > 1),
    }


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--bundle")
    options = parser.parse_args()
    bundle, data = BUNDLE.read(locate(options.bundle)), options.data
    model: Model = bundle.model
    tuning = data / "tasks" / tasks.TUNING[0]
    tried = rljc(tasks.recognizer(model, tasks.stations(tuning)), tasks.clips(tuning), _STEEPNESSES)
    steepness = _STEEPNESSES[int(np.argmin([rate.count for rate in tried]))]

    trials: list[tuple[str, list[Station], Path, Conditions]] = []
    for task in (data / "tasks" / name for name in tasks.REPORTING):
        names = [
            station
            for station in tasks.stations(task)
            if station.entry.name not in _TAKEN_OUT or task.name != "numerals"
        ]
        trials += [(task.name, names, task, tasks.CLEAN), ("… at 10 dB", names, task, Conditions(data / "noise/test"))]
    header = ["Task", "Accepted, right", "Accepted, wrong", "Accepted or offered", "Impostors accepted"]
    header += ["Impostors at 5% missed", "… by RLJC", "Calibration error"]
    rows = (
        row(label, tasks.recognizer(model, names), tasks.clips(task, worse), steepness)
        for label, names, task, worse in trials
    )
    tasks.print_table(header, rows)
    tasks.print_table(header[:5] + header[-1:], by_size(model, data))
    shipped = Recognizer(bundle)
    others = (
        (kind, summarise(run_clips(shipped, clips)).impostors_accepted) for kind, clips in not_names(data).items()
    )
    tasks.print_table(["Not a name", "Accepted"], others)


def by_size(model: Model, data: Path) -> list[list[str]]:
    """Rows for 2 and 10,000 names, on both word tasks. A list of two gets its own clips, and as many others."""
    folders, random, rows = [data / "tasks" / name for name in tasks.REPORTING[:2]], np.random.default_rng(0), []
    for size in (2, 10_000):
        outcomes = []
        for task in folders:
            clips, spoken = tasks.clips(task), sorted({text for text, _, _ in tasks.in_vocabulary(task)})
            if size > len(spoken):
                impostors = {text for text, _, _ in clips} - set(spoken)
                names = [name for name in tasks.filled_up(spoken, data, size) if name not in impostors]
                outcomes += run_clips(tasks.recognizer(model, tasks.named(names)), clips)
                continue
            for few in random.permutation(spoken)[: len(spoken) // 4 * 2].reshape(-1, size).tolist():
                own = [clip for clip in clips if clip[0] in few]
                others = [clips[i] for i in random.integers(len(clips), size=len(own))]
                outcomes += run_clips(tasks.recognizer(model, tasks.named(few)), own + others)
        summary = summarise(outcomes)
        rates = (summary.accepted_right, summary.accepted_wrong, summary.offered, summary.impostors_accepted)
        rows.append(
            [f"{size:,} names", *(tasks.percent(r, interval=True) for r in rates), f"{summary.calibration_error:.3f}"]
        )
    return rows


if __name__ == "__main__":
    main()
