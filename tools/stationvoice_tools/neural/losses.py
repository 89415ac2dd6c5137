"""The network's losses: frame cross-entropy with boosted MMI, and knowledge distillation."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from stationvoice.acoustic.transformer import STRIDE
from stationvoice.acoustic.tying import Tying
from stationvoice_tools.gmm.mmi import BoostedMmi
from stationvoice_tools.neural.dataset import PADDING, Batch
from stationvoice_tools.neural.encoder import Encoder, autocast

_SMOOTHING = 0.05
_SEQUENCE_SCALE, _BOOST = 0.5, 0.2
_SEQUENCE_FROM = 0.03  # of the run: before that, the scores mean nothing


class SupervisedLoss:
    """Label-smoothed cross-entropy plus weighted boosted MMI, summed over a batch's frames.

    The scores are scaled likelihoods: adding the log priors of the states, counted on `sample`, gives the logits.
    """

    def __init__(self, tying: Tying, sample: Sequence[Batch], sequence_weight: float, device: torch.device) -> None:
        labels = [row[row >= 0] for row in itertools.chain(*(batch.states.cpu().numpy() for batch in sample))]
        counts = 1 + np.bincount(np.concatenate(labels), minlength=tying.states)
        self.log_priors = torch.tensor(np.log(counts / counts.sum()), dtype=torch.float32, device=device)
        self._criterion = BoostedMmi(tying, labels, _SEQUENCE_SCALE, _BOOST)
        self._sequence_weight = sequence_weight

    def __call__(self, scores: torch.Tensor, batch: Batch, progress: float) -> torch.Tensor:
        log_posteriors = functional.log_softmax(scores + self.log_priors, dim=-1)
        paired = batch.states.unflatten(1, (-1, STRIDE))
        fits = (1 - _SMOOTHING) * log_posteriors.gather(2, paired.clamp(0))
        loss = -((fits + _SMOOTHING * log_posteriors.mean(dim=2, keepdim=True)) * (paired >= 0)).sum()
        if self._sequence_weight and progress > _SEQUENCE_FROM:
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
    """Cross-entropy with a teacher's posteriors, which has `weight` where the supervised loss has 1.

    The teacher scores the same batch without SpecAugment, so it also labels speech that has no transcript.
    """

    def __init__(self, teacher: Encoder, supervised: SupervisedLoss, weight: float) -> None:
        self._teacher, self._supervised, self._share = teacher, supervised, weight / (1 + weight)

    def __call__(self, scores: torch.Tensor, batch: Batch, progress: float) -> torch.Tensor:
        present = batch.states != PADDING
        with torch.no_grad(), autocast(scores.device):
            teacher_scores = self._teacher(batch.spectra, present).float()
        targets = functional.softmax(teacher_scores + self._supervised.log_priors, dim=-1)
        log_posteriors = functional.log_softmax(scores + self._supervised.log_priors, dim=-1)
        cross_entropy = -((targets * log_posteriors).sum(dim=-1) * present[:, ::STRIDE]).sum() * STRIDE
        return self._share * cross_entropy + (1 - self._share) * self._supervised(scores, batch, progress)
