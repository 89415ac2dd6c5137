"""Aligning the corpus as recorded: a flat start, monophones, then triphones, all on cepstra with deltas."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from stationvoice.acoustic.activity import decibels, speech_level
from stationvoice.acoustic.features import Analysis, FrontEnd
from stationvoice.acoustic.tying import SILENCE, Tying
from stationvoice.errors import StationVoiceError
from stationvoice.search.alignment import align
from stationvoice_tools.corpus.recordings import Batch
from stationvoice_tools.hmm import transforms, trees
from stationvoice_tools.hmm.gaussians import Gaussians, moments
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.hmm.transcripts import even_contexts
from stationvoice_tools.hmm.trees import ContextStatistics
from stationvoice_tools.korean.phones import CLASSES
from stationvoice_tools.workspace import Workspace, fingerprint

UNALIGNED = -1
_LOUD_RANGE_DB = 28.0  # under the level of speech
# For a loud and a quiet frame. Without it, the states next to a pause learn to swallow the pause.
_SILENCE_BONUS = (5.0, 20.0)
_TRAINING_BATCHES = 48  # some five hours: a model this small learns no more from the rest
_NONE_ALIGNED = "no utterance could be aligned: each is too short for its text"
_CEPSTRA = 13
_FLOOR_DB = 45.0
_MONOPHONE_GAUSSIANS = (0, 0, 0, 200, 200, 300, 400, 500, 600, 800, 1000, 1000)  # after each pass
_TRIPHONE_GAUSSIANS = (2000, 3000, 4000, 4000, 4000)
_TRIPHONE_THRESHOLD = 600.0
_TRIPHONE_MIN_FRAMES = 80.0
_OUTLIER_DEVIATIONS = 6.0
_OUTLIER_MISFIT = 2.0  # nor is an utterance dropped unless it fits this much worse than the median, for each frame


class Alignment(NamedTuple):
    """For each frame of a batch. Frames of an utterance that did not align are `UNALIGNED`."""

    contexts: np.ndarray
    units: np.ndarray
    words: np.ndarray
    misfits: np.ndarray  # for each utterance: how far its frames of speech score under the best state, on average

    def within(self, frames: slice) -> "Alignment":
        return self._replace(contexts=self.contexts[frames], units=self.units[frames], words=self.words[frames])


def context_statistics(features: np.ndarray, contexts: np.ndarray) -> ContextStatistics:
    seen, classes = np.unique(contexts, return_inverse=True)
    return ContextStatistics(seen, moments(features, classes.astype(np.int32), len(seen)))


def merge_statistics(parts: Iterable[ContextStatistics]) -> ContextStatistics:
    def merge(first: ContextStatistics, second: ContextStatistics) -> ContextStatistics:
        seen = np.union1d(first.contexts, second.contexts)
        rows = np.zeros((len(seen), first.moments.shape[1]))
        for part in (first, second):
            rows[np.searchsorted(seen, part.contexts)] += part.moments
        return ContextStatistics(seen, rows)

    return functools.reduce(merge, parts)


class Alignments(Protocol):
    key: str
    korean: bool

    def alignment(self, index: int) -> Alignment: ...


def align_batch(
    speech: Speech, index: int, table: np.ndarray, score: Callable[[Batch, int], np.ndarray], bonus: tuple[float, float]
) -> Alignment:
    """`score` gives the state scores of a batch's utterance, and silence gets a `bonus` in loud and in quiet frames."""
    batch, transcripts = speech.batch(index), speech.graphs(index)
    contexts, units, words = np.full((3, len(batch.energies)), UNALIGNED, np.int32)
    misfits = np.full(len(transcripts), np.inf)
    for i in batch.readable():
        frames, transcript = batch.frames(i), transcripts[i]
        scores, states = score(batch, i), table[transcript.graph.states]
        bonuses = np.where(_loud(batch.energies[frames]), *bonus)
        scores[:, SILENCE] += bonuses
        path = align(scores, transcript.graph._replace(states=states))
        if len(path):
            contexts[frames], units[frames] = transcript.graph.states[path], transcript.units[path]
            words[frames] = transcript.words[path]
            scores[:, SILENCE] -= bonuses
            shortfall = scores.max(axis=1) - scores[np.arange(len(path)), states[path]]
            misfits[i] = shortfall[states[path] != SILENCE].mean()
    return Alignment(contexts, units, words, misfits)


def skip_misfits(speech: Speech, alignments: Alignments, work: Workspace) -> None:
    batches = range(len(speech.batches))
    found = work.map(lambda index: alignments.alignment(index).misfits, batches)
    misfits = np.concatenate(list(work.track(found, len(batches), "aligning the corpus")))
    if not len(fitted := misfits[np.isfinite(misfits)]):
        raise StationVoiceError(_NONE_ALIGNED)
    median = np.median(fitted)
    limit = median + max(_OUTLIER_DEVIATIONS * 1.48 * np.median(np.abs(fitted - median)), _OUTLIER_MISFIT)
    for utterance, misfit in zip((u for batch in speech.batches for u in batch), misfits, strict=True):
        if misfit > limit:
            cause = "the audio is too short for the text" if np.isinf(misfit) else "the text does not fit the audio"
            speech.skipped.setdefault(utterance, f"would not align: {cause}")


class Aligner:
    """Trains itself when made. Utterances that would not align are added to `speech.skipped`."""

    def __init__(self, speech: Speech, korean: bool, work: Workspace) -> None:
        self._speech, self.korean, self._work = speech, korean, work
        self._batches = range(min(len(speech.batches), _TRAINING_BATCHES))
        self.key = fingerprint(speech.key, korean, _SILENCE_BONUS)
        rate, bands = speech.analysis.rate, speech.analysis.bands
        analysis = Analysis(rate, bands, min(_CEPSTRA, bands), _FLOOR_DB, prior_frames=20.0, context=4)
        self._front_end = FrontEnd(analysis, speech.typical_cepstrum(analysis), transforms.deltas(analysis))

        self._use(trees.monophones(speech.phones), "flat", self._flat_statistics)
        self._refine("monophones", _MONOPHONE_GAUSSIANS)
        seen = work.step(f"contexts-{self.key}", ContextStatistics, self._context_statistics)
        phones = speech.phones
        self.questions = (
            trees.class_questions(phones, CLASSES) if korean else trees.clustered_questions(seen, len(phones))
        )
        grown = trees.grow_trees(seen, self.questions, _TRIPHONE_THRESHOLD, _TRIPHONE_MIN_FRAMES)
        self._use(trees.tie(phones, self.questions, grown, [_TRIPHONE_THRESHOLD] * len(grown)), "tied", lambda: seen)
        self._refine("triphones", _TRIPHONE_GAUSSIANS)
        skip_misfits(speech, self, work)

    def alignment(self, index: int) -> Alignment:
        return self._work.step(f"alignment-{self.key}-{index}", Alignment, lambda: self._align(index)[0])

    def _use(self, tying: Tying, name: str, statistics: Callable[[], ContextStatistics]) -> None:
        self.tying, self._table = tying, tying.table().ravel()
        self._model = self._work.step(f"{name}-{self.key}", Gaussians, lambda: single_gaussians(tying, statistics()))

    def _refine(self, name: str, schedule: tuple[int, ...]) -> None:
        def statistics(index: int) -> np.ndarray:
            alignment, features = self._align(index)
            aligned = alignment.contexts != UNALIGNED
            return self._model.statistics(features[aligned], self._table[alignment.contexts[aligned]])

        def one_pass(total: int) -> Gaussians:
            summed = functools.reduce(np.add, self._work.map(statistics, self._batches))
            if not summed[:, 0].any():
                raise StationVoiceError(_NONE_ALIGNED)
            return self._model.updated(summed, total)

        for number, total in self._work.track(enumerate(schedule), len(schedule), f"aligning with {name}"):
            self._model = self._work.step(f"{name}-{self.key}-{number}", Gaussians, functools.partial(one_pass, total))

    def _align(self, index: int) -> tuple[Alignment, np.ndarray]:
        features, scorer = self._features(self._speech.batch(index)), self._model.scorer()

        def score(batch: Batch, i: int) -> np.ndarray:
            return scorer.score(features[batch.frames(i)])

        return align_batch(self._speech, index, self._table, score, _SILENCE_BONUS), features

    def _features(self, batch: Batch) -> np.ndarray:
        features = np.empty((len(batch.energies), len(self._front_end.projection)), np.float32)
        for i in batch.readable():
            features[batch.frames(i)] = self._front_end.features(batch.energies[batch.frames(i)])
        return features

    def _flat_statistics(self) -> ContextStatistics:
        def statistics(index: int) -> ContextStatistics:
            batch, speech = self._speech.batch(index), self._speech
            contexts = np.zeros(len(batch.energies), np.int32)
            for i in batch.readable():
                loud = _loud(batch.energies[batch.frames(i)])
                loud = np.convolve(np.pad(loud, 5), np.ones(11), "valid") > 0  # closures and soft consonants too
                words = speech.words(speech.batches[index][i])
                contexts[batch.frames(i)] = even_contexts(words, loud, len(speech.phones))
            return context_statistics(self._features(batch), contexts)

        return merge_statistics(self._work.map(statistics, self._batches))

    def _context_statistics(self) -> ContextStatistics:
        def statistics(index: int) -> ContextStatistics:
            alignment, features = self._align(index)
            aligned = alignment.contexts != UNALIGNED
            return context_statistics(features[aligned], alignment.contexts[aligned])

        return merge_statistics(self._work.map(statistics, self._batches))


def _loud(energies: np.ndarray) -> np.ndarray:
    """Overall, or in the low bands alone, where a nasal is."""
    low = energies[:, : energies.shape[1] // 3]
    return np.logical_or(*(decibels(e) > 10 * np.log10(speech_level(e)[0]) - _LOUD_RANGE_DB for e in (low, energies)))


def single_gaussians(tying: Tying, statistics: ContextStatistics) -> Gaussians:
    rows = np.zeros((tying.states, statistics.moments.shape[1]))
    np.add.at(rows, tying.table().ravel()[statistics.contexts], statistics.moments)
    return Gaussians.flat(tying.states, rows.shape[1] // 2).updated(rows)
