"""The scoring tasks, and the tables that benchmarks print."""

import argparse
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stationvoice.bundle import Bundle, Model, SelfTest
from stationvoice.recognizer import Recognizer
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Rate
from stationvoice_tools.packing.quantise import quantise
from stationvoice_tools.packing.sayings import build_vocabulary
from stationvoice_tools.packing.stations import Station, read_stations

TUNING = ("talk-words-tune", "short-words-tune")
REPORTING = ("talk-words", "short-words", "numerals")
CLEAN = Conditions()

Clip = tuple[str, np.ndarray, int]  # text, samples, rate


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds tasks/, speech/, noise/ and rooms/")
    return made


@functools.lru_cache(8)
def clips(task: Path, conditions: Conditions = CLEAN) -> list[Clip]:
    return [(u.text, *conditions.clip(u, number)) for number, u in enumerate(read_manifest(task / "test.tsv"))]


def stations(task: Path, commands: bool = False) -> list[Station]:
    """By default exactly the task's 640 names, as the peers have them."""
    return read_stations(task / "vocabulary.tsv", commands)[0]


def recognizer(model: Model, names: Sequence[Station]) -> Recognizer:
    return Recognizer(Bundle(model, build_vocabulary(model.tying, names, None), SelfTest.of(model.scorer)))


def quantised(model: Model) -> Model:
    return replace(model, scorer=quantise(model.scorer))


def percent(rate: Rate, interval: bool = False) -> str:
    if rate.interval is None:
        return ""
    return f"{rate.rate:.1%}" + (f" ({100 * rate.interval[0]:.1f}–{100 * rate.interval[1]:.1f})" if interval else "")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, a row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
