"""Float models to 8 bits."""

import numpy as np
from msgspec.structs import astuple, replace

from stationvoice.acoustic.dense import TOP_CODE, Dense, tiled
from stationvoice.acoustic.mixtures import Mixtures
from stationvoice.acoustic.network import Block
from stationvoice.acoustic.scorer import MixtureScorer, Scorer

_TOP_UNSIGNED_CODE = 255


def quantise(scorer: Scorer) -> Scorer:
    if isinstance(scorer, MixtureScorer):
        return replace(scorer, mixtures=quantise_mixtures(scorer.mixtures))
    first, second, head = map(quantise_dense, (scorer.first, scorer.second, scorer.head))
    blocks = tuple(Block(*map(quantise_dense, astuple(block))) for block in scorer.blocks)
    return replace(scorer, first=first, second=second, blocks=blocks, head=head)


def quantise_dense(layer: Dense) -> Dense:
    """Each output gets its own step."""
    steps = np.maximum(np.abs(layer.weights).max(axis=1), np.float32(1e-12)) / np.float32(TOP_CODE)
    return replace(
        layer, weights=tiled(np.round(layer.weights / steps[:, None]).astype(np.int8)), steps=layer.steps * steps
    )


def quantise_mixtures(model: Mixtures) -> Mixtures:
    """Each dimension gets its own steps, spanning the values that it has."""
    offset, mean_step, root_step = model.scales
    means, roots = offset + mean_step * model.mean_codes, root_step * model.root_codes
    offset = means.min(axis=0)
    mean_step = np.maximum(np.ptp(means, axis=0), 1e-6) / _TOP_UNSIGNED_CODE
    root_step = roots.max(axis=0) / _TOP_UNSIGNED_CODE
    mean_codes = np.round((means - offset) / mean_step).astype(np.uint8)
    root_codes = np.round(roots / root_step).clip(1).astype(np.uint8)
    constants = model.constants + 2 * np.log(root_step * root_codes / roots).sum(axis=1)  # normalised as rounded
    scales = np.stack([offset, mean_step, root_step]).astype(np.float32)
    return Mixtures(model.sizes.astype(np.uint16), constants.astype(np.float32), mean_codes, root_codes, scales)


def float_layer(layer: Dense) -> tuple[np.ndarray, np.ndarray]:
    """The plain weights [outputs, inputs] and biases that a layer stands for."""
    codes = layer.weights
    if codes.dtype == np.int8:
        codes = codes.transpose(0, 2, 1, 3).reshape(-1, layer.shape[1])[: layer.shape[0]]
    weights = codes * layer.steps[:, None] * layer.gains
    return weights, layer.biases - weights @ layer.centres
