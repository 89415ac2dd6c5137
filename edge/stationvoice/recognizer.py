"""The path of one utterance: samples, mel energies, state scores, search, confidence, decision."""

import copy
import os
from collections.abc import Iterable, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple, replace
from numpy.typing import ArrayLike

from stationvoice.audio.files import read_audio
from stationvoice.audio.utterance import UtteranceBuffer
from stationvoice.bundle.format import BUNDLE, Bundle, locate
from stationvoice.confidence.decision import decide
from stationvoice.confidence.features import ConfidenceExtractor
from stationvoice.decoder.isolated import IsolatedWordDecoder
from stationvoice.errors import FormatError, StationVoiceError
from stationvoice.nlu.requests import RequestRecognizer
from stationvoice.result import Reason, Result, Status
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS

HYPOTHESES = 20  # the length of the n-best list that shares the confidence


class DecodedUtterance(NamedTuple):
    """A result, with the frames of its best name and that path's score over silence."""

    result: Result
    span: range = range(0)
    score: float = 0.0


class Recognizer:
    """Recognises with one bundle. It keeps nothing from one utterance to the next, so threads may share one."""

    def __init__(self, bundle: Bundle) -> None:
        model = bundle.model
        self.bundle, self.decision = bundle, model.decision
        self.codes = frozenset(entry.code for entry in bundle.vocabulary.entries)
        self.decoder = IsolatedWordDecoder(bundle.vocabulary, model.search)
        self.confidence_extractor = ConfidenceExtractor(
            self.decoder, model.tying, model.norms, model.loop, model.search, model.scorer.scores_are_relative
        )
        self._requests = bundle.language and request_recognizer(bundle)
        self.self_test()

    @property
    def requests(self) -> RequestRecognizer:
        """The part that handles whole requests. Raises `StationVoiceError` if the bundle has no domain."""
        return self._requests or request_recognizer(self.bundle)

    @classmethod
    def load(cls, bundle: str | os.PathLike[str] | None = None) -> Recognizer:
        """Load a path, a shipped bundle by its name, or the default one. Raises `FormatError`."""
        return cls(BUNDLE.read(locate(bundle)))

    def warmed_up(self) -> Recognizer:
        """Load all that whole requests need too, so that the first is as quick as the rest. Returns itself."""
        if self._requests:
            self._requests.warm_up(self.decision)
        return self

    def with_thresholds(self, accept: float | None = None, confirm: float | None = None) -> Recognizer:
        """A copy that accepts, or asks to confirm, from other confidences than the bundle's."""
        if accept is not None and not 0.5 < accept <= 1:
            raise StationVoiceError("accept must be over 0.5, or homophones could be accepted, and at most 1")
        changed, given = copy.copy(self), {"accept": accept, "confirm": confirm}
        changed.decision = replace(self.decision, **{k: value for k, value in given.items() if value is not None})
        return changed

    def recognize(
        self, samples: ArrayLike, rate: int, codes: Iterable[str] | None = None, *, sentence: bool = False
    ) -> Result:
        """Recognise one utterance: [samples] or [samples, channels], of floats (full scale 1) or PCM integers."""
        stream = self.stream(rate, codes, sentence=sentence)
        stream.push(samples)
        return stream.finish()

    def recognize_file(self, path: str | os.PathLike[str], *, sentence: bool = False) -> Result:
        """Recognise a file as one utterance. Raises `AudioError` if it is not audio."""
        return self.recognize(*read_audio(Path(path), MAX_SPEECH_SECONDS), sentence=sentence)

    def energies(self, samples: ArrayLike, rate: int) -> np.ndarray:
        """The mel energies [frames, bands] that `recognize` would score; none if there is nothing to recognise."""
        buffer = UtteranceBuffer(rate, self.bundle.model.scorer.bank)
        buffer.push(samples)
        return buffer.finish().energies

    def understand(self, text: str) -> Result:
        """Find the slots of a whole request that was typed, or that another recogniser heard."""
        return self.requests.read(text, self.decision)

    def stream(self, rate: int, codes: Iterable[str] | None = None, *, sentence: bool = False) -> Stream:
        """Start one name, or one whole `sentence`, that arrives in blocks. Given `codes`, other names are rejected."""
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
        if not (hypotheses := self.decoder.decode(scores, HYPOTHESES)):
            raise FormatError("the bundle fails its self-test: the search does not find a name that is there")
        self.confidence_extractor.extract(scores, hypotheses[0])

    def decode(self, scores: np.ndarray, codes: Set[str] | None = None, fillers: bool = True) -> DecodedUtterance:
        """Search for one name in state scores [frames, states], and decide on it. `fillers` may come before it."""
        hypotheses = self.decoder.decode(scores, HYPOTHESES, None if fillers else np.zeros(len(scores) + 1, np.float32))
        if not hypotheses or (best := hypotheses[0]).score < self.decision.min_speech_score:
            return DecodedUtterance(Result(Status.REJECTED, Reason.NO_SPEECH))
        features = self.confidence_extractor.extract(scores, best).features
        if codes:  # each of a few expected names is likelier than each of many
            features = replace(features, names=np.log(max(2, len(codes))))
        in_list = float(self.decision.in_list(np.array(astuple(features))))
        ranked = [(self.bundle.vocabulary.entries[h.entry], h.score) for h in hypotheses]
        result = decide(ranked, in_list, self.decision, codes)
        return DecodedUtterance(result, range(best.start, best.end), best.score)


def request_recognizer(bundle: Bundle) -> RequestRecognizer:
    """The part of a recogniser that handles whole requests. Raises `StationVoiceError` if the bundle has no domain."""
    if bundle.language is None:
        raise StationVoiceError(
            "this bundle has no domain for whole requests: `stationvoice vocab --domain ticketing` adds one"
        )
    return RequestRecognizer(bundle.language, bundle.vocabulary.entries, bundle.model.loop, bundle.model.search.beam)


class Stream:
    """One utterance that arrives in blocks. Blocks of any length give the same result as the whole clip."""

    def __init__(
        self, recognizer: Recognizer, rate: int, codes: Set[str] | None, requests: RequestRecognizer | None
    ) -> None:
        self._recognizer, self._codes, self._requests = recognizer, codes, requests
        self._buffer = UtteranceBuffer(rate, recognizer.bundle.model.scorer.bank)
        self._result: Result | None = None

    def push(self, samples: ArrayLike) -> None:
        """Take the next block, in any form that `Recognizer.recognize` takes."""
        if self._result is not None:
            raise StationVoiceError("this stream is finished: start another for the next utterance")
        self._buffer.push(samples)

    def finish(self) -> Result:
        """End the utterance, and give its result."""
        if self._result is None:
            self._result = self._recognize().as_request(self._requests is not None)
        return self._result

    def _recognize(self) -> Result:
        recognizer, utterance = self._recognizer, self._buffer.finish()
        if not len(utterance.energies):
            return Result(Status.REJECTED, utterance.fault)
        scores = recognizer.bundle.model.scorer.score(utterance.energies)
        if self._requests:
            return utterance.explain(self._requests.hear(scores, recognizer.decision, self._codes))
        return utterance.explain(recognizer.decode(scores, self._codes).result)
