"""The path of one utterance: samples, mel energies, state scores, search, confidence, decision."""

import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stationvoice.acoustic.activity import active_span
from stationvoice.acoustic.spectrum import EnergyStream
from stationvoice.acoustic.tying import SILENCE
from stationvoice.audio.convert import Resampler, as_channels, check_rate, to_float, to_mono
from stationvoice.audio.files import read_audio
from stationvoice.audio.levels import Extremes
from stationvoice.bundle import BUNDLE, Bundle, locate
from stationvoice.errors import FormatError, StationVoiceError
from stationvoice.meaning.confidence import phone_ratios
from stationvoice.meaning.decision import decide
from stationvoice.result import Reason, Result, Status
from stationvoice.search.decoder import Decoder, Hypothesis

MAX_SECONDS = 15.0
_HYPOTHESES = 20  # that share the confidence
_SILENT_SWING = 1e-4  # of full scale: three steps of 16-bit audio
_MAX_CLIPPED_SHARE = 0.1


class Evidence(NamedTuple):
    """What the decision rests on."""

    hypotheses: list[Hypothesis]
    phones: np.ndarray  # of the best one, with their likelihood ratios
    ratios: np.ndarray
    shortfall: float  # of the best path under the best state, for each frame of its name
    unfinished: float  # see `Decoding`


class Recognizer:
    """Keeps nothing from one utterance to the next, so threads may share one."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._decoder = Decoder(bundle.vocabulary, bundle.model.search)
        self._tree_starts = bundle.model.tying.tree_starts()
        self.self_test()

    @classmethod
    def load(cls, bundle: str | os.PathLike[str] | None = None) -> "Recognizer":
        """From a path, the name of a shipped bundle, or by default the default one. Raises `FormatError`."""
        return cls(BUNDLE.read(locate(bundle)))

    def recognize(self, samples: ArrayLike, rate: int) -> Result:
        """One utterance, as [samples] or [samples, channels] of floats (full scale 1) or PCM integers."""
        stream = self.stream(rate)
        stream.push(samples)
        return stream.finish()

    def recognize_file(self, path: str | os.PathLike[str]) -> Result:
        """Raises `AudioError` if the file is not audio."""
        return self.recognize(*read_audio(Path(path), MAX_SECONDS))

    def stream(self, rate: int) -> "Stream":
        """One utterance that arrives in blocks."""
        return Stream(self, rate)

    def self_test(self) -> None:
        """Score a known sound, and find a known name. This also loads every kernel before the first passenger."""
        self.bundle.self_test.check(self.bundle.model.scorer)
        states = self._decoder.states(int(self.bundle.vocabulary.names.exit_nodes[0]))
        scores = np.full((len(states), self.bundle.model.scorer.states), -1e4, np.float32)
        scores[np.arange(len(states)), states] = -1
        if self._weigh(scores) is None:
            raise FormatError("the bundle fails its self-test: the search does not find a name that is there")

    def evidence(self, energies: np.ndarray) -> Evidence | None:
        """For an utterance's mel energies; `None` if it is too short for any name."""
        return self._weigh(self.bundle.model.scorer.score(energies)) if len(energies) else None

    def judge(self, energies: np.ndarray) -> Result:
        model, evidence = self.bundle.model, self.evidence(energies)
        if evidence is None or evidence.hypotheses[0].score < model.decision.min_speech_score:
            return Result(Status.REJECTED, Reason.NO_SPEECH)
        entries = [self.bundle.vocabulary.entries[hypothesis.entry] for hypothesis in evidence.hypotheses]
        ncm = model.norms.word_confidence(evidence.phones, evidence.ratios, model.decision.steepness)
        return decide(entries, [h.score for h in evidence.hypotheses], ncm, evidence.shortfall, model.decision)

    def _weigh(self, scores: np.ndarray) -> Evidence | None:
        hypotheses, unfinished = self._decoder.decode(scores, _HYPOTHESES)
        if not hypotheses:
            return None
        best = hypotheses[0]
        states, by_frames = self._decoder.states(best.node), self.bundle.model.scorer.relative
        phones, ratios = phone_ratios(scores[best.start : best.end], states, self._tree_starts, by_frames)
        ceiling = float((scores.max(axis=1) - scores[:, SILENCE]).sum())
        return Evidence(hypotheses, phones, ratios, (ceiling - best.score) / (best.end - best.start), unfinished)


class Stream:
    """Blocks of any length give the same result as the whole clip. Memory is bounded, however much is pushed."""

    def __init__(self, recognizer: Recognizer, rate: int) -> None:
        self._recognizer, self._rate = recognizer, check_rate(rate)
        self._bank = recognizer.bundle.model.scorer.bank
        self._resampler, self._frames = Resampler(self._rate, self._bank.rate), EnergyStream(self._bank)
        self._energies = [np.empty((0, self._bank.bands), np.float32)]
        self._extremes = Extremes()
        self._samples = 0
        self._fault: Reason | None = None
        self._result: Result | None = None

    def push(self, samples: ArrayLike) -> None:
        if self._result is not None:
            raise StationVoiceError("this stream is finished: start another for the next utterance")
        channels = as_channels(samples)
        self._samples += len(channels)
        if self._samples > MAX_SECONDS * self._rate:
            self._fault = Reason.TOO_LONG
        if self._fault is None and len(channels):
            channels = to_float(channels)
            if self._extremes.add(channels):
                self._analyse(self._resampler.push(to_mono(channels)))
            else:
                self._fault = Reason.BAD_AUDIO

    def mark_lost(self) -> None:
        """Say that some samples never arrived. What is left of the name cannot be trusted."""
        self._fault = self._fault or Reason.LOST_AUDIO

    def finish(self) -> Result:
        if self._result is None:
            self._result = Result(Status.REJECTED, self._fault) if self._fault else self._judge()
        return self._result

    def _analyse(self, samples: np.ndarray) -> None:
        if len(energies := self._frames.push(samples)):
            self._energies.append(energies)

    def _judge(self) -> Result:
        if self._extremes.swing < _SILENT_SWING:
            return Result(Status.REJECTED, Reason.NO_SPEECH)
        self._analyse(self._resampler.push(np.empty(0, np.float32), last=True))
        energies = np.concatenate(self._energies)
        energies = energies[active_span(energies)]
        result = self._recognizer.judge(energies)
        active_samples = len(energies) * self._bank.hop * self._rate / self._bank.rate
        if active_samples and self._extremes.pinned > _MAX_CLIPPED_SHARE * active_samples:
            return dataclasses.replace(result, status=Status.REJECTED, reason=Reason.CLIPPED)
        return result
