"""The bootstrap aligner: Viterbi training of monophones and then triphones from a flat start, on MFCCs with deltas."""

import functools
from collections.abc import Callable

import numpy as np

from stationvoice.acoustic.tying import Tying
from stationvoice.errors import StationVoiceError
from stationvoice.features.mfcc import FeatureConfig, FrontEnd
from stationvoice_tools.align.forced import NONE_ALIGNED, UNALIGNED, Alignment, align_batch, loud_frames, skip_misfits
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.align.transcript_graph import even_contexts
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.corpus.recordings import Batch
from stationvoice_tools.g2p.phones import CLASSES
from stationvoice_tools.gmm import transforms, trees
from stationvoice_tools.gmm.contexts import ContextStatistics, context_statistics, merge_statistics, single_gaussians
from stationvoice_tools.gmm.gaussians import Gaussians

# For a loud and a quiet frame. Without it, the states next to a pause learn to swallow the pause.
_SILENCE_BONUS = (5.0, 20.0)
_TRAINING_BATCHES = 48  # some five hours: a model this small learns no more from the rest
_CEPSTRA = 13
_FLOOR_DB = 45.0
_MONOPHONE_GAUSSIANS = (0, 0, 0, 200, 200, 300, 400, 500, 600, 800, 1000, 1000)  # after each pass
_TRIPHONE_GAUSSIANS = (2000, 3000, 4000, 4000, 4000)
_TRIPHONE_THRESHOLD = 600.0
_TRIPHONE_MIN_FRAMES = 80.0


class FlatStartAligner:
    """A small GMM-HMM that the constructor trains. Utterances that do not align are added to `speech.skipped`."""

    def __init__(self, speech: TranscribedCorpus, korean: bool, work: Workspace) -> None:
        self._speech, self.korean, self._work = speech, korean, work
        self._batches = range(min(len(speech.batches), _TRAINING_BATCHES))
        self.key = fingerprint(speech.key, korean, _SILENCE_BONUS)
        rate, bands = speech.config.rate, speech.config.bands
        config = FeatureConfig(rate, bands, min(_CEPSTRA, bands), _FLOOR_DB, prior_frames=20.0, context=4)
        self._front_end = FrontEnd(config, speech.cmn_prior(config), transforms.deltas(config))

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
        """The alignment of a batch, checkpointed."""
        return self._work.step(f"alignment-{self.key}-{index}", Alignment, lambda: self._align(index)[0])

    def _use(self, tying: Tying, name: str, statistics: Callable[[], ContextStatistics]) -> None:
        """Switch to `tying`, with one Gaussian for each state."""
        self.tying, self._table = tying, tying.table().ravel()
        self._model = self._work.step(f"{name}-{self.key}", Gaussians, lambda: single_gaussians(tying, statistics()))

    def _refine(self, name: str, schedule: tuple[int, ...]) -> None:
        """Realign and re-estimate once for each entry of `schedule`, splitting towards that many Gaussians."""

        def statistics(index: int) -> np.ndarray:
            features, contexts = self._aligned_frames(index)
            return self._model.statistics(features, self._table[contexts])

        def one_pass(total: int) -> Gaussians:
            summed = functools.reduce(np.add, self._work.map(statistics, self._batches))
            if not summed[:, 0].any():
                raise StationVoiceError(NONE_ALIGNED)
            return self._model.updated(summed, total)

        for number, total in self._work.track(enumerate(schedule), len(schedule), f"aligning with {name}"):
            self._model = self._work.step(f"{name}-{self.key}-{number}", Gaussians, functools.partial(one_pass, total))

    def _align(self, index: int) -> tuple[Alignment, np.ndarray]:
        """A batch's alignment and its features."""
        batch, transcripts = self._speech.batch(index), self._speech.graphs(index)
        features, scorer = self._features(batch), self._model.scorer()

        def score(i: int) -> np.ndarray:
            return scorer.score(features[batch.frames(i)])

        return align_batch(batch, transcripts, self._table, score, _SILENCE_BONUS), features

    def _aligned_frames(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The features and contexts of the frames of a batch that aligned."""
        alignment, features = self._align(index)
        aligned = alignment.contexts != UNALIGNED
        return features[aligned], alignment.contexts[aligned]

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
                loud = loud_frames(batch.energies[batch.frames(i)])
                loud = np.convolve(np.pad(loud, 5), np.ones(11), "valid") > 0  # closures and soft consonants too
                words = speech.words(speech.batches[index][i])
                contexts[batch.frames(i)] = even_contexts(words, loud, len(speech.phones))
            return context_statistics(self._features(batch), contexts)

        return merge_statistics(self._work.map(statistics, self._batches))

    def _context_statistics(self) -> ContextStatistics:
        def statistics(index: int) -> ContextStatistics:
            return context_statistics(*self._aligned_frames(index))

        return merge_statistics(self._work.map(statistics, self._batches))
