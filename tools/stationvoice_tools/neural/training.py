"""Fine-tuning the encoder on ever new pieces, by cross-entropy and mutual information together."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils import parameters_to_vector

from stationvoice.acoustic.network import STRIDE, NeuralScorer
from stationvoice.acoustic.tying import Tying
from stationvoice.errors import StationVoiceError
from stationvoice_tools.hmm.mmi import MutualInformation
from stationvoice_tools.hmm.pieces import UNLABELLED, Cutter
from stationvoice_tools.hmm.speech import Speech
from stationvoice_tools.neural.batches import BATCH_FRAMES, Batch, Example, batches, examples
from stationvoice_tools.neural.encoder import Encoder, autocast, load_encoder
from stationvoice_tools.neural.export import export
from stationvoice_tools.neural.teacher import Teacher
from stationvoice_tools.recipe import NeuralSettings
from stationvoice_tools.workspace import Workspace, fingerprint

_SHARDS_AT_ONCE = 12  # shuffled together, with a checkpoint after each such round
_PARTS = 2  # batches in one step, worked on side by side
_HEAD_RATE = 2.4e-3
_WARM_UP = 0.03  # of the run
_WEIGHT_DECAY = 0.05
_SMOOTHING = 0.05
_SEQUENCE_SCALE, _BOOST = 0.5, 0.2
_MAX_NORM = 1.0
_AVERAGE_OVER = 0.1  # of the run: the memory of the running average of the weights, which is what gets shipped


class Progress(NamedTuple):
    weights: np.ndarray  # every parameter, end to end
    average: np.ndarray
    momentum: np.ndarray
    energy: np.ndarray
    counts: np.ndarray  # rounds and steps done


class NeuralTrainer:
    def __init__(self, settings: NeuralSettings, tying: Tying, speech: Speech, cutter: Cutter, work: Workspace) -> None:
        self._settings, self._cutter, self._work, self._table = settings, cutter, work, tying.table().ravel()
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._teacher = Teacher(settings.teacher, speech, self._device, work) if settings.teacher else None
        imitated = self._teacher.width if self._teacher else 0
        self._encoder = load_encoder(settings.encoder, settings.layers, tying.states, imitated).to(self._device)
        self._parameters = list(self._encoder.parameters())
        self._average = parameters_to_vector(self._parameters).detach()
        groups = _rate_groups(self._encoder, settings)
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)
        self._name = f"neural-{fingerprint(cutter.key, settings, tying.splits.tolist(), tying.roots.tolist())}"

        sample = self._examples(range(min(cutter.count, cutter.batches, 2 * _SHARDS_AT_ONCE)))
        labels = [example.states[example.states != UNLABELLED] for example in sample]
        counts = 1 + np.bincount(np.concatenate(labels), minlength=tying.states)
        self._log_priors = torch.tensor(np.log(counts / counts.sum()), dtype=torch.float32, device=self._device)
        self._criterion = MutualInformation(tying, labels, _SEQUENCE_SCALE, _BOOST)
        self._calibration = batches(sample[:: 1 + len(sample) // 1000], np.random.default_rng(0))

    def train(self) -> NeuralScorer:
        starts = range(0, self._cutter.count, _SHARDS_AT_ONCE)
        progress = self._work.load(self._name, Progress)
        done, steps = self._restore(progress) if progress else (0, 0)
        description = f"training the network on the {self._device.type}"
        for number in self._work.track(range(done, len(starts)), len(starts) - done, description):
            pool = self._examples(range(starts[number], min(self._cutter.count, starts[number] + _SHARDS_AT_ONCE)))
            prepared = batches(pool, np.random.default_rng(number))
            count = -(-len(prepared) // _PARTS)
            for i in range(count):
                position = (number + (i + 0.5) / count) / len(starts)
                self._step(prepared[i * _PARTS : (i + 1) * _PARTS], position, count * len(starts))
            steps += count
            self._work.save(self._name, self._snapshot(number + 1, steps))
        self._set_weights(self._average)
        return export(self._encoder.cpu(), [batch.spectra for batch in self._calibration])

    def _examples(self, indices: range) -> list[Example]:
        def make(index: int) -> list[Example]:
            taught = self._teacher.targets(index % self._cutter.batches) if self._teacher else np.zeros((1, 1))
            return examples(self._cutter.pieces(index), self._table, taught)

        return list(itertools.chain(*self._work.map(make, indices)))

    def _step(self, parts: list[Batch], position: float, total_steps: int) -> None:
        """`position` runs from 0 to 1 over the whole run."""
        gradients = self._work.map(functools.partial(self._gradient, position=position), parts)
        for parameter, first, *others in zip(self._parameters, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.Tensor.add_, others, first.contiguous())
        if not torch.nn.utils.clip_grad_norm_(self._parameters, _MAX_NORM).isfinite():
            raise StationVoiceError("training diverged: lower neural.learning_rate")
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * min(position / _WARM_UP, 1.05 - position)
        self._optimiser.step()
        share = min(1.0, 1 / (_AVERAGE_OVER * position * total_steps))
        for average, parameter in zip(self._split(self._average), self._parameters, strict=True):
            average.lerp_(parameter.detach(), share)

    def _gradient(self, batch: Batch, position: float) -> tuple[torch.Tensor, ...]:
        torch.set_num_threads(max(1, self._work.jobs // _PARTS))
        spectra, states, targets = (torch.from_numpy(array).to(self._device) for array in batch)
        with autocast(self._device):
            hidden = self._encoder.layer_norm(self._encoder.hidden(spectra))
            scores, imitation = self._encoder.head(hidden).float(), self._encoder.imitate(hidden).float()
        log_posteriors = functional.log_softmax(scores + self._log_priors, dim=-1)
        paired = states.unflatten(1, (-1, STRIDE))
        labelled = paired != UNLABELLED
        fits = (1 - _SMOOTHING) * log_posteriors.gather(2, paired.clamp(0))
        loss = -((fits + _SMOOTHING * log_posteriors.mean(dim=2, keepdim=True)) * labelled).sum()
        misfits = (imitation - targets).square().mean(dim=2) * (targets[..., 0] != 0)
        loss = loss + self._settings.teacher_weight * STRIDE * misfits.sum()
        if self._settings.sequence_weight and position > _WARM_UP:
            errors = torch.from_numpy(self._sequence_errors(scores.detach().cpu().numpy(), batch.states))
            loss = loss + self._settings.sequence_weight * (scores * errors.to(self._device)).sum()
        return torch.autograd.grad(loss / (_PARTS * BATCH_FRAMES), self._parameters)

    def _sequence_errors(self, scores: np.ndarray, states: np.ndarray) -> np.ndarray:
        errors = np.zeros((*states.shape, scores.shape[2]), np.float32)
        for row, labels in enumerate(states):
            frames = np.flatnonzero(labels != UNLABELLED)
            errors[row, frames] = self._criterion.errors(scores[row, frames // STRIDE], labels[frames])
        return errors[:, 0::STRIDE] + errors[:, 1::STRIDE]

    def _split(self, vector: torch.Tensor) -> list[torch.Tensor]:
        parts = vector.split([parameter.numel() for parameter in self._parameters])
        return [part.view_as(parameter) for part, parameter in zip(parts, self._parameters, strict=True)]

    def _set_weights(self, vector: torch.Tensor) -> None:
        for parameter, values in zip(self._parameters, self._split(vector), strict=True):
            parameter.detach().copy_(values)

    def _snapshot(self, rounds: int, steps: int) -> Progress:
        state = self._optimiser.state
        moments = ([state[parameter][name] for parameter in self._parameters] for name in ("exp_avg", "exp_avg_sq"))
        weights, momentum, energy = (parameters_to_vector(part).detach() for part in (self._parameters, *moments))
        vectors = (vector.cpu().numpy() for vector in (weights, self._average, momentum, energy))
        return Progress._make([*vectors, np.array([rounds, steps])])

    def _restore(self, progress: Progress) -> tuple[int, int]:
        weights, self._average, momentum, energy = (torch.from_numpy(v).to(self._device) for v in progress[:4])
        rounds, steps = progress.counts.tolist()
        self._set_weights(weights)
        for parameter, first, second in zip(self._parameters, self._split(momentum), self._split(energy), strict=True):
            step = torch.tensor(float(steps), device=self._device)
            self._optimiser.state[parameter] = {"step": step, "exp_avg": first.clone(), "exp_avg_sq": second.clone()}
        return rounds, steps


def _rate_groups(encoder: Encoder, settings: NeuralSettings) -> list[dict[str, Any]]:
    """Lower layers learn more slowly: what they know from pretraining is more than a small corpus can teach."""
    levels = [(encoder.layer_norm, encoder.layers[-1]), *((layer,) for layer in encoder.layers[-2::-1])]
    levels.append((encoder.conv1, encoder.conv2))
    peaks = [settings.learning_rate * settings.layer_decay**depth for depth in range(len(levels))]
    return [
        {"params": [parameter for part in parts for parameter in part.parameters()], "peak": peak}
        for parts, peak in zip([*levels, (encoder.head, encoder.imitate)], [*peaks, _HEAD_RATE], strict=True)
    ]
