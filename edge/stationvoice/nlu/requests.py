"""Whole requests: continuous decoding, semantic correction and slot filling, from state scores or from text."""

import functools
from collections.abc import Sequence, Set

import numpy as np

from stationvoice.confidence.decision import DecisionSettings
from stationvoice.decoder.continuous import ContinuousDecoder
from stationvoice.decoder.phone_loop import PhoneLoop, PhoneLoopDecoder
from stationvoice.decoder.vocabulary import Entry
from stationvoice.errors import StationVoiceError
from stationvoice.features.filterbank import FRAMES_PER_SECOND
from stationvoice.nlu.language import Language
from stationvoice.nlu.understanding import NBestEntry, Understander
from stationvoice.result import Reason, Result, Status

MAX_CHARACTERS = 500
_N_BEST = 10


class RequestRecognizer:
    """Recognises whole requests. Its parts are built on first use, so a kiosk that needs only names starts sooner."""

    def __init__(self, language: Language, entries: Sequence[Entry], loop: PhoneLoop, name_beam: float) -> None:
        self._language, self._entries, self._phone_loop, self._name_beam = language, entries, loop, name_beam

    @functools.cached_property
    def _loop(self) -> PhoneLoopDecoder:
        return PhoneLoopDecoder(self._phone_loop, self._name_beam, self._language.search.state_penalty)

    @functools.cached_property
    def decoder(self) -> ContinuousDecoder:
        """The continuous decoder."""
        return ContinuousDecoder(self._language.network, self._language.search)

    @functools.cached_property
    def understander(self) -> Understander:
        """The parser and slot filler."""
        return Understander(self._language, self._entries)

    def read(self, text: str, settings: DecisionSettings) -> Result:
        """Understand a typed request. Raises `StationVoiceError` if it is longer than `MAX_CHARACTERS`."""
        if len(text) > MAX_CHARACTERS:
            raise StationVoiceError(f"a request may have {MAX_CHARACTERS} characters at most")
        return self.understander.understand([NBestEntry(text, 1.0)], settings)

    def hear(self, scores: np.ndarray, settings: DecisionSettings, codes: Set[str] | None) -> Result:
        """Decode and understand scores [frames, states]. Given `codes`, a request for any other name is rejected."""
        sentences, acoustic = self.decoder.decode(scores, _N_BEST)
        texts = [self.decoder.text(sentence.units) for sentence in sentences]
        if not sentences or sentences[0].score < settings.min_speech_score or not texts[0].strip("… "):
            return Result(Status.REJECTED, Reason.NO_SPEECH)
        # The further the phone loop beats the best sentence, the likelier it is that none of the n-best was said.
        search = self._language.search
        lead = max(0, self._loop.score(scores) - acoustic) * FRAMES_PER_SECOND / len(scores)
        trust = 1 / (1 + ((1 + lead) / search.doubtful_lead) ** search.doubt_steepness)
        weights = np.exp([(sentence.score - sentences[0].score) / search.temperature for sentence in sentences])
        shares = (trust * weights / weights.sum()).tolist()
        return self.understander.understand(list(map(NBestEntry, texts, shares, strict=True)), settings, codes)

    def warm_up(self, settings: DecisionSettings) -> None:
        """Load every kernel before the first passenger."""
        self.decoder.decode(np.zeros((3, len(self._phone_loop.fans)), np.float32), 2)
        self.read(self._language.names.partition("\n")[0] + "뷁", settings)
