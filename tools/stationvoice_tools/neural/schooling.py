"""From pretrained encoders to the scorer: a teacher learns from the labels, and the network from the teacher."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from msgspec.structs import replace

from stationvoice.acoustic.network import NeuralScorer
from stationvoice.acoustic.spectrum import FRAMES_PER_SECOND
from stationvoice.acoustic.tying import Tying
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.hmm.pieces import Cutter
from stationvoice_tools.neural.encoder import Encoder, load_encoder
from stationvoice_tools.neural.export import export
from stationvoice_tools.neural.lessons import Lessons
from stationvoice_tools.neural.objective import Imitation, Labels
from stationvoice_tools.neural.training import Objective, Trainer, Weights, parts_of_step
from stationvoice_tools.recipe import NeuralSettings
from stationvoice_tools.workspace import Workspace, fingerprint

_SAMPLE_POOLS = 4  # that show the states' priors
_SAMPLE_FRAMES = 1600
_CALIBRATION_BATCHES = 60
_TEACHER_LAYER_DECAY = 0.87


class _Run(NamedTuple):
    role: str
    lessons: Lessons
    rate: float
    layer_decay: float
    others: object  # whatever else its checkpoints depend on


def train_network(
    settings: NeuralSettings, tying: Tying, cutter: Cutter, untranscribed: Sequence[Recordings], work: Workspace
) -> NeuralScorer:
    device, table = torch.device("cuda" if torch.cuda.is_available() else "cpu"), tying.table().ravel()
    frames = round(settings.batch_seconds * FRAMES_PER_SECOND / parts_of_step(device))
    network = load_encoder(settings.encoder, settings.layers, tying.states).to(device)
    one_copy = Lessons(cutter, table, 1, _SAMPLE_FRAMES)
    pools = work.map(one_copy.__getitem__, range(min(len(one_copy), _SAMPLE_POOLS)))
    sample = list(itertools.chain(*(pool.batches(torch.device("cpu")) for pool in pools)))
    labels = Labels(tying, sample, settings.sequence_weight, device)

    def train(encoder: Encoder, run: _Run, objective: Callable[[], Objective]) -> None:
        def compute() -> Weights:
            trainer = Trainer(encoder, run.rate, run.layer_decay, objective(), work)
            return trainer.train(run.lessons, name, f"training the {run.role}")

        name = f"{run.role}-{fingerprint(run.lessons.key, run[2:])}"
        work.step(f"{name}-done", Weights, compute).put_into(encoder)

    def imitation() -> Objective:
        if not (settings.teacher and settings.teacher_weight):
            return labels
        teacher = load_encoder(settings.teacher, None, tying.states).to(device)
        lessons, also = (
            Lessons(cutter, table, settings.teacher_copies, frames),
            (settings.teacher, settings.sequence_weight),
        )
        train(
            teacher,
            _Run("teacher", lessons, settings.teacher_learning_rate, _TEACHER_LAYER_DECAY, also),
            lambda: labels,
        )
        return Imitation(teacher.requires_grad_(False), labels, settings.teacher_weight)

    lessons, also = (
        Lessons(cutter, table, settings.augment.copies, frames, untranscribed),
        replace(settings, pretrained_share=0),
    )
    pretrained = copy.deepcopy(network)
    train(network, _Run("network", lessons, settings.learning_rate, settings.layer_decay, also), imitation)
    _lean_back(network, pretrained, settings.pretrained_share)
    return export(network.cpu(), [batch.spectra for batch in sample[:: 1 + len(sample) // _CALIBRATION_BATCHES]])


def _lean_back(network: Encoder, pretrained: Encoder, share: float) -> None:
    """Hours of studio speech wear away what the encoder knew of other voices. Part of the way back, it knows both."""
    for (name, tuned), original in zip(network.named_parameters(), pretrained.parameters(), strict=True):
        if not name.startswith(("head.", "layer_norm.")):
            tuned.detach().lerp_(original.detach(), share)
