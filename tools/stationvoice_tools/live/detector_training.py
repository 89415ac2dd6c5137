"""Training the near-speech detector from a recipe, with torch."""

import itertools
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from msgspec import Meta, Struct
from torch import nn
from torch.nn import functional

from stationvoice.audio.sources import RATE
from stationvoice.audio.steps import STEP_SAMPLES
from stationvoice.endpoint import detector
from stationvoice.endpoint.detector import CLASSES, DELAYS, TAPS, DetectorModel, FeatureStream
from stationvoice.errors import StationVoiceError
from stationvoice_tools.augment.environment import Augmentation, Environment
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.corpus.audio import read_mono, read_rooms
from stationvoice_tools.corpus.layouts import read_corpus
from stationvoice_tools.corpus.manifest import Corpus
from stationvoice_tools.live.rooms import step_powers
from stationvoice_tools.live.training_scenes import SceneMaker
from stationvoice_tools.neural.encoder import autocast

_SHARD_SCENES = 512
_BATCH_SCENES = 16
_MAX_CLIP_SECONDS = 20.0
_WARM_UP_STEPS = 20  # of each scene are not judged, since the features are still settling
_ADAM_RATE = 2e-3
_TRIM_DB = 30.0


class DetectorRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    """The TOML recipe. Paths start at the data folder."""

    corpus: Annotated[tuple[Corpus, ...], Meta(min_length=1)]
    noise: str | None = None
    rooms: tuple[str, ...] = ()
    shards: Annotated[int, Meta(ge=1, le=1000)] = 52  # of 512 scenes, or 55 minutes
    lone_word_shards: Annotated[int, Meta(ge=0, le=1000)] = 28  # more, of resynthesised lone words
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 4
    learning_rate: Annotated[float, Meta(gt=0, le=0.1)] = 4e-3


class _Shard(NamedTuple):
    log_energies: np.ndarray  # float16 [scenes, frames, bands]
    labels: np.ndarray  # [scenes, steps]


class _ResidualBlocks(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.dilations, self.layers = dilations, nn.ModuleList(nn.Linear(TAPS * width, width) for _ in dilations)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """[scenes, steps, ..., width] -> the same."""
        for layer, dilation in zip(self.layers, self.dilations, strict=True):
            padded = functional.pad(hidden, (0, 0) * (hidden.ndim - 2) + ((TAPS - 1) * dilation, 0))
            taps = [padded.narrow(1, (TAPS - 1 - tap) * dilation, hidden.shape[1]) for tap in range(1, TAPS)]
            hidden = hidden + functional.relu(layer(torch.cat([hidden, *taps], dim=-1)))
        return hidden


class Network(nn.Module):
    """The runtime's detector, on whole scenes."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(detector.FEATURES, detector.SUBBAND_WIDTH)
        self.subband_blocks = _ResidualBlocks(detector.SUBBAND_WIDTH, detector.SUBBAND_DILATIONS)
        self.merge = nn.Linear(detector.SUBBANDS * detector.SUBBAND_WIDTH, detector.FULL_WIDTH)
        self.full_blocks = _ResidualBlocks(detector.FULL_WIDTH, detector.FULL_DILATIONS)
        self.head = nn.Linear(detector.FULL_WIDTH, len(DELAYS) * CLASSES)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[scenes, steps, subbands, features] -> logits [scenes, steps, delays, classes]."""
        hidden = self.full_blocks(self.merge(self.subband_blocks(self.first(features)).flatten(2)))
        return self.head(hidden).unflatten(2, (len(DELAYS), CLASSES))

    def quantised(self) -> DetectorModel:
        """As the runtime stores it: int8 weights, with a step for each output."""

        def layer(part: nn.Module) -> detector.Layer:
            weights, biases = (torch.stack(tuple(part.parameters())[i::2]).squeeze(0).detach().numpy() for i in (0, 1))
            steps = np.abs(weights.mT).max(axis=-2, keepdims=True) / np.float32(127) + np.float32(1e-12)
            return detector.Layer(np.round(weights.mT / steps).astype(np.int8, order="C"), steps, biases)

        return DetectorModel(*map(layer, self.children()))


def train_detector(recipe: DetectorRecipe, data: Path, work: Workspace) -> DetectorModel:
    """Make the scenes, which are kept as checkpoints, and learn their labels by cross-entropy."""
    shards = make_shards(recipe, data, work)
    torch.manual_seed(0)
    torch.set_num_threads(work.jobs)
    network, random = Network(), np.random.default_rng(0)
    scenes = list(itertools.product(shards, range(_SHARD_SCENES)))
    order = np.concatenate([random.permutation(len(scenes)) for _ in range(recipe.epochs)]).reshape(-1, _BATCH_SCENES)
    # Muon, for the hidden layers' matrices, learns as much as Adam in less than half the steps.
    matrices = [p for p in network.parameters() if p.ndim == 2 and p is not network.head.weight]
    optimisers = [
        torch.optim.Muon(matrices, recipe.learning_rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in network.parameters() if p.ndim == 1] + [network.head.weight], _ADAM_RATE),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 30, 1 - step / len(order)))
        for optimiser in optimisers
    ]
    losses = []
    for batch in work.track(order, len(order), "training the detector"):
        chosen = [scenes[i] for i in batch]
        features = np.stack([_features(shard.log_energies[i], random) for shard, i in chosen])
        labels = torch.from_numpy(np.stack([shard.labels[i] for shard, i in chosen])).long()
        with autocast(torch.device("cpu")):
            logits = network(torch.from_numpy(features))
        delayed = torch.stack([labels.roll(delay, dims=1) for delay in DELAYS], dim=2)
        first = _WARM_UP_STEPS + max(DELAYS)
        loss = functional.cross_entropy(logits[:, first:].float().flatten(0, 2), delayed[:, first:].flatten())
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        losses.append(loss.item())
        if len(losses) % (len(order) // recipe.epochs) == 0:
            work.say(f"cross-entropy {np.mean(losses[-len(order) // recipe.epochs :]):.4f}")
    if not np.isfinite(losses[-1]):
        raise StationVoiceError("training diverged: lower the learning rate")
    return network.quantised()


def make_shards(recipe: DetectorRecipe, data: Path, work: Workspace) -> list[_Shard]:
    """The recipe's scenes."""
    corpora = [
        [_usable_speech(read_mono(u.path, RATE, _MAX_CLIP_SECONDS, u.start, u.end)) for u in utterances]
        for utterances in (read_corpus(data / corpus.manifest, transcribed=False) for corpus in recipe.corpus)
    ]
    maker = SceneMaker(
        [[clip for clip in corpus if len(clip) > RATE // 5] for corpus in corpora],
        [room for folder in recipe.rooms for room in read_rooms(data / folder, RATE)],
        Environment(Augmentation(noise=recipe.noise and str(data / recipe.noise)), RATE),
    )
    count = recipe.shards + recipe.lone_word_shards
    key = fingerprint(recipe.corpus, recipe.noise, recipe.rooms)

    def shard(index: int) -> _Shard:
        lone_words = index >= recipe.shards

        def make() -> _Shard:
            scenes = (maker.scene(index * _SHARD_SCENES + i, lone_words) for i in range(_SHARD_SCENES))
            energies, labels = zip(*scenes, strict=True)
            return _Shard(np.log(np.stack(energies) + 1e-20).astype(np.float16), np.stack(labels))

        return work.step(f"scenes-{key}-{index}{'-lone' * lone_words}", _Shard, make)

    shards = work.map(shard, range(count))
    return list(work.track(shards, count, "making scenes"))


def _usable_speech(clip: np.ndarray) -> np.ndarray:
    """A clip without the silence around it. Empty if it stands too little over its own noise to be labelled."""
    powers, size = step_powers(clip), STEP_SAMPLES
    loud = np.flatnonzero(powers > powers.max(initial=0) * 10 ** (-_TRIM_DB / 10))
    return clip[max(0, loud[0] - 2) * size : (loud[-1] + 4) * size] if 0 < len(loud) < 0.92 * len(powers) else clip[:0]


def _features(log_energies: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Through another microphone each time, and with the bands shifted a little, as another voice would have them."""
    bands = log_energies.shape[1]
    response = np.interp(np.arange(bands), np.linspace(0, bands, 6), random.normal(0, 0.7, 6)).astype(np.float32)
    shifted = log_energies.take(np.arange(bands) + random.integers(-1, 2), axis=1, mode="clip")
    return FeatureStream().push(np.exp(shifted + response))
