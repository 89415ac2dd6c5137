"""Quantising the transformer's weights to int8, and back. Needs no torch."""

import numpy as np
from msgspec.structs import astuple, replace

from stationvoice.acoustic.dense import TOP_CODE, Dense, tiled
from stationvoice.acoustic.transformer import Block, TransformerScorer


def quantise_dense(layer: Dense) -> Dense:
    """Round a layer's weights to int8, symmetrically, with one step for each output."""
    steps = np.maximum(np.abs(layer.weights).max(axis=1), np.float32(1e-12)) / np.float32(TOP_CODE)
    return replace(
        layer, weights=tiled(np.round(layer.weights / steps[:, None]).astype(np.int8)), steps=layer.steps * steps
    )


def float_layer(layer: Dense) -> tuple[np.ndarray, np.ndarray]:
    """The plain weights [outputs, inputs] and biases that a layer stands for."""
    codes = layer.weights
    if codes.dtype == np.int8:
        codes = codes.transpose(0, 2, 1, 3).reshape(-1, layer.shape[1])[: layer.shape[0]]
    weights = codes * layer.steps[:, None] * layer.gains
    return weights, layer.biases - weights @ layer.centres


def quantise_transformer(scorer: TransformerScorer) -> TransformerScorer:
    """The scorer with every dense layer's weights in int8."""
    first, second, head = map(quantise_dense, (scorer.first, scorer.second, scorer.head))
    blocks = tuple(Block(*map(quantise_dense, astuple(block))) for block in scorer.blocks)
    return replace(scorer, first=first, second=second, blocks=blocks, head=head)
