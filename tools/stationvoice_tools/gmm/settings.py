"""The `[trees]` and `[model]` tables of a recipe."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from stationvoice.acoustic.gmm import MAX_GAUSSIANS
from stationvoice.features.mfcc import MAX_DIMENSIONS

ThresholdRule = Literal["single", "model1", "model2", "model4", "refit"]
Positive = Annotated[float, Meta(gt=0, le=1e9)]


class TreeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How far the phonetic decision trees are split. Thresholds are gains in log likelihood."""

    thresholds: ThresholdRule = "single"
    threshold: Positive = 800.0  # for `single`; `refit` sweeps around it
    min_frames: Positive = 50.0


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The feature transform, and the size and training of the GMMs."""

    transform: Literal["lda+mllt", "deltas"] = "lda+mllt"
    dimensions: Annotated[int, Meta(ge=4, le=MAX_DIMENSIONS)] = 40
    gaussians: Annotated[int, Meta(ge=1, le=MAX_GAUSSIANS // 2)] = 5000
    discriminative_passes: Annotated[int, Meta(ge=0, le=100)] = 1
    codebooks: bool = False  # the states of each tree share their Gaussians; this has no discriminative pass
