"""The path of a whole request: state scores, sentence search, semantic correction, slots."""

import functools
from collections.abc import Set

import numpy as np

from stationvoice.acoustic.spectrum import FRAMES_PER_SECOND
from stationvoice.bundle import Bundle
from stationvoice.errors import StationVoiceError
from stationvoice.meaning.decision import DecisionSettings
from stationvoice.meaning.understanding import Understander, Wording
from stationvoice.result import Reason, Result, Status
from stationvoice.search.loop import LoopScorer
from stationvoice.search.sentences import SentenceDecoder

MAX_CHARACTERS = 500
_WORDINGS = 10


class Requests:
    """Its parts are built when first needed, so that a kiosk that asks only for names does not wait for them."""

    def __init__(self, bundle: Bundle) -> None:
        if bundle.language is None:
            raise StationVoiceError("this bundle has no domain for whole requests: `stationvoice vocab` adds one")
        self._bundle, self._language = bundle, bundle.language

    @functools.cached_property
    def _loop(self) -> LoopScorer:
        model = self._bundle.model
        return LoopScorer(model.loop, model.search.beam, self._language.search.state_penalty)

    @functools.cached_property
    def decoder(self) -> SentenceDecoder:
        return SentenceDecoder(self._language.network, self._language.search)

    @functools.cached_property
    def understander(self) -> Understander:
        return Understander(self._language, self._bundle.vocabulary.entries)

    def read(self, text: str, settings: DecisionSettings | None = None) -> Result:
        if len(text) > MAX_CHARACTERS:
            raise StationVoiceError(f"a request may have {MAX_CHARACTERS} characters at most")
        return self.understander.understand([Wording(text, 1.0)], settings or self._bundle.model.decision)

    def hear(self, scores: np.ndarray, settings: DecisionSettings, codes: Set[str] | None) -> Result:
        sentences, acoustic = self.decoder.decode(scores, _WORDINGS)
        texts = [self.decoder.text(sentence.units) for sentence in sentences]
        if not sentences or sentences[0].score < settings.min_speech_score or not texts[0].strip("… "):
            return Result(Status.REJECTED, Reason.NO_SPEECH)
        # The further any string of syllables beats the best sentence, the likelier that none of these was said.
        search = self._language.search
        lead = max(0, self._loop.score(scores) - acoustic) * FRAMES_PER_SECOND / len(scores)
        trust = 1 / (1 + ((1 + lead) / search.doubtful_lead) ** search.doubt_steepness)
        weights = np.exp([(sentence.score - sentences[0].score) / search.temperature for sentence in sentences])
        shares = (trust * weights / weights.sum()).tolist()
        return self.understander.understand(list(map(Wording, texts, shares)), settings, codes)

    def warm_up(self) -> None:
        """Load every kernel before the first passenger."""
        self.decoder.decode(np.zeros((3, self._bundle.model.scorer.states), np.float32), 2)
        self.read(self._language.names.partition("\n")[0] + "뷁")
