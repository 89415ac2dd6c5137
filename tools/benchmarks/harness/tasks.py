"""The scoring tasks, and the tables that benchmarks print."""

import argparse
import contextlib
import functools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from stationvoice.bundle.format import Bundle, Model, SelfTest
from stationvoice.confidence.features import Evidence
from stationvoice.decoder.vocabulary import Entry
from stationvoice.recognizer import Recognizer
from stationvoice_bridge.protocol.messages import Message
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.calibration import scores_of
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.evaluation.scoring import Clip, Rate, run_clips, summarise
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.stations.station_list import Station, read_stations
from stationvoice_tools.training.scorer_kinds import quantise

TUNING = ("talk-words-tune", "short-words-tune")
REPORTING = ("talk-words", "short-words", "numerals")
CLEAN = Conditions()

type Examined = list[tuple[Evidence | None, bool, bool]]  # for each clip: the evidence, is it right, is it an impostor


def parser(description: str | None) -> argparse.ArgumentParser:
    """An argument parser that already takes the data folder."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder that holds tasks/, speech/, noise/ and rooms/")
    return made


@contextlib.contextmanager
def isolated() -> Iterator[Path]:
    """A scratch folder. Processes started from now on keep their settings there, and compute on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"), folder))
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
        yield Path(folder)


def new_path(scratch: Path, name: str) -> Path:
    """A path called `name`, in a new folder under `scratch`."""
    return Path(tempfile.mkdtemp(dir=scratch)) / name


@functools.lru_cache(8)
def clips(task: Path, conditions: Conditions = CLEAN) -> list[Clip]:
    """All of a task's clips, impostors included, as (text, samples, rate)."""
    return [(u.text, *conditions.clip(u, number)) for number, u in enumerate(read_manifest(task / "test.tsv"))]


def stations(task: Path, commands: bool = False) -> list[Station]:
    """The task's list: by default exactly its 640 names, as the peers have them."""
    return read_stations(task / "vocabulary.tsv", commands)[0]


def in_vocabulary(task: Path, conditions: Conditions = CLEAN) -> list[Clip]:
    """The task's clips without the impostors."""
    names = {station.entry.name for station in stations(task)}
    return [clip for clip in clips(task, conditions) if clip[0] in names]


def examine(recognizer: Recognizer, heard: Iterable[Clip]) -> Examined:
    """Decode each clip, and extract the confidence evidence for its best hypothesis."""
    entries = recognizer.bundle.vocabulary.entries
    examined: Examined = []
    names = {entry.name for entry in entries}
    for text, samples, rate in heard:
        evidence, scores = None, scores_of(recognizer, samples, rate)
        if scores is not None and (best := recognizer.decoder.decode(scores, 1)):
            evidence = recognizer.confidence_extractor.extract(scores, best[0])
        examined.append((evidence, bool(evidence and entries[best[0].entry].name == text), text not in names))
    return examined


def ranks_first(result: Message | None, name: str) -> bool:
    """Whether `name` is the first candidate of a result, as `--json` prints it or the controller gets it."""
    return bool(result and result["candidates"] and result["candidates"][0]["name"] == name)


def named(names: Iterable[str]) -> list[Station]:
    """A station for each name, with the name as its code."""
    return [Station(Entry("station", name, name), None, [name]) for name in names]


def filled_up(names: Sequence[str], data: Path, count: int) -> list[str]:
    """`names`, filled up to `count` with the names of real places."""
    places = [row.cells["name"] for row in read_table(data / "stations/places.tsv", {"name": ()}, ["name"])]
    return list(dict.fromkeys([*names, *np.random.default_rng(0).permutation(places).tolist()]))[:count]


def recognizer(model: Model, names: Sequence[Station]) -> Recognizer:
    """A recogniser for these names, with no domain."""
    return Recognizer(Bundle(model, build_vocabulary(model.tying, names, None), SelfTest.of(model.scorer)))


def accuracy(model: Model, task: Path) -> str:
    """A model's top-1 accuracy on a task, as a percentage."""
    return percent(summarise(run_clips(recognizer(model, stations(task)), clips(task))).accuracy)


def quantised(model: Model) -> Model:
    """The model as `pack` would store it."""
    return replace(model, scorer=quantise(model.scorer))


def percent(rate: Rate, interval: bool = False) -> str:
    """A rate as a percentage, optionally with its 95% interval. Empty if nothing was counted."""
    if rate.interval is None:
        return ""
    return f"{rate.rate:.1%}" + (f" ({100 * rate.interval[0]:.1f}–{100 * rate.interval[1]:.1f})" if interval else "")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
