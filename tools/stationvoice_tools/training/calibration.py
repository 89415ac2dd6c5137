"""The last step of training: fitting the weights of the confidence features, and the temperature, on held-out words.

So that the fit suits any list and any hall, each clip is decoded as recorded, in noise and between silences, and
against lists of 2 to 10,000 names. Each also serves as an impostor, with its own name hidden.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple, replace

from stationvoice.bundle.format import Bundle, Model, SelfTest
from stationvoice.confidence.decision import DecisionSettings
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.decoder.vocabulary import Entry, Vocabulary
from stationvoice.errors import StationVoiceError
from stationvoice.recognizer import Recognizer
from stationvoice_tools.compute.workspace import Workspace, file_stamp, fingerprint
from stationvoice_tools.corpus.audio import between_silences, read_sounds, sound_files
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.manifest import Utterance
from stationvoice_tools.evaluation.calibration import Case, cases_of, fit, scores_of
from stationvoice_tools.evaluation.conditions import Conditions
from stationvoice_tools.g2p.dictionary import Lexicon
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.stations.station_list import Station, read_stations
from stationvoice_tools.training.scorer_kinds import quantise

_SNR_DB = 10.0
_NOISE_RATE = 16000
_SMALL_LISTS = frozendict({2: 60, 20: 10, 100: 3})  # how many random lists of each size
_LARGE_LIST = 10_000
_OTHER_CLIPS = 150  # drawn from each corpus of other speech
_STIFFNESS = 1.0  # of the pull towards zero weights

type _Audio = tuple[np.ndarray, int]  # samples and their rate
type _Scored = tuple[str, np.ndarray | None]  # a clip's text, and its [frames, states] scores unless it is silent


class WordTask(Struct, frozen=True, forbid_unknown_fields=True):
    """Clips of single words by speakers who are not in the training data, and the list to decode them against."""

    manifest: str
    vocabulary: str  # a station list; the words that are spoken are added to it


class CalibrationSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[calibration]` table of a recipe."""

    task: Annotated[tuple[WordTask, ...], Meta(min_length=1)]
    noise: str | None = None  # a folder of recordings: mixed into the clips, and decoded alone as impostors
    other_speech: tuple[str, ...] = ()  # corpora in which no utterance is a name
    filler_names: str | None = None  # a table with the column `name`, which fills up the large list


class _Task(NamedTuple):
    utterances: list[Utterance]
    names: list[str]


class _Fit(NamedTuple):
    weights: np.ndarray
    temperature: np.ndarray


class Calibrator:
    """Fits a model's decision. Reads its tables when constructed, so that a wrong path stops a run at its start."""

    def __init__(self, settings: CalibrationSettings, lexicon: Lexicon | None) -> None:
        self._lexicon = lexicon
        self._tasks = [_read_task(task) for task in settings.task]
        self._noise = Path(settings.noise) if settings.noise else None
        self._other_speech = [read_corpus(Path(corpus), transcribed=False) for corpus in settings.other_speech]
        rows = read_table(Path(settings.filler_names), {"name": ()}, ["name"]) if settings.filler_names else []
        self._filler_names = np.random.default_rng(0).permutation([row.cells["name"] for row in rows]).tolist()
        utterances = itertools.chain(*(task.utterances for task in self._tasks), *self._other_speech)
        self._key = fingerprint(
            [(u.path.resolve(), u.start, u.end, u.text, file_stamp(u.path)) for u in utterances],
            [(len(task.utterances), task.names) for task in self._tasks],
            [(file.resolve(), file_stamp(file)) for file in sound_files(self._noise)],
            self._filler_names,
        )

    def fit(self, model: Model, model_key: str, work: Workspace) -> DecisionSettings:
        """`model.decision` with fitted weights and temperature. `model` is in floats; `model_key` identifies it."""
        start = replace(model.decision, weights=ConfidenceFeatures())

        def compute() -> _Fit:
            work.say("calibrating the confidence")
            decoder = _CaseDecoder(replace(model, scorer=quantise(model.scorer)), self._lexicon, work)
            cases = list(self._cases(decoder))
            if {case.right for case in cases} != {True, False}:
                raise StationVoiceError("cannot calibrate: the tasks must give both right and wrong results")
            fitted = fit(cases, start, _STIFFNESS)
            work.say(f"fitted the confidence to {len(cases):,} trials")
            return _Fit(np.array(astuple(fitted.weights)), np.array(fitted.temperature))

        key = fingerprint(self._key, model_key, model.search, start.temperature, start.min_speech_score)
        weights, temperature = work.step(f"calibration-{key}", _Fit, compute)
        return replace(start, weights=ConfidenceFeatures(*weights.tolist()), temperature=float(temperature))

    def _cases(self, decoder: _CaseDecoder) -> Iterator[Case]:
        random = np.random.default_rng(0)
        for task in self._tasks:
            yield from self._task_cases(task, decoder, random)
        impostors = [(noise, _NOISE_RATE) for noise in read_sounds(self._noise, _NOISE_RATE)]
        for corpus in self._other_speech:
            impostors += [Conditions().clip(corpus[i], 0) for i in random.choice(len(corpus), _OTHER_CLIPS)]
        recognizer = decoder.recognizer(self._tasks[-1].names)
        yield from decoder.cases(recognizer, decoder.scored(recognizer, [""] * len(impostors), impostors))

    def _task_cases(self, task: _Task, decoder: _CaseDecoder, random: np.random.Generator) -> Iterator[Case]:
        def clips(conditions: Conditions) -> Iterator[_Audio]:
            return (conditions.clip(utterance, number) for number, utterance in enumerate(task.utterances))

        texts = [utterance.text for utterance in task.utterances]
        recognizer = decoder.recognizer(sorted({*texts, *task.names}))
        scored = functools.partial(decoder.scored, recognizer, texts)
        recorded = list(clips(Conditions()))
        clean = list(scored(recorded))
        yield from decoder.cases(recognizer, clean)
        if self._noise:
            yield from decoder.cases(recognizer, scored(clips(Conditions(self._noise, _SNR_DB))))
        padded = ((between_silences(samples, rate, random), rate) for samples, rate in recorded)
        yield from decoder.cases(recognizer, scored(padded))

        if self._filler_names:
            names = list(dict.fromkeys([*sorted(recognizer.codes), *self._filler_names]))[:_LARGE_LIST]
            yield from decoder.cases(decoder.recognizer(names), clean[::2])
        spoken = sorted(recognizer.codes.intersection(texts))
        for size, count in _SMALL_LISTS.items():
            for _ in range(count if size <= len(spoken) else 0):
                names = random.choice(spoken, size, replace=False).tolist()
                yield from decoder.cases(decoder.recognizer(names), [clip for clip in clean if clip[0] in names])


class _CaseDecoder:
    """Decodes clips with one model against any list of names, on the workspace's threads."""

    def __init__(self, model: Model, lexicon: Lexicon | None, work: Workspace) -> None:
        self._model, self._lexicon, self._work = model, lexicon, work
        self._self_test = SelfTest.of(model.scorer)

    def recognizer(self, names: Sequence[str]) -> Recognizer:
        """A recogniser whose codes are the names, less those that the model cannot pronounce."""
        try:
            vocabulary = self._vocabulary(names)
        except StationVoiceError:
            if not (usable := self._pronounceable(names)):
                raise StationVoiceError("cannot calibrate: the model can pronounce no name of a task") from None
            vocabulary = self._vocabulary(usable)
        return Recognizer(Bundle(self._model, vocabulary, self._self_test))

    def scored(self, recognizer: Recognizer, texts: Sequence[str], clips: Iterable[_Audio]) -> Iterator[_Scored]:
        return zip(texts, self._work.map_here(lambda clip: scores_of(recognizer, *clip), clips), strict=True)

    def cases(self, recognizer: Recognizer, clips: Iterable[_Scored]) -> Iterator[Case]:
        """A clip whose text is not in the list is an impostor."""
        found = self._work.map_here(lambda clip: cases_of(recognizer, clip[1], recognizer.codes & {clip[0]}), clips)
        return filter(None, itertools.chain.from_iterable(found))

    def _vocabulary(self, names: Sequence[str]) -> Vocabulary:
        stations = [Station(Entry("station", name, name), None, [name]) for name in names]
        return build_vocabulary(self._model.tying, stations, self._lexicon)

    def _pronounceable(self, names: Sequence[str]) -> list[str]:
        """Found by bisection, since compiling a list stops at its first bad name."""
        try:
            self._vocabulary(names)
        except StationVoiceError:
            half = len(names) // 2
            return self._pronounceable(names[:half]) + self._pronounceable(names[half:]) if half else []
        return list(names)


def _read_task(task: WordTask) -> _Task:
    stations = read_stations(Path(task.vocabulary), False)[0]
    return _Task(read_corpus(Path(task.manifest)), [station.entry.name for station in stations])
