"""Fine-tuning Whisper's encoder as the scorer, on the labels alone or by distillation from a fine-tuned teacher."""

import copy
import itertools
from collections.abc import Callable, Sequence

import torch
from msgspec.structs import replace

from stationvoice.acoustic.transformer import TransformerScorer
from stationvoice.acoustic.tying import SILENCE, Tying
from stationvoice.features.filterbank import FRAMES_PER_SECOND
from stationvoice_tools.augment.sampler import SegmentSampler
from stationvoice_tools.compute.workspace import Workspace, fingerprint
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.neural import distributed
from stationvoice_tools.neural.checkpoints import load_state, save_state
from stationvoice_tools.neural.dataset import SegmentDataset
from stationvoice_tools.neural.encoder import Encoder, load_encoder
from stationvoice_tools.neural.export import export, import_scorer
from stationvoice_tools.neural.losses import DistillationLoss, SupervisedLoss
from stationvoice_tools.neural.settings import NeuralSettings
from stationvoice_tools.neural.trainer import Objective, Rates, Trainer, parts_of_step

_SAMPLE_POOLS = 4  # from which the states' priors are counted
_SAMPLE_FRAMES = 1600
_CALIBRATION_BATCHES = 60  # that show the activations' ranges, for quantisation
_TEACHER_LAYER_DECAY = 0.87
_ADAPTING = NeuralSettings(batch_seconds=16, sequence_weight=1, pretrained_share=0.15)
_ADAPTING_RATES = Rates(7e-5, 0.95, head=7e-5)


def train_network(
    settings: NeuralSettings,
    tying: Tying,
    sampler: SegmentSampler,
    untranscribed: Sequence[Recordings],
    work: Workspace,
) -> TransformerScorer:
    """Fine-tune the teacher if there is one, then the network. Returns the scorer in floats."""
    network = load_encoder(settings.encoder, settings.layers, tying.states)
    tuner = _FineTuner(settings, tying, sampler, work)

    def objective() -> Objective:
        if not (settings.teacher and settings.teacher_weight):
            return tuner.supervised_loss
        teacher = load_encoder(settings.teacher, None, tying.states)
        rates = Rates(settings.teacher_learning_rate, _TEACHER_LAYER_DECAY)
        dataset = tuner.dataset(settings.teacher_copies)
        tuner.train("teacher", teacher, rates, dataset, lambda: tuner.supervised_loss, settings.teacher)
        return DistillationLoss(teacher.requires_grad_(False), tuner.supervised_loss, settings.teacher_weight)

    pretrained, dataset = copy.deepcopy(network), tuner.dataset(settings.augment.copies, untranscribed)
    rates = Rates(settings.learning_rate, settings.layer_decay)
    tuner.train("network", network, rates, dataset, objective, replace(settings, pretrained_share=0, silence_bonus=0))
    return tuner.finished(network, pretrained, kept=("head.", "layer_norm."))


def adapt_network(
    scorer: TransformerScorer, tying: Tying, sampler: SegmentSampler, copies: int, work: Workspace
) -> TransformerScorer:
    """Fine-tune a scorer for `copies` epochs of a site's speech. Returns it in floats."""
    network, tuner = import_scorer(scorer), _FineTuner(_ADAPTING, tying, sampler, work)
    tuner.train("network", network, _ADAPTING_RATES, tuner.dataset(copies), lambda: tuner.supervised_loss, None)
    return tuner.finished(network, import_scorer(scorer), kept=())


class _FineTuner:
    def __init__(self, settings: NeuralSettings, tying: Tying, sampler: SegmentSampler, work: Workspace) -> None:
        self._settings, self._table, self._sampler, self._work = settings, tying.table().ravel(), sampler, work
        self._device, one_copy = distributed.device(), SegmentDataset(sampler, self._table, 1, _SAMPLE_FRAMES)
        pools = work.map_here(one_copy.__getitem__, range(min(len(one_copy), _SAMPLE_POOLS)))
        self._sample = list(itertools.chain(*(pool.batches(torch.device("cpu")) for pool in pools)))
        self.supervised_loss = SupervisedLoss(tying, self._sample, settings.sequence_weight, self._device)

    def dataset(self, copies: int, untranscribed: Sequence[Recordings] = ()) -> SegmentDataset:
        frames = round(self._settings.batch_seconds * FRAMES_PER_SECOND / parts_of_step(self._device))
        return SegmentDataset(self._sampler, self._table, copies, frames, untranscribed)

    def train(
        self,
        role: str,
        encoder: Encoder,
        rates: Rates,
        dataset: SegmentDataset,
        objective: Callable[[], Objective],
        depends_on: object,
    ) -> None:
        """Train `encoder` in place, or load the finished weights.

        `objective` is called only if training is needed. `depends_on` is whatever else belongs in the fingerprint.
        """
        key = fingerprint(dataset.key, rates, self._settings.sequence_weight, depends_on, distributed.world_size())
        name = f"{role}-{key}"
        encoder.to(self._device)
        if (weights := load_state(self._work, f"{name}-done")) is None:
            weights = Trainer(encoder, rates, objective(), self._work).train(dataset, name, f"training the {role}")
            save_state(self._work, f"{name}-done", weights)
        encoder.load_state_dict(weights)

    def finished(self, network: Encoder, original: Encoder, kept: tuple[str, ...]) -> TransformerScorer:
        """Interpolate the weights towards `original`, except those whose names start with `kept`, and export them.

        Fine-tuning on little speech makes the encoder forget other voices. Interpolation restores some of that.
        """
        for (name, tuned), first in zip(network.cpu().named_parameters(), original.parameters(), strict=True):
            if not name.startswith(kept):
                tuned.detach().lerp_(first.detach(), self._settings.pretrained_share)
        network.head.bias.detach()[SILENCE] += self._settings.silence_bonus
        sample = self._sample[:: 1 + len(self._sample) // _CALIBRATION_BATCHES]
        return export(network, [batch.spectra for batch in sample])
