"""The neural scorer: a Whisper encoder with a linear head on the tied states.

    log mel -> convolution -> convolution, stride 2 -> + position -> blocks of attention and MLP -> head

It takes one step for every two frames, and both get that step's scores. The gains and shifts of its layer norms are
folded into the layers after them. Scores are log likelihoods up to a constant in each frame, which search ignores.
"""

import functools
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import astuple

from stationvoice.acoustic.dense import Dense
from stationvoice.acoustic.layers import TAPS, attention, gelu, im2col, layer_norm, upsample
from stationvoice.features.filterbank import Filterbank
from stationvoice.features.log_mel import BANDS, log_mel, whisper_bank
from stationvoice.kernels.arrays import require

STRIDE = 2  # frames in one step
WINDOW = 300  # frames: no training segment is much longer, so longer utterances are scored a window at a time
_OVERLAP = 40  # frames on either side of a window that are context only


class Block(Struct, frozen=True, forbid_unknown_fields=True):
    """The weights of one pre-norm transformer block."""

    attend: Dense  # queries, keys and values, side by side
    merge: Dense  # attention's output projection
    expand: Dense  # the MLP's two layers
    contract: Dense


class TransformerScorer(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="neural"):
    """A `Scorer` for hybrid recognition with a transformer encoder."""

    first: Dense  # the two convolutions
    second: Dense
    heads: Annotated[int, Meta(ge=1, le=64)]
    blocks: Annotated[tuple[Block, ...], Meta(max_length=32)]
    head: Dense

    scores_are_relative: ClassVar[bool] = True

    def __post_init__(self) -> None:
        width = self.first.shape[0]
        require(width % self.heads == 0 and width % 2 == 0 and width > 2, "the width does not fit the heads")
        shapes = [
            (self.first, width, TAPS * BANDS),
            (self.second, width, TAPS * width),
            (self.head, self.states, width),
        ]
        for block in self.blocks:
            inner = block.expand.shape[0]
            shapes += [(block.attend, 3 * width, width), (block.merge, width, width)]
            shapes += [(block.expand, inner, width), (block.contract, width, inner)]
        for layer, outputs, inputs in shapes:
            require(layer.shape == (outputs, inputs), "the layers do not fit each other")

    @property
    def bank(self) -> Filterbank:
        """The filterbank whose energies it takes."""
        return whisper_bank()

    @property
    def states(self) -> int:
        """The number of tied states."""
        return self.head.shape[0]

    @property
    def layers(self) -> list[Dense]:
        """Every linear layer, from input to output."""
        return [self.first, self.second, *(layer for block in self.blocks for layer in astuple(block)), self.head]

    def score(self, energies: np.ndarray) -> np.ndarray:
        """Convert mel energies [frames, bands] to log likelihoods, float32 [frames, states].

        An utterance longer than `WINDOW` is scored in overlapping windows, whose middles are joined.
        """
        spectrum = log_mel(energies)
        if len(spectrum) <= WINDOW:
            return self._score_window(spectrum)
        parts, advance = [], WINDOW - 2 * _OVERLAP
        for first in range(0, len(spectrum), advance):
            lead = min(first, _OVERLAP)
            parts.append(self._score_window(spectrum[first - lead : first + advance + _OVERLAP])[lead : lead + advance])
        return np.concatenate(parts)

    def describe(self) -> str:
        """Summarise its size for a person to read."""
        weights, bits = sum(layer.weights.size for layer in self.layers), 8 * self.head.weights.itemsize
        return f"a network of {len(self.blocks)} blocks and {weights:,} weights, {bits}-bit"

    def _score_window(self, spectrum: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # corrupt weights may overflow
            hidden = gelu(self.second(im2col(gelu(self.first(im2col(spectrum, 1))), STRIDE)))
            hidden += positions(hidden.shape[1])[: len(hidden)]
            for block in self.blocks:
                hidden += block.merge(attention(block.attend(layer_norm(hidden)), self.heads))
                hidden += block.contract(gelu(block.expand(layer_norm(hidden))))
            return upsample(self.head(layer_norm(hidden)), STRIDE, len(spectrum))


@functools.cache
def positions(width: int, steps: int = WINDOW // STRIDE) -> np.ndarray:
    """Return Whisper's sinusoidal position encoding, float32 [steps, width]."""
    angles = np.outer(np.arange(steps), 1e-4 ** np.linspace(0, 1, width // 2))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)
