"""The speed and memory targets, and whether one run's figures meet them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.harness.trials import MANY, USUAL
from stationvoice.bundle.format import SHIPPED

type BySize = dict[tuple[str, int], float]  # for each bundle and size of list


@dataclass
class Figures:
    """What one run measured. CPU is in ms for each second of audio."""

    task_cpu: dict[str, list[float]] = field(default_factory=dict)  # for each system, on each task
    list_cpu: BySize = field(default_factory=dict)
    vocab_seconds: BySize = field(default_factory=dict)
    serve_megabytes: BySize = field(default_factory=dict)
    warm_seconds: BySize = field(default_factory=dict)
    cold_seconds: dict[str, float] = field(default_factory=dict)  # for each bundle
    command_seconds: dict[str, float] = field(default_factory=dict)


class Target(NamedTuple):
    """An upper limit, which is met only if no figure exceeds it."""

    what: str
    figures: Sequence[float]  # none if this run did not measure it
    limit: float
    unit: str = ""

    @property
    def verdict(self) -> str:
        """As the table shows it."""
        if not self.figures:
            return "not run"
        return "met" if all(figure <= self.limit for figure in self.figures) else "**missed**"

    def row(self) -> list[str]:
        """The cells of its row: the target, the limit, the figures and the verdict."""
        shown = " / ".join(f"{figure:.3g}" for figure in self.figures)
        return [self.what, f"{self.limit:.3g}{self.unit}", shown and shown + self.unit, self.verdict]


def targets(run: Figures) -> Iterator[Target]:
    """Every target, with this run's figures."""
    both = " / ".join(SHIPPED)
    yield Target(f"CPU of {SHIPPED[0]} over Vosk's, each task", _over_fastest(run.task_cpu, SHIPPED[0], "Vosk"), 1 / 3)
    ratios = _over_fastest(run.task_cpu, "lite", "Kaldi", "PocketSphinx")
    yield Target("CPU of lite over the faster of Kaldi and PocketSphinx, each task", ratios, 1 / 3)
    growth = [many / usual for many, usual in zip(_at(run.list_cpu, MANY), _at(run.list_cpu, USUAL), strict=False)]
    yield Target(f"CPU with {MANY:,} names over that with {USUAL}, {both}", growth, 2)
    yield Target(f"`vocab` for {MANY:,} names, {both}", _at(run.vocab_seconds, MANY), 20, " s")
    for size in (USUAL, MANY):
        yield Target(f"`serve` memory, {size:,} names, {both}", _at(run.serve_megabytes, size), 180, " MB")
    for size in (USUAL, MANY):
        yield Target(f"`serve` start, {size:,} names, {both}", _at(run.warm_seconds, size), 1, " s")
    yield Target(f"`serve` start with a cold cache, {both}", [*run.cold_seconds.values()], 20, " s")
    for command, seconds in run.command_seconds.items():
        yield Target(f"`stationvoice {command}`", [seconds], 0.2, " s")


def _at(figures: BySize, size: int) -> list[float]:
    return [figures[bundle, size] for bundle in SHIPPED if (bundle, size) in figures]


def _over_fastest(cpu: Mapping[str, list[float]], ours: str, *peers: str) -> list[float]:
    """Our CPU over that of the fastest setting of any of `peers`, for each task. Empty unless all of them ran."""
    settings = [[speeds for name, speeds in cpu.items() if name.startswith(peer)] for peer in peers]
    rivals = [speeds for own in settings for speeds in own]
    return [own / min(others) for own, *others in zip(cpu[ours], *rivals, strict=True)] if all(settings) else []
