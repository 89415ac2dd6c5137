"""From pretrained encoders to the scorer: a teacher learns from the labels, and the network from the teacher."""

import copy
import itertools
from collections.abc import Callable, Sequence

import torch
from msgspec.structs import replace

from stationvoice.acoustic.network import NeuralScorer
from stationvoice.acoustic.spectrum import FRAMES_PER_SECOND
from stationvoice.acoustic.tying import SILENCE, Tying
from stationvoice_tools.corpus.recordings import Recordings
from stationvoice_tools.hmm.pieces import Cutter
from stationvoice_tools.neural import team
from stationvoice_tools.neural.encoder import Encoder, load_encoder
from stationvoice_tools.neural.export import export, imported
from stationvoice_tools.neural.lessons import Lessons
from stationvoice_tools.neural.objective import Imitation, Labels
from stationvoice_tools.neural.training import Objective, Rates, Trainer, Weights, parts_of_step
from stationvoice_tools.recipe import NeuralSettings
from stationvoice_tools.workspace import Workspace, fingerprint

_SAMPLE_POOLS = 4  # that show the states' priors
_SAMPLE_FRAMES = 1600
_CALIBRATION_BATCHES = 60
_TEACHER_LAYER_DECAY = 0.87
_ADAPTING = NeuralSettings(batch_seconds=16, sequence_weight=1, pretrained_share=0.15)
_ADAPTING_RATES = Rates(7e-5, 0.95, head=7e-5)


def train_network(
    settings: NeuralSettings, tying: Tying, cutter: Cutter, untranscribed: Sequence[Recordings], work: Workspace
) -> NeuralScorer:
    network = load_encoder(settings.encoder, settings.layers, tying.states)
    school = _School(settings, tying, cutter, work)

    def objective() -> Objective:
        if not (settings.teacher and settings.teacher_weight):
            return school.labels
        teacher = load_encoder(settings.teacher, None, tying.states)
        rates = Rates(settings.teacher_learning_rate, _TEACHER_LAYER_DECAY)
        lessons = school.lessons(settings.teacher_copies)
        school.train("teacher", teacher, rates, lessons, lambda: school.labels, settings.teacher)
        return Imitation(teacher.requires_grad_(False), school.labels, settings.teacher_weight)

    pretrained, lessons = copy.deepcopy(network), school.lessons(settings.augment.copies, untranscribed)
    rates = Rates(settings.learning_rate, settings.layer_decay)
    school.train("network", network, rates, lessons, objective, replace(settings, pretrained_share=0, silence_bonus=0))
    return school.finished(network, pretrained, kept=("head.", "layer_norm."))


def adapt_network(scorer: NeuralScorer, tying: Tying, cutter: Cutter, copies: int, work: Workspace) -> NeuralScorer:
    network, school = imported(scorer), _School(_ADAPTING, tying, cutter, work)
    school.train("network", network, _ADAPTING_RATES, school.lessons(copies), lambda: school.labels, None)
    return school.finished(network, imported(scorer), kept=())


class _School:
    def __init__(self, settings: NeuralSettings, tying: Tying, cutter: Cutter, work: Workspace) -> None:
        self._settings, self._table, self._cutter, self._work = settings, tying.table().ravel(), cutter, work
        self._device, one_copy = team.device(), Lessons(cutter, self._table, 1, _SAMPLE_FRAMES)
        pools = work.map_here(one_copy.__getitem__, range(min(len(one_copy), _SAMPLE_POOLS)))
        self._sample = list(itertools.chain(*(pool.batches(torch.device("cpu")) for pool in pools)))
        self.labels = Labels(tying, self._sample, settings.sequence_weight, self._device)

    def lessons(self, copies: int, untranscribed: Sequence[Recordings] = ()) -> Lessons:
        frames = round(self._settings.batch_seconds * FRAMES_PER_SECOND / parts_of_step(self._device))
        return Lessons(self._cutter, self._table, copies, frames, untranscribed)

    def train(
        self,
        role: str,
        encoder: Encoder,
        rates: Rates,
        lessons: Lessons,
        objective: Callable[[], Objective],
        also: object,
    ) -> None:
        """`objective` is called only if the training is not done yet. `also` is whatever else the result depends on."""
        name = f"{role}-{fingerprint(lessons.key, rates, self._settings.sequence_weight, also, team.size())}"

        def compute() -> Weights:
            return Trainer(encoder, rates, objective(), self._work).train(lessons, name, f"training the {role}")

        encoder.to(self._device)
        self._work.step(f"{name}-done", Weights, compute).put_into(encoder)

    def finished(self, network: Encoder, original: Encoder, kept: tuple[str, ...]) -> NeuralScorer:
        """A little speech wears away what the encoder knew of other voices. Part of the way back, it knows both."""
        for (name, tuned), first in zip(network.cpu().named_parameters(), original.parameters(), strict=True):
            if not name.startswith(kept):
                tuned.detach().lerp_(first.detach(), self._settings.pretrained_share)
        network.head.bias.detach()[SILENCE] += self._settings.silence_bonus
        return export(
            network, [batch.spectra for batch in self._sample[:: 1 + len(self._sample) // _CALIBRATION_BATCHES]]
        )
