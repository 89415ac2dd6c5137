"""Adapting GMMs to a little new speech: a global MLLR transform of the means, MAP, then one pass of boosted MMI."""

import functools

import numpy as np
from msgspec.structs import replace

from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.acoustic.tying import SILENCE, Tying
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace
from stationvoice_tools.gmm.discriminative import InitialModel, discriminate
from stationvoice_tools.gmm.gaussians import Gaussians
from stationvoice_tools.gmm.shards import Shards

_RIDGE_FRAMES = 500.0  # the weight, in frames, of the pull of the MLLR transform towards the identity
_PRIOR_FRAMES = 25.0  # the weight, in frames, of the MAP prior
_MAX_SHARDS = 64


def adapt_mixtures(scorer: GmmScorer, tying: Tying, sampler: SegmentSampler, work: Workspace) -> GmmScorer:
    """The scorer adapted to the sampler's speech, in floats."""
    front_end, model, table = scorer.front_end, Gaussians.decoded(scorer.mixtures), tying.table().ravel()
    shards = Shards(sampler, front_end.config, front_end.cmn_prior, work)
    shards.make_all()

    def statistics(index: int) -> np.ndarray:
        shard = shards.shard(index)
        features = shard.spliced(front_end.config.spliced_size) @ front_end.projection.T
        return model.statistics(features, table[shard.contexts])

    count = min(shards.count, _MAX_SHARDS)
    rows = functools.reduce(np.add, work.map(statistics, range(count))) * shards.batches / count  # as of one copy
    model = model._replace(means=_adapted_means(model, rows[:, 0], rows[:, 1 : 1 + model.means.shape[1]]))
    projection, model = discriminate(InitialModel(shards.key, front_end.projection, tying, model), shards, 1, work)
    return GmmScorer(replace(front_end, projection=projection), model.scorer())


def _adapted_means(model: Gaussians, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """MLLR (Leggetter and Woodland, 1995) of every mean but those of silence, as the prior of a MAP update."""
    extended, speech = np.pad(model.means, ((0, 0), (0, 1)), constant_values=1), slice(model.sizes[SILENCE], None)
    shifts, mapped = sums - counts[:, None] * model.means, model.means.astype(np.float64)
    for dimension, precisions in enumerate(model.inverse_deviations.T**2):
        weighted = (extended.T * precisions)[:, speech]
        normal = (weighted * counts[speech]) @ extended[speech] + _RIDGE_FRAMES * np.eye(extended.shape[1])
        mapped[speech, dimension] += extended[speech] @ np.linalg.solve(normal, weighted @ shifts[speech, dimension])
    return ((_PRIOR_FRAMES * mapped + sums) / (_PRIOR_FRAMES + counts[:, None])).astype(np.float32)
