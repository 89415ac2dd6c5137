"""The path of one utterance: samples, mel energies, state scores, search, confidence, decision."""

import copy
import dataclasses
import os
from collections.abc import Iterable, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import ArrayLike

from stationvoice.acoustic.tying import SILENCE
from stationvoice.audio.clipping import PeakMeter
from stationvoice.audio.convert import Resampler, as_channels, check_rate, to_float, to_mono
from stationvoice.audio.files import read_audio
from stationvoice.bundle.format import BUNDLE, Bundle, locate
from stationvoice.confidence.decision import decide
from stationvoice.confidence.features import ConfidenceExtractor
from stationvoice.decoder.isolated import IsolatedWordDecoder
from stationvoice.errors import FormatError, StationVoiceError
from stationvoice.features.activity import active_span, signal_to_noise
from stationvoice.features.filterbank import FRAMES_PER_SECOND, EnergyStream
from stationvoice.nlu.requests import RequestRecognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

_UNFINISHED_MARGIN = 2.0  # in log odds: an unfinished path this close to the best is worth waiting for
_TRAILING_FRAMES = 8
_TRAILING_MARGIN = 1.0  # in log odds: if those last frames are this much more like speech than silence, it goes on
HYPOTHESES = 20  # that share the confidence
_SILENT_SWING = 1e-4  # of full scale: three steps of 16-bit audio
_QUIET_SWING = 0.02  # peaks 40 dB under full scale
_NOISY_DB = 10.0
_MAX_CLIPPED_SHARE = 0.1


class DecodedUtterance(NamedTuple):
    """A result, and what endpointing asks of the search."""

    result: Result
    expects_more: bool = False  # so far this may be a filler, or the first half of a name
    cut_short: bool = False  # speech runs up to the end of the audio


class Recognizer:
    """Keeps nothing from one utterance to the next, so threads may share one."""

    def __init__(self, bundle: Bundle) -> None:
        model = bundle.model
        self.bundle, self._decision = bundle, model.decision
        self.codes = frozenset(entry.code for entry in bundle.vocabulary.entries)
        self.decoder = IsolatedWordDecoder(bundle.vocabulary, model.search)
        self.confidence_extractor = ConfidenceExtractor(
            self.decoder, model.tying, model.norms, model.loop, model.search, model.scorer.scores_are_relative
        )
        self._requests = bundle.language and request_recognizer(bundle)
        self.self_test()

    @property
    def requests(self) -> RequestRecognizer:
        """Raises `StationVoiceError` if the bundle has no domain."""
        return self._requests or request_recognizer(self.bundle)

    @classmethod
    def load(cls, bundle: str | os.PathLike[str] | None = None) -> Recognizer:
        """From a path, the name of a shipped bundle, or by default the default one. Raises `FormatError`."""
        return cls(BUNDLE.read(locate(bundle)))

    def warmed_up(self) -> Recognizer:
        """Itself, once all that whole requests need is loaded too, so that the first is as quick as the rest."""
        if self._requests:
            self._requests.warm_up(self._decision)
        return self

    def with_thresholds(self, accept: float | None = None, confirm: float | None = None) -> Recognizer:
        """A copy that accepts, or asks to confirm, from other confidences than the bundle's."""
        if accept is not None and not 0.5 < accept <= 1:
            raise StationVoiceError("accept must be over 0.5, or homophones could be accepted, and at most 1")
        changed, given = copy.copy(self), {"accept": accept, "confirm": confirm}
        changed._decision = replace(self._decision, **{k: value for k, value in given.items() if value is not None})
        return changed

    def recognize(
        self, samples: ArrayLike, rate: int, codes: Iterable[str] | None = None, *, sentence: bool = False
    ) -> Result:
        """One utterance, as [samples] or [samples, channels] of floats (full scale 1) or PCM integers."""
        stream = self.stream(rate, codes, sentence=sentence)
        stream.push(samples)
        return stream.finish()

    def recognize_file(self, path: str | os.PathLike[str], *, sentence: bool = False) -> Result:
        """Raises `AudioError` if the file is not audio."""
        return self.recognize(*read_audio(Path(path), MAX_SPEECH_SECONDS), sentence=sentence)

    def energies(self, samples: ArrayLike, rate: int) -> np.ndarray:
        """The mel frames that `recognize` would score; none if there is nothing to recognise."""
        stream = self.stream(rate)
        stream.push(samples)
        return stream.energies()

    def understand(self, text: str) -> Result:
        """A whole request that was typed, or that another recogniser heard."""
        return self.requests.read(text, self._decision)

    def stream(self, rate: int, codes: Iterable[str] | None = None, *, sentence: bool = False) -> Stream:
        """One name, or one whole `sentence`, that arrives in blocks. Given `codes`, any other name is rejected."""
        if isinstance(codes, str):
            raise StationVoiceError("codes must be a list of codes, not one string")
        subset = None if codes is None else frozenset(codes)
        if subset and not subset <= self.codes:
            raise StationVoiceError(f"not in the vocabulary: {', '.join(sorted(map(str, subset - self.codes))[:10])}")
        return Stream(self, rate, subset, self.requests if sentence else None)

    def self_test(self) -> None:
        """Score a known sound, and find a known name. This also loads every kernel before the first passenger."""
        self.bundle.self_test.check(self.bundle.model.scorer)
        states = self.decoder.states(int(self.bundle.vocabulary.names.exit_nodes[0]))
        scores = np.full((len(states), self.bundle.model.scorer.states), -1e4, np.float32)
        scores[np.arange(len(states)), states] = -1
        if not (hypotheses := self.decoder.decode(scores, HYPOTHESES).hypotheses):
            raise FormatError("the bundle fails its self-test: the search does not find a name that is there")
        self.confidence_extractor.extract(scores, hypotheses[0])

    def decode(
        self, energies: np.ndarray, codes: Set[str] | None = None, requests: RequestRecognizer | None = None
    ) -> DecodedUtterance:
        """From an utterance's mel energies, for one frame or more."""
        settings, scores = self._decision, self.bundle.model.scorer.score(energies)
        trailing = scores[-_TRAILING_FRAMES:]
        cut_short = (trailing.max(axis=1) - trailing[:, SILENCE]).sum() > _TRAILING_MARGIN * settings.temperature
        if requests:
            return DecodedUtterance(requests.hear(scores, settings, codes), cut_short=cut_short)
        hypotheses, unfinished = self.decoder.decode(scores, HYPOTHESES)
        if not hypotheses or (best := hypotheses[0]).score < settings.min_speech_score:
            return DecodedUtterance(Result(Status.REJECTED, Reason.NO_SPEECH))
        features = self.confidence_extractor.extract(scores, best).features
        if codes:  # each of a few expected names is likelier than each of many
            features = replace(features, names=np.log(max(2, len(codes))))
        in_list = settings.in_list(np.array(astuple(features)))
        ranked = [(self.bundle.vocabulary.entries[h.entry], h.score) for h in hypotheses]
        return DecodedUtterance(
            decide(ranked, float(in_list), settings, codes),
            expects_more=unfinished > best.score - _UNFINISHED_MARGIN * settings.temperature,
            cut_short=cut_short,
        )


def request_recognizer(bundle: Bundle) -> RequestRecognizer:
    """The part of a recogniser that handles whole requests. Raises `StationVoiceError` if the bundle has no domain."""
    if bundle.language is None:
        raise StationVoiceError(
            "this bundle has no domain for whole requests: `stationvoice vocab --domain ticketing` adds one"
        )
    return RequestRecognizer(bundle.language, bundle.vocabulary.entries, bundle.model.loop, bundle.model.search.beam)


class Stream:
    """Blocks of any length give the same result as the whole clip. Memory is bounded, however much is pushed."""

    def __init__(
        self, recognizer: Recognizer, rate: int, codes: Set[str] | None, requests: RequestRecognizer | None
    ) -> None:
        self._requests = requests
        self._recognizer, self._rate, self._codes = recognizer, check_rate(rate), codes
        self._bank = recognizer.bundle.model.scorer.bank
        self._resampler, self._frames = Resampler(self._rate, self._bank.rate), EnergyStream(self._bank)
        self._energies = [np.empty((0, self._bank.bands), np.float32)]
        self._peak_meter = PeakMeter()
        self._samples = 0
        self._fault: Reason | None = None
        self._decoded: DecodedUtterance | None = None

    def push(self, samples: ArrayLike) -> None:
        if self._decoded is not None:
            raise StationVoiceError("this stream is finished: start another for the next utterance")
        channels = as_channels(samples)
        self._samples += len(channels)
        if self._samples > MAX_SPEECH_SECONDS * self._rate:
            self._fault = Reason.TOO_LONG
        if self._fault is None and len(channels):
            channels = to_float(channels)
            if self._peak_meter.add(channels):
                self._analyse(self._resampler.push(to_mono(channels)))
            else:
                self._fault = Reason.BAD_AUDIO

    def finish(self) -> Result:
        return self.decoded().result

    def decoded(self) -> DecodedUtterance:
        """Finishes the stream, as `finish` does."""
        if self._decoded is None:
            decoded = self._decode()
            self._decoded = decoded._replace(result=decoded.result.as_request(self._requests is not None))
        return self._decoded

    def _analyse(self, samples: np.ndarray) -> None:
        if len(energies := self._frames.push(samples)):
            self._energies.append(energies)

    def energies(self) -> np.ndarray:
        """The frames that would be recognised; none if there is nothing to recognise. No more may be pushed."""
        if self._fault or self._peak_meter.swing < _SILENT_SWING:
            return self._energies[0]
        self._analyse(self._resampler.push(np.empty(0, np.float32), last=True))
        energies = np.concatenate(self._energies)
        return energies[active_span(energies)]

    def _decode(self) -> DecodedUtterance:
        if not len(energies := self.energies()):
            return DecodedUtterance(Result(Status.REJECTED, self._fault or Reason.NO_SPEECH))
        decoded = self._recognizer.decode(energies, self._codes, self._requests)
        if self._peak_meter.clipped > _MAX_CLIPPED_SHARE * self._rate * len(energies) / FRAMES_PER_SECOND:
            reason = Reason.CLIPPED
        elif decoded.result.reason not in (Reason.NOT_A_STATION, Reason.NOT_A_REQUEST):
            return decoded
        elif self._peak_meter.swing < _QUIET_SWING:  # levels only explain a rejection; they never cause one
            reason = Reason.TOO_QUIET
        elif signal_to_noise(energies) < _NOISY_DB:
            reason = Reason.TOO_NOISY
        else:
            return decoded
        return decoded._replace(result=dataclasses.replace(decoded.result, status=Status.REJECTED, reason=reason))
