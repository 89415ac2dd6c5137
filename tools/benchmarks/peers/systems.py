"""Each recogniser as the benchmark sets it up for a list of names."""

import functools
from pathlib import Path

lazy import pocketsphinx

from benchmarks.harness import tasks
from benchmarks.harness.command_line import Bundles
from benchmarks.harness.measuring import Setup, System
from benchmarks.harness.trials import USUAL, NameList
from benchmarks.peers import kaldi, preparing, sphinx, vosk, whisper
from benchmarks.peers.ours import Ours
from stationvoice.bundle.format import BUNDLE, Model

_WHISPER_EVERY, _WHISPER_EVERY_LIVE = 8, 2


def shipped(name: str, bundles: Bundles) -> System:
    """A shipped bundle, given each list by `vocab`."""
    return System(name, lambda listed: _bundle(bundles.build(name, listed).path))


def from_model(name: str, model: Model, scratch: Path, commands: bool = False) -> System:
    """A model with its task's list, and no domain."""

    def set_up(listed: NameList) -> Setup:
        path = tasks.new_path(scratch, "bundle.svb")
        BUNDLE.write(path, tasks.recognizer(model, tasks.stations(listed.task, commands)).bundle)
        return _bundle(path)

    return System(name, set_up, USUAL)


def _bundle(path: Path) -> Setup:
    return Setup(functools.partial(Ours, path), [path])


def kaldi_system(beam: float, programs: Path, model: Path) -> System:
    """Kaldi's `programs`, with a `model` folder that holds a graph for each task."""

    def set_up(listed: NameList) -> Setup:
        graph, words = (model / f"{listed.task.name}.{kind}" for kind in ("HCLG.fst", "words.txt"))
        make = functools.partial(kaldi.Kaldi, programs, model, graph, words, beam)
        return Setup(make, [model / "final.mdl", model / "final.mat", graph, words])

    return System(f"Kaldi, beam {beam}", set_up, USUAL)


def vosk_system(model: Path) -> System:
    """Vosk, with the model in this folder."""
    return System("Vosk", lambda listed: Setup(functools.partial(vosk.Vosk, model, listed.names), [model]), loose=True)


def sphinx_system(scratch: Path, search: sphinx.Search) -> System:
    """PocketSphinx, with its own English model."""

    def set_up(listed: NameList) -> Setup:
        dictionary = preparing.write_sphinx_dictionary(tasks.new_path(scratch, "names.dict"), listed.names)
        make = functools.partial(sphinx.Sphinx, dictionary, listed.names, search)
        return Setup(make, [Path(pocketsphinx.Config()["hmm"]), dictionary])

    return System("PocketSphinx", set_up)


def whisper_system(source: str, scratch: Path, search: whisper.Search) -> System:
    """Whisper, from a Hugging Face name or a folder."""
    model = preparing.convert_whisper(source, tasks.new_path(scratch, "whisper"))

    def set_up(listed: NameList) -> Setup:
        spellings = preparing.write_whisper_spellings(tasks.new_path(scratch, "names.json"), listed.names, model)
        return Setup(functools.partial(whisper.Whisper, model, spellings, search), [model, spellings])

    return System(Path(source).name.capitalize(), set_up, every=_WHISPER_EVERY, every_live=_WHISPER_EVERY_LIVE)
