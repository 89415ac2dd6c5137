"""What the network is to get right: the labels, frame by frame and as sequences, or else a teacher's scores."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from stationvoice.acoustic.transformer import STRIDE
from stationvoice.acoustic.tying import Tying
from stationvoice_tools.gmm.mmi import MutualInformation
from stationvoice_tools.neural.dataset import PADDING, Batch
from stationvoice_tools.neural.encoder import Encoder, autocast

_SMOOTHING = 0.05
_SEQUENCE_SCALE, _BOOST = 0.5, 0.2
_SEQUENCE_FROM = 0.03  # of the run: before that, the scores mean nothing


class Labels:
    """Cross-entropy and mutual information, summed over a batch's frames."""

    def __init__(self, tying: Tying, sample: Sequence[Batch], sequence_weight: float, device: torch.device) -> None:
        labels = [row[row >= 0] for row in itertools.chain(*(batch.states.cpu().numpy() for batch in sample))]
        counts = 1 + np.bincount(np.concatenate(labels), minlength=tying.states)
        self.log_priors = torch.tensor(np.log(counts / counts.sum()), dtype=torch.float32, device=device)
        self._criterion = MutualInformation(tying, labels, _SEQUENCE_SCALE, _BOOST)
        self._sequence_weight = sequence_weight

    def __call__(self, scores: torch.Tensor, batch: Batch, position: float) -> torch.Tensor:
        log_posteriors = functional.log_softmax(scores + self.log_priors, dim=-1)
        paired = batch.states.unflatten(1, (-1, STRIDE))
        fits = (1 - _SMOOTHING) * log_posteriors.gather(2, paired.clamp(0))
        loss = -((fits + _SMOOTHING * log_posteriors.mean(dim=2, keepdim=True)) * (paired >= 0)).sum()
        if self._sequence_weight and position > _SEQUENCE_FROM:
            errors = self._sequence_errors(scores.detach().cpu().numpy(), batch.states.cpu().numpy())
            loss = loss + self._sequence_weight * (scores * torch.from_numpy(errors).to(scores.device)).sum()
        return loss

    def _sequence_errors(self, scores: np.ndarray, states: np.ndarray) -> np.ndarray:
        errors = np.zeros((*states.shape, scores.shape[2]), np.float32)
        for row, labels in enumerate(states):
            if (frames := np.flatnonzero(labels >= 0)).size:
                errors[row, frames] = self._criterion.errors(scores[row, frames // STRIDE], labels[frames])
        return errors[:, 0::STRIDE] + errors[:, 1::STRIDE]


class DistillationLoss:
    """The teacher scores the very same batch, unmasked. So it labels speech that has no transcript, too."""

    def __init__(self, teacher: Encoder, labels: Labels, weight: float) -> None:
        self._teacher, self._labels, self._share = teacher, labels, weight / (1 + weight)

    def __call__(self, scores: torch.Tensor, batch: Batch, position: float) -> torch.Tensor:
        present = batch.states != PADDING
        with torch.no_grad(), autocast(scores.device):
            taught = self._teacher(batch.spectra, present).float()
        wanted = functional.softmax(taught + self._labels.log_priors, dim=-1)
        given = functional.log_softmax(scores + self._labels.log_priors, dim=-1)
        misfit = -((wanted * given).sum(dim=-1) * present[:, ::STRIDE]).sum() * STRIDE
        return self._share * misfit + (1 - self._share) * self._labels(scores, batch, position)
