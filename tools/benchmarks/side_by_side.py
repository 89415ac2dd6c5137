"""Accuracy, size and CPU of the shipped bundles beside Kaldi and Vosk, in one run; then accuracy in noise."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import tasks
from peers import Kaldi, Vosk
from stationvoice.bundle import BUNDLE, SHIPPED, Model, locate
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Rate, run_clips
from stationvoice_tools.trained import read_trained
from tasks import Clip

Run = Callable[[Path, list[Clip]], tuple[list[str], float]]  # a task and its clips -> names heard, CPU seconds


class System(NamedTuple):
    name: str
    size: int
    run: Run
    in_noise: bool = True


def ours(model: Model, commands: bool = False) -> Run:
    recognizer = functools.cache(lambda task: tasks.recognizer(model, tasks.stations(task, commands)))

    def run(task: Path, clips: list[Clip]) -> tuple[list[str], float]:
        outcomes = run_clips(recognizer(task), clips)
        heard = [o.result.candidates[0].name if o.result.candidates else "" for o in outcomes]
        return heard, sum(o.cpu_seconds for o in outcomes)

    return run


def names_of(task: Path) -> list[str]:
    return [station.entry.name for station in tasks.stations(task)]


def measure(system: System, task: Path, conditions: Conditions) -> tuple[Rate, float, float]:
    """Accuracy on the clips in the vocabulary, their CPU seconds, and their length in seconds."""
    clips = tasks.in_vocabulary(task, conditions)
    heard, cpu = system.run(task, clips)
    right = Rate.of(text == answer for (text, _, _), answer in zip(clips, heard, strict=True))
    return right, cpu, sum(len(samples) / rate for _, samples, rate in clips)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--kaldi", nargs=2, type=Path, metavar=("PROGRAMS", "MODEL"))
    parser.add_argument("--vosk", type=Path, metavar="MODEL")
    parser.add_argument("--trained", nargs="*", type=Path, default=[], metavar="DIR", help="also these, unquantised")
    parser.add_argument("--noise", action="store_true", help="also in noise, in rooms and at 8 kHz")
    options = parser.parse_args()
    folders = [options.data / "tasks" / name for name in tasks.REPORTING]

    systems = []
    for name in SHIPPED:
        model, size = BUNDLE.read(locate(name)).model, locate(name).stat().st_size
        systems += [System(name, size, ours(model)), System(f"{name}, with commands", 0, ours(model, True), False)]
    for folder in options.trained:
        model = read_trained(folder).model
        systems.append(System(f"{model.provenance.name}, float", 0, ours(model), False))
    if options.kaldi:
        kaldi = Kaldi(*options.kaldi)
        systems.append(System("Kaldi, beam 13", kaldi.size, lambda t, clips: kaldi.run(t.name, clips, 13), False))
        systems.append(System("Kaldi, beam 25", kaldi.size, lambda t, clips: kaldi.run(t.name, clips, 25), False))
    if options.vosk:
        vosk = Vosk(options.vosk)
        systems.append(System("Vosk", vosk.size, lambda task, clips: vosk.run(names_of(task), clips)))

    def clean_row(system: System) -> list[str]:
        rates, cpu, seconds = zip(*(measure(system, task, tasks.CLEAN) for task in folders), strict=True)
        speeds = " / ".join(f"{1000 * spent / length:.1f}" for spent, length in zip(cpu, seconds, strict=True))
        size = f"{system.size / 1e6:.3g} MB" if system.size else ""
        return [system.name, *(tasks.percent(rate, interval=True) for rate in rates), size, speeds]

    tasks.print_table(["System", *tasks.REPORTING, "Size", "CPU, ms for each second"], map(clean_row, systems))
    if options.noise:
        noisy = [system for system in systems if system.in_noise]
        tasks.print_table(["Condition", *(system.name for system in noisy)], _noisy_rows(noisy, folders, options.data))


def _noisy_rows(systems: list[System], folders: list[Path], data: Path) -> Iterator[list[str]]:
    worse = {f"{snr} dB": Conditions(data / "noise/test", snr) for snr in (20, 15, 10, 5, 0)}
    worse |= {"8 kHz": Conditions(rate=8000), "rooms": Conditions(rooms=data / "rooms/test")}
    for label, conditions in worse.items():
        rates = ([measure(system, task, conditions)[0] for task in folders] for system in systems)
        yield [label, *(" / ".join(tasks.percent(rate).rstrip("%") for rate in row) for row in rates)]


if __name__ == "__main__":
    main()
