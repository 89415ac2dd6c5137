"""Fine-tuning one encoder on ever new pieces, with checkpoints."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parameters_to_vector

from stationvoice.errors import StationVoiceError
from stationvoice_tools.compute.workspace import Workspace
from stationvoice_tools.neural import distributed
from stationvoice_tools.neural.dataset import PADDING, Batch, SegmentDataset
from stationvoice_tools.neural.encoder import Encoder, autocast

Objective = Callable[[torch.Tensor, Batch, float], torch.Tensor]  # of scores, their batch and the run's position

_WARM_UP = 0.03  # of the run
_WEIGHT_DECAY = 0.05
_MAX_NORM = 1.0
_AVERAGE_OVER = 0.1  # of the run: the memory of the running average of the weights, which is what gets shipped
_SAVING_SHARE = 0.02  # of the time may go on checkpoints
# On a CPU, fused attention takes ten times as long to go backwards; cuDNN's compiles anew for every shape.
_ATTENTION = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Rates(NamedTuple):
    top: float
    layer_decay: float  # each layer's rate, as a share of the next one's
    head: float = 2.4e-3  # it starts from nothing


class Progress(NamedTuple):
    weights: np.ndarray  # every parameter, end to end
    average: np.ndarray
    momentum: np.ndarray
    energy: np.ndarray
    counts: np.ndarray  # rounds and steps done


class Weights(NamedTuple):
    values: np.ndarray  # every parameter, end to end

    def put_into(self, encoder: Encoder) -> None:
        for parameter, values in zip(encoder.parameters(), _split(self.values, encoder), strict=True):
            parameter.detach().copy_(values)


def parts_of_step(device: torch.device) -> int:
    """Batches in one step. On a CPU, two side by side are quicker than one that two threads share."""
    return 1 if device.type == "cuda" else 2


class Trainer:
    def __init__(self, encoder: Encoder, rates: Rates, objective: Objective, work: Workspace) -> None:
        self._encoder, self._objective, self._work = encoder, objective, work
        self._parameters = list(encoder.parameters())
        self._device = self._parameters[0].device
        self._parts = parts_of_step(self._device)
        self._average = parameters_to_vector(self._parameters).detach()
        groups = _rate_groups(encoder, rates)
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)

    def train(self, dataset: SegmentDataset, name: str, description: str) -> Weights:
        """The running average. `name` is that of the checkpoint."""
        progress = self._work.load(name, Progress)
        done, steps = self._restore(progress) if progress else (0, 0)
        workers = max(1, self._work.jobs - 1 if self._device.type == "cuda" else self._work.jobs // 8)
        rounds = max(1, len(dataset) // distributed.size())  # in each, every member of the team has a pool of its own
        own = [(number * distributed.size() + distributed.rank()) % len(dataset) for number in range(done, rounds)]
        pools, next_save = dataset.pools(own, workers), 0.0
        tracked = self._work.track(pools, len(own), f"{description} on the {self._device.type}")
        with sdpa_kernel(_ATTENTION):
            for number, pool in enumerate(tracked, start=done):
                batches = pool.batches(self._device)
                count = distributed.least(-(-len(batches) // self._parts))
                for i in range(count):
                    position = (number + (i + 0.5) / count) / rounds
                    parts = [(steps * self._parts + j, b) for j, b in enumerate(batches[i::count][: self._parts])]
                    self._step(parts, position, count * rounds, dataset.batch_frames)
                    steps += 1
                if not self._average.sum().isfinite():
                    raise StationVoiceError("training diverged: lower the learning rate")
                if (now := time.monotonic()) > next_save:
                    self._work.save(name, self._snapshot(number + 1, steps))
                    next_save = now + (time.monotonic() - now) / _SAVING_SHARE
        return Weights(self._average.cpu().numpy())

    def _step(self, parts: list[tuple[int, Batch]], position: float, total_steps: int, frames: int) -> None:
        """Each part is a seed and a batch. `position` runs from 0 to 1 over the whole run."""
        gradient = functools.partial(self._gradient, position=position, frames=frames)
        gradients = self._work.map_here(gradient, parts) if len(parts) > 1 else map(gradient, parts)
        for parameter, first, *others in zip(self._parameters, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.Tensor.add_, others, first.contiguous())
        distributed.average([parameter.grad for parameter in self._parameters if parameter.grad is not None])
        torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_NORM)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * min(position / _WARM_UP, 1.05 - position)
        self._optimiser.step()
        with torch.no_grad():
            share = min(1.0, 1 / (_AVERAGE_OVER * position * total_steps))
            self._average.lerp_(parameters_to_vector(self._parameters), share)

    def _gradient(self, part: tuple[int, Batch], position: float, frames: int) -> tuple[torch.Tensor, ...]:
        seed, batch = part
        if self._device.type == "cpu":
            torch.set_num_threads(max(1, self._work.jobs // self._parts))
        with autocast(self._device):
            scores = self._encoder(batch.spec_augmented(seed), batch.states != PADDING).float()
        loss = self._objective(scores, batch, position) / (self._parts * frames)
        return torch.autograd.grad(loss, self._parameters)

    def _snapshot(self, rounds: int, steps: int) -> Progress:
        state = self._optimiser.state
        moments = ([state[parameter][name] for parameter in self._parameters] for name in ("exp_avg", "exp_avg_sq"))
        weights, momentum, energy = (parameters_to_vector(part).detach() for part in (self._parameters, *moments))
        vectors = (vector.cpu().numpy() for vector in (weights, self._average, momentum, energy))
        return Progress._make([*vectors, np.array([rounds, steps])])

    def _restore(self, progress: Progress) -> tuple[int, int]:
        Weights(progress.weights).put_into(self._encoder)
        self._average = torch.from_numpy(progress.average).to(self._device)
        rounds, steps = progress.counts.tolist()
        moments = (_split(vector, self._encoder) for vector in (progress.momentum, progress.energy))
        for parameter, first, second in zip(self._parameters, *moments, strict=True):
            step = torch.tensor(float(steps), device=self._device)
            self._optimiser.state[parameter] = {"step": step, "exp_avg": first, "exp_avg_sq": second}
        return rounds, steps


def _split(vector: np.ndarray, encoder: Encoder) -> list[torch.Tensor]:
    parameters = list(encoder.parameters())
    parts = torch.from_numpy(vector).split([parameter.numel() for parameter in parameters])
    return [part.view_as(own).to(own.device, copy=True) for part, own in zip(parts, parameters, strict=True)]


def _rate_groups(encoder: Encoder, rates: Rates) -> list[dict[str, Any]]:
    """Lower layers learn more slowly: what they know from pretraining is more than a small corpus can teach."""
    levels = [(encoder.layer_norm, encoder.layers[-1]), *((layer,) for layer in encoder.layers[-2::-1])]
    levels.append((encoder.conv1, encoder.conv2))
    peaks = [rates.top * rates.layer_decay**depth for depth in range(len(levels))]
    return [
        {"params": [parameter for part in parts for parameter in part.parameters()], "peak": peak}
        for parts, peak in zip([*levels, (encoder.head,)], [*peaks, rates.head], strict=True)
    ]
