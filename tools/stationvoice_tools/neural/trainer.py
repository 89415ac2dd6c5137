"""The training loop of one encoder: AdamW, layer-wise learning rate decay, an EMA of the weights, and checkpoints."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from stationvoice.errors import StationVoiceError
from stationvoice_tools.compute.workspace import Workspace
from stationvoice_tools.neural import distributed
from stationvoice_tools.neural.checkpoints import load_state, save_state
from stationvoice_tools.neural.dataset import PADDING, Batch, Pool, SegmentDataset
from stationvoice_tools.neural.encoder import Encoder, autocast

type Objective = Callable[[torch.Tensor, Batch, float], torch.Tensor]  # (scores, batch, progress from 0 to 1) -> loss

_WARM_UP = 0.03  # of the run
_WEIGHT_DECAY = 0.05
_MAX_NORM = 1.0
_AVERAGE_OVER = 0.1  # of the run: the memory of the EMA of the weights, which is what gets shipped
_SAVING_SHARE = 0.02  # of the time may go on checkpoints
# On a CPU, fused attention takes ten times as long to go backwards; cuDNN's compiles anew for every shape.
_ATTENTION = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Rates(NamedTuple):
    """Peak learning rates: `top` is that of the last transformer layer."""

    top: float
    layer_decay: float  # each layer's rate, as a share of the next one's
    head: float = 2.4e-3  # higher, since the head is not pretrained


def parts_of_step(device: torch.device) -> int:
    """Batches in one step. On a CPU, two side by side are quicker than one that two threads share."""
    return 1 if device.type == "cuda" else 2


class Trainer:
    """Trains `encoder` in place on `objective`, on the device where it is."""

    def __init__(self, encoder: Encoder, rates: Rates, objective: Objective, work: Workspace) -> None:
        self._encoder, self._objective, self._work = encoder, objective, work
        self._parameters = list(encoder.parameters())
        self._device = self._parameters[0].device
        self._parts = parts_of_step(self._device)
        self._average = AveragedModel(encoder)
        groups = _rate_groups(encoder, rates)
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)

    def train(self, dataset: SegmentDataset, name: str, description: str) -> dict[str, torch.Tensor]:
        """Train, or resume from the checkpoint `name`, and return the state dict of the averaged weights."""
        done, steps = self._restore(name)
        ranks = distributed.world_size()
        rounds = max(1, len(dataset) // ranks)  # in each round, every rank has a pool of its own
        own = [(number * ranks + distributed.rank()) % len(dataset) for number in range(done, rounds)]
        pools, next_save = self._pools(dataset, own), 0.0
        tracked = self._work.track(pools, len(own), f"{description} on the {self._device.type}")
        with sdpa_kernel(_ATTENTION):
            for number, pool in enumerate(tracked, start=done):
                batches = pool.batches(self._device)
                count = distributed.minimum(-(-len(batches) // self._parts))
                for i in range(count):
                    progress = (number + (i + 0.5) / count) / rounds
                    parts = [(steps * self._parts + j, b) for j, b in enumerate(batches[i::count][: self._parts])]
                    self._step(parts, progress, count * rounds, dataset.batch_frames)
                    steps += 1
                if not all(parameter.isfinite().all() for parameter in self._average.parameters()):
                    raise StationVoiceError("training diverged: lower the learning rate")
                if (now := time.monotonic()) > next_save:
                    self._save(name, number + 1, steps)
                    next_save = now + (time.monotonic() - now) / _SAVING_SHARE
        return self._average.module.cpu().state_dict()

    def _pools(self, dataset: SegmentDataset, numbers: list[int]) -> Iterator[Pool]:
        """Worker processes augment ahead of the training if there is a core to spare for them, and threads if not."""
        jobs = self._work.jobs
        if self._device.type == "cuda":
            return dataset.pools(numbers, max(1, jobs - 1))
        if jobs > self._parts:
            return dataset.pools(numbers, max(1, jobs // 8))
        return self._work.map_here(dataset.__getitem__, numbers)

    def _step(self, parts: list[tuple[int, Batch]], progress: float, total_steps: int, frames: int) -> None:
        """One update. Each part is a seed for SpecAugment and a batch. `progress` runs from 0 to 1 over the run."""
        gradient = functools.partial(self._gradient, progress=progress, frames=frames)
        gradients = self._work.map_here(gradient, parts) if len(parts) > 1 else map(gradient, parts)
        for parameter, first, *others in zip(self._parameters, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.Tensor.add_, others, first.contiguous())
        distributed.average([parameter.grad for parameter in self._parameters if parameter.grad is not None])
        torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_NORM)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * min(progress / _WARM_UP, 1.05 - progress)
        self._optimiser.step()
        memory = max(1.0, _AVERAGE_OVER * progress * total_steps)  # in steps
        self._average.multi_avg_fn = get_ema_multi_avg_fn(decay=1 - 1 / memory)
        self._average.update_parameters(self._encoder)

    def _gradient(self, part: tuple[int, Batch], progress: float, frames: int) -> tuple[torch.Tensor, ...]:
        seed, batch = part
        if self._device.type == "cpu":
            torch.set_num_threads(max(1, self._work.jobs // self._parts))
        with autocast(self._device):
            scores = self._encoder(batch.spec_augmented(seed), batch.states != PADDING).float()
        loss = self._objective(scores, batch, progress) / (self._parts * frames)
        return torch.autograd.grad(loss, self._parameters)

    def _stateful(self) -> dict[str, torch.nn.Module | torch.optim.Optimizer]:
        return {"encoder": self._encoder, "average": self._average, "optimiser": self._optimiser}

    def _save(self, name: str, rounds: int, steps: int) -> None:
        states = {key: part.state_dict() for key, part in self._stateful().items()}
        save_state(self._work, name, {**states, "rounds": rounds, "steps": steps})

    def _restore(self, name: str) -> tuple[int, int]:
        """Load the checkpoint if there is one, and return the rounds and steps that are done."""
        if (state := load_state(self._work, name)) is None:
            return 0, 0
        for key, part in self._stateful().items():
            part.load_state_dict(state[key])
        return state["rounds"], state["steps"]


def _rate_groups(encoder: Encoder, rates: Rates) -> list[dict[str, Any]]:
    """The optimiser's parameter groups. Lower layers learn more slowly, to keep what they know from pretraining."""
    levels = [(encoder.layer_norm, encoder.layers[-1]), *((layer,) for layer in encoder.layers[-2::-1])]
    levels.append((encoder.conv1, encoder.conv2))
    peaks = [rates.top * rates.layer_decay**depth for depth in range(len(levels))]
    return [
        {"params": [parameter for part in parts for parameter in part.parameters()], "peak": peak}
        for parts, peak in zip([*levels, (encoder.head,)], [*peaks, rates.head], strict=True)
    ]
