"""All that the tools do differently for each kind of scorer. No other module asks which kind it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stationvoice.acoustic.gmm_scorer import GmmScorer
from stationvoice.acoustic.scorer import Scorer, StoredScorer
from stationvoice.acoustic.transformer import TransformerScorer
from stationvoice.acoustic.tying import Tying
from stationvoice.decoder.continuous import SentenceSettings
from stationvoice.decoder.isolated import SearchSettings
from stationvoice.features.mfcc import FeatureConfig
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace, needing_extra
from stationvoice_tools.gmm.gaussians import gmm_state_vectors
from stationvoice_tools.gmm.mllr import adapt_mixtures
from stationvoice_tools.gmm.quantise import quantise_gmm
from stationvoice_tools.neural.quantise import float_layer, quantise_transformer
lazy from stationvoice_tools.neural.fine_tuning import adapt_network


class ScorerKind[S](NamedTuple):
    """One kind of scorer, as training, packing and adaptation see it."""

    quantise: Callable[[S], S]  # from floats to 8 bits
    state_vectors: Callable[[S], np.ndarray]  # [states, dimensions]: near each other where two states score alike
    feature_config: Callable[[S], FeatureConfig]  # with which a corpus is read for it
    can_adapt: Callable[[S], bool]
    adapt: Callable[[S, Tying, SegmentSampler, Workspace], S]  # to a site's speech; the result is in floats
    search: SearchSettings  # the defaults, since the range of scores differs by kind
    sentence_search: SentenceSettings
    suits_requests: bool  # accurate enough on whole requests that `vocab` adds a domain unasked
    shipped: str  # the shipped bundle of this kind


def _adapt_transformer(
    scorer: TransformerScorer, tying: Tying, sampler: SegmentSampler, work: Workspace
) -> TransformerScorer:
    with needing_extra("neural", "adapting a network"):
        adapt = adapt_network  # this first use imports torch
    return adapt(scorer, tying, sampler, sampler.count // sampler.batches, work)


GMM = ScorerKind[GmmScorer](
    quantise=quantise_gmm,
    state_vectors=gmm_state_vectors,
    feature_config=lambda scorer: scorer.front_end.config,
    can_adapt=lambda scorer: scorer.codebooks is None,
    adapt=adapt_mixtures,
    search=SearchSettings(),
    sentence_search=SentenceSettings(
        beam=140.0,
        max_tokens=700,
        word_weight=9.0,
        state_penalty=-1.0,
        noise_penalty=6.0,
        doubtful_lead=66.0,
        doubt_steepness=2.7,
    ),
    suits_requests=False,
    shipped="lite",
)
TRANSFORMER = ScorerKind[TransformerScorer](
    quantise=quantise_transformer,
    state_vectors=lambda scorer: float_layer(scorer.head)[0],
    feature_config=lambda _: FeatureConfig(),
    can_adapt=lambda _: True,
    adapt=_adapt_transformer,
    search=SearchSettings(beam=120.0, state_penalty=0.0, filler_penalty=25.0, ending_penalty=20.0),
    sentence_search=SentenceSettings(),
    suits_requests=True,
    shipped="standard",
)
_KINDS: frozendict[type, ScorerKind[Any]] = frozendict({GmmScorer: GMM, TransformerScorer: TRANSFORMER})


def kind_of(scorer: Scorer) -> ScorerKind[Any]:
    """The tools for this scorer."""
    return _KINDS[type(scorer)]


def quantise(scorer: Scorer) -> StoredScorer:
    """A trained scorer in 8 bits, as bundles hold it."""
    return kind_of(scorer).quantise(scorer)
