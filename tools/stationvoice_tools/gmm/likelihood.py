"""Maximum-likelihood training on the augmented segments: LDA, MLLT, state tying, and mixture splitting."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.codebooks import WEIGHT_STEP, Codebooks
from stationvoice.acoustic.tying import MAX_STATES, Tying
from stationvoice.errors import StationVoiceError
from stationvoice.kernels.arrays import offsets
from stationvoice_tools.align.transcribed import TranscribedCorpus
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.gmm import transforms, trees
from stationvoice_tools.gmm.contexts import ContextStatistics, context_statistics, merge_statistics, single_gaussians
from stationvoice_tools.gmm.flat_start import FlatStartAligner
from stationvoice_tools.gmm.gaussians import Gaussians, moments
from stationvoice_tools.gmm.settings import ModelSettings, TreeSettings
from stationvoice_tools.gmm.shards import Shards
from stationvoice_tools.gmm.thresholds import ThresholdChoice, choose_thresholds, lowest_threshold

_COPIES = 4  # of the corpus, for each estimate
_PRIOR_COUNT = 0.2  # a pseudo-count for each state's use of each shared Gaussian
_MLLT_ROUNDS = 3
_MLLT_FRAMES = 200_000
_GROWTH = (0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1, 1, 1, 0, 0)  # the share of all Gaussians wanted after each pass


class Estimate(NamedTuple):
    """The maximum-likelihood model. `key` fingerprints it, and `choice` has its trees' thresholds."""

    key: str
    projection: np.ndarray
    tying: Tying
    gaussians: Gaussians
    choice: ThresholdChoice


class _Projection(NamedTuple):
    matrix: np.ndarray


class LikelihoodTrainer:
    """Trains the GMM-HMM on shards whose labels stay those of the bootstrap aligner."""

    def __init__(
        self,
        settings: ModelSettings,
        tree_settings: TreeSettings,
        copies: int,
        speech: TranscribedCorpus,
        aligner: FlatStartAligner,
        shards: Shards,
        work: Workspace,
    ) -> None:
        self._settings, self._tree_settings = settings, tree_settings
        self._speech, self._aligner, self._shards, self._work = speech, aligner, shards, work
        self._copies = min(_COPIES, copies)

    def train(self) -> Estimate:
        """Estimate the projection, grow the trees and split the mixtures, with a checkpoint after each step."""
        settings, work = self._settings, self._work
        key = fingerprint(self._shards.key, settings.transform, settings.dimensions)
        projection = work.step(f"projection-{key}", _Projection, self._projection).matrix
        seen = work.step(f"contexts-{key}", ContextStatistics, lambda: self._context_statistics(projection))
        tying, choice = self._tie(seen)
        key = fingerprint(key, self._tree_settings, settings.gaussians)
        table, model = tying.table().ravel(), single_gaussians(tying, seen)
        return Estimate(key, projection, tying, self._grown(model, table, projection, f"mixtures-{key}"), choice)

    def codebooks(self, estimate: Estimate) -> tuple[Gaussians, Codebooks]:
        """Train state-clustered tied mixtures: each tree has one codebook, and each of its leaves its own weights."""
        tying, projection, roots = estimate.tying, estimate.projection, trees.monophones(estimate.tying.phones)
        leaf_of, tree_of = tying.table().ravel(), roots.table().ravel()
        start = single_gaussians(roots, self._context_statistics(projection))
        model = self._grown(start, tree_of, projection, f"codebooks-{estimate.key}")
        users, first_gaussians = np.append(1, tying.leaves), offsets(model.sizes)
        first_weights = offsets(np.repeat(model.sizes, users))

        def choices(x: np.ndarray, contexts: np.ndarray) -> np.ndarray:
            within = model.assign(x, tree_of[contexts]) - first_gaussians[tree_of[contexts]]
            return np.bincount(first_weights[leaf_of[contexts]] + within, minlength=first_weights[-1])

        counts = functools.reduce(np.add, self._map(projection, choices)) + _PRIOR_COUNT
        totals = np.repeat(np.add.reduceat(counts, first_weights[:-1]), np.diff(first_weights))
        weights = np.round(np.log(totals / counts) / WEIGHT_STEP).clip(0, 255).astype(np.uint8)
        return model.unweighted(), Codebooks(model.sizes, users.astype(np.int32), weights)

    def _grown(self, model: Gaussians, table: np.ndarray, projection: np.ndarray, name: str) -> Gaussians:
        settings, work = self._settings, self._work

        def one_pass(model: Gaussians, number: int) -> Gaussians:
            parts = self._map(projection, lambda x, contexts: model.statistics(x, table[contexts]), turn=number)
            return model.updated(functools.reduce(np.add, parts), round(_GROWTH[number] * settings.gaussians))

        for number in work.track(range(len(_GROWTH)), len(_GROWTH), "splitting mixtures"):
            model = work.step(f"{name}-{number}", Gaussians, functools.partial(one_pass, model, number))
        return model

    def _map[Result](
        self, projection: np.ndarray | None, function: Callable[[np.ndarray, np.ndarray], Result], turn: int = 0
    ) -> Iterator[Result]:
        """Apply `function` to the features and contexts of each shard of a few copies. `turn` selects the copies."""

        def on_shard(index: int) -> Result:
            shard = self._shards.shard(index % self._shards.count)
            spliced = shard.spliced(self._speech.config.spliced_size)
            return function(spliced if projection is None else spliced @ projection.T, shard.contexts)

        count = self._copies * self._shards.batches
        return self._work.map(on_shard, range(turn * count, (turn + 1) * count))

    def _context_statistics(self, projection: np.ndarray) -> ContextStatistics:
        """Scaled to one copy of the corpus, so that thresholds do not depend on the number of copies."""
        seen = merge_statistics(self._map(projection, context_statistics))
        return seen._replace(moments=seen.moments / self._copies)

    def _tie(self, seen: ContextStatistics) -> tuple[Tying, ThresholdChoice]:
        settings, questions = self._tree_settings, self._aligner.questions
        grown = trees.grow_trees(seen, questions, lowest_threshold(settings), settings.min_frames)
        choice = choose_thresholds(settings, grown, self._speech.phone_counts)
        states = 1 + sum(tree.leaves(threshold) for tree, threshold in zip(grown, choice.thresholds, strict=True))
        if states > MAX_STATES:
            raise StationVoiceError(f"the trees have {states} leaves, over {MAX_STATES}: raise trees.threshold")
        triphones = sum(tree.triphones for tree in grown)
        self._work.say(f"{triphones} triphone states tied into {states}, by {choice.explanation}")
        return trees.tie(self._speech.phones, questions, grown, choice.thresholds.tolist()), choice

    def _projection(self) -> _Projection:
        config = self._speech.config
        if self._settings.transform == "deltas":
            return _Projection(transforms.deltas(config))
        self._work.say("estimating LDA and MLLT")
        tying = self._aligner.tying  # its states are the classes
        table, size = tying.table().ravel(), config.spliced_size

        def lda_statistics(x: np.ndarray, contexts: np.ndarray) -> np.ndarray:
            scatter = np.pad(x.T @ x, ((0, 0), (1, 0)))
            return np.vstack([scatter, moments(x, table[contexts], tying.states)[:, : 1 + size]])

        scatter, classes = np.split(functools.reduce(np.add, self._map(None, lda_statistics)), [size])
        projection = transforms.lda(scatter[:, 1:], classes[:, 1:], classes[:, 0], self._settings.dimensions)

        stride = max(1, int(classes[:, 0].sum()) // _MLLT_FRAMES)
        sample = list(self._map(projection, lambda x, contexts: (x[::stride].copy(), table[contexts[::stride]])))
        features, states = (np.concatenate(part) for part in zip(*sample, strict=True))
        for _ in range(_MLLT_ROUNDS):
            model = Gaussians.flat(tying.states, len(projection))
            for total in (2 * tying.states, 0, 0):
                model = model.updated(model.statistics(features, states), total)
            rotation = transforms.mllt(transforms.mllt_statistics(model, features, states), len(features))
            projection, features = rotation @ projection, features @ rotation.T
        return _Projection(projection)
