"""Converting between the torch encoder and the runtime's scorer, whose float layers are balanced for quantisation."""

from collections.abc import Iterable
from typing import cast

import numpy as np
import torch
from torch import nn

from stationvoice.acoustic.dense import Dense
from stationvoice.acoustic.layers import TAPS
from stationvoice.acoustic.transformer import Block, TransformerScorer
from stationvoice_tools.neural.encoder import Encoder, Layer
from stationvoice_tools.neural.quantise import float_layer


def export(encoder: Encoder, spectra: Iterable[torch.Tensor]) -> TransformerScorer:
    """The runtime's scorer, in floats. `spectra` are sample batches that show the range of every activation."""
    inputs = _observe(encoder, spectra)

    def dense(*parts: nn.Linear, after: nn.LayerNorm | None = None) -> Dense:
        weights = np.vstack([_array(part.weight) for part in parts])
        biases = np.concatenate([np.zeros(p.out_features) if p.bias is None else _array(p.bias) for p in parts])
        if after is not None:
            weights, biases = weights * _array(after.weight), biases + weights @ _array(after.bias)
        return _balanced(weights, biases, *inputs[after or parts[0]])

    def convolution(layer: nn.Conv1d) -> Dense:
        weights = _array(layer.weight).transpose(0, 2, 1).reshape(layer.out_channels, -1)
        return _balanced(weights, _array(cast(torch.Tensor, layer.bias)), *np.tile(inputs[layer], TAPS))

    def block(layer: Layer) -> Block:
        attention = layer.self_attn
        attend = dense(attention.q_proj, attention.k_proj, attention.v_proj, after=layer.self_attn_layer_norm)
        return Block(
            attend, dense(attention.out_proj), dense(layer.fc1, after=layer.final_layer_norm), dense(layer.fc2)
        )

    blocks = tuple(block(cast(Layer, layer)) for layer in encoder.layers)
    head = dense(encoder.head, after=encoder.layer_norm)
    return TransformerScorer(convolution(encoder.conv1), convolution(encoder.conv2), encoder.heads, blocks, head)


def import_scorer(scorer: TransformerScorer) -> Encoder:
    """The inverse of `export`. The layer norms get no gain or bias, since those are folded into the next layers."""
    width, inner = scorer.first.shape[0], scorer.blocks[0].expand.shape[0] if scorer.blocks else 1
    encoder = Encoder(width, scorer.heads, inner, len(scorer.blocks), scorer.states)

    def fill(layer: Dense, *parts: nn.Linear | nn.Conv1d) -> None:
        split = (np.split(array, len(parts)) for array in float_layer(layer))
        for part, weights, biases in zip(parts, *split, strict=True):
            if isinstance(part, nn.Conv1d):
                weights = weights.reshape(len(weights), TAPS, -1).transpose(0, 2, 1)
            part.weight.detach().copy_(torch.from_numpy(weights))
            if part.bias is not None:  # that of the keys shifts all of a query's matches alike, and so does nothing
                part.bias.detach().copy_(torch.from_numpy(biases))

    fill(scorer.first, encoder.conv1)
    fill(scorer.second, encoder.conv2)
    fill(scorer.head, encoder.head)
    for block, layer in zip(scorer.blocks, cast(Iterable[Layer], encoder.layers), strict=True):
        attention = layer.self_attn
        fill(block.attend, attention.q_proj, attention.k_proj, attention.v_proj)
        fill(block.merge, attention.out_proj)
        fill(block.expand, layer.fc1)
        fill(block.contract, layer.fc2)
    return encoder


def _balanced(weights: np.ndarray, biases: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> Dense:
    """Share each input's range between it and its weights, so that neither has outliers (as in SmoothQuant)."""
    spreads, strengths = (size + 0.1 * np.median(size) + 1e-6 for size in (spreads, np.linalg.norm(weights, axis=0)))
    gains = np.sqrt(strengths / spreads)
    parts = weights / gains, np.ones(len(weights)), biases + weights @ centres, centres, gains
    return Dense(*(np.ascontiguousarray(part, np.float32) for part in parts))


def _observe(encoder: Encoder, spectra: Iterable[torch.Tensor]) -> dict[nn.Module, np.ndarray]:
    """The mean and the spread of each module's inputs; for a layer norm, once they are standardised."""
    sums: dict[nn.Module, np.ndarray] = {}

    def note(module: nn.Module, arguments: tuple[torch.Tensor]) -> None:
        x = arguments[0]
        x = nn.functional.layer_norm(x, x.shape[-1:]) if isinstance(module, nn.LayerNorm) else x
        x = x.flatten(0, 1)
        moments = torch.stack([torch.full_like(x[0], len(x)), x.sum(dim=0), x.square().sum(dim=0)])
        sums[module] = sums.get(module, 0) + _array(moments)

    watched = (module for module in encoder.modules() if isinstance(module, nn.Linear | nn.Conv1d | nn.LayerNorm))
    hooks = [module.register_forward_pre_hook(note) for module in watched]
    with torch.no_grad():
        for batch in spectra:
            encoder(batch)
    for hook in hooks:
        hook.remove()
    return {
        module: np.stack([total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))])
        for module, (count, total, squares) in sums.items()
    }


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().double().numpy()
