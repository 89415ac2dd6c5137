"""The shipped bundles beside Kaldi, Vosk, PocketSphinx and Whisper in one run, and the targets that it meets."""

import argparse
import collections
import contextlib
import functools
import itertools
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import command_line, serial_link, tasks, trials
from benchmarks.harness.measuring import Measurement, Running, accuracy, cpu, in_turns, running, whole_tasks
from benchmarks.harness.targets import Figures, Target, targets
from benchmarks.harness.trials import FEW, LONG_SECONDS, MANY, USUAL, evenly
from benchmarks.peers import sphinx, systems, whisper
from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Rate
from stationvoice_tools.training.trained import read_trained

_KALDI_BEAMS = (13, 25)  # Kaldi's usual one, and one that prunes next to nothing

# How much a full run does. `--every` cuts each down.
_GROUPS = 2  # of ten names, from each of the first two tasks
_LONG_CLIPS = 10  # of each group
_SPEECH_CLIPS = 2  # of running speech, for each group
_REPEATS = 3  # of a start-up or a command
_COPIES = 10  # of each file, for `recognize` on many
_SERIAL_SHORT, _SERIAL_LONG = 20, 8

type Setting = tuple[str, int]  # a system, and the size of its list


class Benchmark:
    """One run, which prints each table as soon as it is measured."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._scratch, self._every = options, scratch, options.every
        self._tasks = [options.data / "tasks" / name for name in options.tasks]
        self._bundles, self._figures = command_line.Bundles(scratch), Figures()
        self._ours = [systems.shipped(name, self._bundles) for name in SHIPPED]
        self._kaldis = [systems.kaldi_system(beam, *options.kaldi) for beam in _KALDI_BEAMS] if options.kaldi else []
        self._vosk = [systems.vosk_system(options.vosk)] if options.vosk else []
        self._others = [*self._vosk]
        if options.pocketsphinx:
            self._others.append(systems.sphinx_system(scratch, sphinx.Search()))
        if options.whisper:
            self._others.append(systems.whisper_system(options.whisper, scratch, whisper.Search()))
        self._groups = [trials.groups(task, options.names, self._few(_GROUPS), self._every) for task in self._tasks[:2]]
        self._first = self._groups[0][0]  # the group for the command and the service

    def run(self) -> None:
        self._whole_tasks()
        self._live_python()
        self._list_growth()
        bundles = {
            (name, size): self._bundles.build(name, listed).path
            for name, (size, listed) in itertools.product(SHIPPED, self._first.lists.items())
        }
        self._command(bundles)
        self._start_ups(bundles)
        self._serial(bundles)
        if self._options.noise:
            self._noise()
        _print("Targets", ["Target", "At most", "Measured", "Verdict"], map(Target.row, targets(self._figures)))

    def _few(self, count: int) -> int:
        return max(1, count // self._every)

    def _whole_tasks(self) -> None:
        models = {f"{name}, with commands": (BUNDLE.read(locate(name)).model, True) for name in SHIPPED}
        for model in (read_trained(folder).model for folder in self._options.trained):
            models[f"{model.provenance.name}, float"] = model, False
        variants = [systems.from_model(name, model, self._scratch, both) for name, (model, both) in models.items()]
        heard = whole_tasks([*self._ours, *variants, *self._kaldis, *self._others], self._tasks, self._every)
        self._figures.task_cpu = {
            name: [cpu(measurements) for measurements in by_task] for name, by_task in heard.items()
        }
        totals = [len(measurements) for measurements in heard[SHIPPED[0]]]
        rows = (
            [name, *map(_percent, map(accuracy, by_task), totals, strict=True), _joined(map(cpu, by_task))]
            for name, by_task in heard.items()
        )
        columns = (f"{task} ({total})" for task, total in zip(self._options.tasks, totals, strict=True))
        _print(f"Whole clips, {USUAL} names", ["System", *columns, "CPU, ms/s"], rows)

    def _hear_live(self) -> tuple[dict[Setting, dict[str, list[Measurement]]], dict[Setting, list[Running]]]:
        """Measure each kind of clip, and return the processes too. All systems get the same clips, or a share."""
        compared = [*self._ours, *self._kaldis[:1], *self._others]
        speech = trials.running_speech(self._options.data, self._few(_SPEECH_CLIPS) * sum(map(len, self._groups)))
        heard: dict[Setting, dict[str, list[Measurement]]] = collections.defaultdict(
            lambda: collections.defaultdict(list)
        )
        processes: dict[Setting, list[Running]] = collections.defaultdict(list)
        for groups in self._groups:
            with contextlib.ExitStack() as stack:
                started = functools.cache(lambda system, listed: stack.enter_context(running(system, listed)))
                for group in groups:
                    ready = {
                        (system.name, size): started(system, listed)
                        for system, (size, listed) in itertools.product(compared, group.lists.items())
                        if system.only_size in (None, size)
                    }
                    kinds = {
                        "short": group.short,
                        "long": evenly(group.long, self._few(_LONG_CLIPS)),
                        "speech": [speech.pop() for _ in range(self._few(_SPEECH_CLIPS))],
                    }
                    for kind, clips in kinds.items():
                        work = {key: (process, clips[:: process.system.every_live]) for key, process in ready.items()}
                        for setting, measurements in in_turns(work, live=True).items():
                            heard[setting][kind] += measurements
                    for setting, process in ready.items():
                        processes[setting].append(process)
        return heard, processes

    def _live_python(self) -> None:
        heard, processes = self._hear_live()
        counts = {kind: len(measurements) for kind, measurements in next(iter(heard.values())).items()}

        def cells(setting: Setting, kind: str) -> list[str]:
            measurements = heard[setting][kind]
            right = _percent(accuracy(measurements), counts[kind])
            return [*_label(setting), right, _joined([cpu(measurements)]), _latency(measurements)]

        def footprint(own: list[Running]) -> list[str]:
            start = statistics.median(process.start_seconds for process in own)
            return [_megabytes(max(p.peak_bytes for p in own)), f"{start:.2f}", _megabytes(max(p.size for p in own))]

        header = ["System", "Names", "Right", "CPU, ms/s", "Latency, ms"]
        _print(
            f"Python, live: {counts['short']} short clips",
            [*header, "Memory, MB", "Start-up, s", "Size, MB"],
            ([*cells(setting, "short"), *footprint(own)] for setting, own in processes.items()),
        )
        _print(
            f"Python, live: {counts['long']} words in {LONG_SECONDS} s of background, "
            f"and {counts['speech']} clips of {LONG_SECONDS} s of running speech",
            [*header, "Speech: CPU, ms/s", "Speech: latency, ms"],
            ([*cells(setting, "long"), *cells(setting, "speech")[-2:]] for setting in heard),
        )

    def _list_growth(self) -> None:
        """Measure CPU with 640 and 10,000 names. The ratio is of small figures, so it is taken on whole tasks."""
        if not {USUAL, MANY} <= set(self._options.names):
            return
        heard: dict[Setting, list[Measurement]] = collections.defaultdict(list)
        for task in self._tasks[:2]:
            clips = trials.words(task, every=self._every)
            with contextlib.ExitStack() as stack:
                work = {
                    (system.name, size): (stack.enter_context(running(system, trials.name_list(task, size))), clips)
                    for system, size in itertools.product(self._ours, (USUAL, MANY))
                }
                for setting, measurements in in_turns(work).items():
                    heard[setting] += measurements
        self._figures.list_cpu = {setting: cpu(measurements) for setting, measurements in heard.items()}

    def _command(self, bundles: dict[Setting, Path]) -> None:
        repeats, copies, slowest = self._few(_REPEATS), self._few(_COPIES), self._figures.vocab_seconds
        for (name, listed), built in self._bundles.built.items():
            slowest[name, len(listed.names)] = max(built.seconds, slowest.get((name, len(listed.names)), 0))

        def row(setting: Setting) -> list[str]:
            short = command_line.recognize(bundles[setting], self._first.short, self._scratch, repeats, copies)
            long = command_line.recognize(bundles[setting], self._first.long, self._scratch, 1, copies)
            return [
                *_label(setting),
                f"{slowest[setting]:.1f}",
                f"{short.one_file_seconds:.2f} / {long.one_file_seconds:.2f}",
                _counts([short.accuracy, long.accuracy]),
                _joined([short.cpu, long.cpu]),
                _megabytes(max(short.peak_bytes, long.peak_bytes)),
            ]

        many = f"{copies * len(self._first.short)} files: CPU, ms/s"
        header = ["Bundle", "Names", "`vocab`, s", "One file, s", "Right", many, "Memory, MB"]
        _print("The command: short / long clips", header, map(row, bundles))

    def _start_ups(self, bundles: dict[Setting, Path]) -> None:
        (file,) = command_line.write_files(self._first.short[:1], self._scratch)
        figures, repeats = self._figures, self._few(_REPEATS)
        figures.command_seconds["--help"] = command_line.median_seconds(repeats, "--help")
        figures.command_seconds["diag status"] = serial_link.status_seconds(SHIPPED[0], file, repeats)
        figures.warm_seconds = {key: serial_link.start_seconds(path, file, repeats) for key, path in bundles.items()}
        if not self._options.no_cold:
            figures.cold_seconds = {name: serial_link.cold_start_seconds(name, file, self._scratch) for name in SHIPPED}

    def _serial(self, bundles: dict[Setting, Path]) -> None:
        short, long = evenly(self._first.short, _SERIAL_SHORT), evenly(self._first.long, self._few(_SERIAL_LONG))
        served = serial_link.serve_clips(bundles, short + long, self._scratch)
        self._figures.serve_megabytes = {setting: own.peak_bytes / 1e6 for setting, own in served.items()}

        def row(setting: Setting) -> list[str]:
            measurements, peak_bytes = served[setting]
            kinds = measurements[: len(short)], measurements[len(short) :]
            return [
                *_label(setting),
                _counts(map(accuracy, kinds)),
                _joined(map(cpu, kinds)),
                *map(_latency, kinds),
                _megabytes(peak_bytes),
                f"{self._figures.warm_seconds[setting]:.2f}",
            ]

        header = [
            "Bundle",
            "Names",
            "Right",
            "CPU, ms/s",
            "Latency, short",
            "Latency, long",
            "Memory, MB",
            "Start-up, s",
        ]
        _print("Serial: short / long clips", header, map(row, served))

    def _noise(self) -> None:
        data, compared = self._options.data, [*self._ours, *self._vosk]
        worse = {f"{snr} dB": Conditions(data / "noise/test", snr) for snr in (20, 15, 10, 5, 0)}
        worse |= {"8 kHz": Conditions(rate=8000), "rooms": Conditions(rooms=data / "rooms/test")}

        def row(label: str) -> list[str]:
            heard = whole_tasks(compared, self._tasks, self._every, worse[label]).values()
            return [label, *(" / ".join(tasks.percent(accuracy(r)).rstrip("%") for r in own) for own in heard)]

        title = f"Percent right in worse conditions: {' / '.join(self._options.tasks)}"
        _print(title, ["Condition", *(system.name for system in compared)], map(row, worse))


def _print(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}")
    tasks.print_table(header, rows)


def _label(setting: Setting) -> list[str]:
    return [setting[0], f"{setting[1]:,}"]


def _percent(rate: Rate, of_all: int) -> str:
    """A rate with its interval, and with its number of clips if that is less than `of_all`."""
    return tasks.percent(rate, interval=True) + (f" of {rate.total}" if rate.total < of_all else "")


def _counts(rates: Iterable[Rate]) -> str:
    return " / ".join(f"{rate.count} of {rate.total}" for rate in rates)


def _joined(figures: Iterable[float]) -> str:
    return " / ".join(f"{figure:.{1 if figure < 100 else 0}f}" for figure in figures)


def _latency(measurements: Sequence[Measurement]) -> str:
    """The p50 and p95 latency, in ms."""
    seconds = [measurement.latency for measurement in measurements if measurement.latency is not None]
    shown = _joined(1000 * np.percentile(seconds, [50, 95])) if seconds else "none"
    return shown + (f" ({len(seconds)} clips)" if 0 < len(seconds) < len(measurements) else "")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.{1 if size < 1e7 else 0}f}"


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--kaldi", nargs=2, type=Path, metavar=("PROGRAMS", "MODEL"))
    parser.add_argument("--vosk", type=Path, metavar="MODEL")
    parser.add_argument("--pocketsphinx", action="store_true")
    parser.add_argument("--whisper", metavar="MODEL", help="a Hugging Face name or folder: openai/whisper-tiny")
    parser.add_argument("--trained", nargs="*", type=Path, default=[], metavar="DIR", help="also these, unquantised")
    parser.add_argument("--noise", action="store_true", help="also in noise, in rooms and at 8 kHz")
    quick = parser.add_argument_group("for a quick run")
    quick.add_argument("--every", type=int, default=1, metavar="N", help="every N-th clip, and fewer repeats")
    quick.add_argument("--tasks", nargs="+", default=tasks.REPORTING, choices=tasks.REPORTING)
    quick.add_argument("--names", nargs="+", type=int, default=(FEW, USUAL, MANY), choices=(FEW, USUAL, MANY))
    quick.add_argument("--no-cold", action="store_true", help="leave out the start with nothing compiled")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be 1 or more")
    with tasks.isolated() as scratch:
        Benchmark(options, scratch).run()


if __name__ == "__main__":
    main()
