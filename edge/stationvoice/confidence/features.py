"""Confidence features: the evidence for and against the best hypothesis."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE, Tying
from stationvoice.confidence.ncm import PhoneNorms, phone_ratios
from stationvoice.decoder.isolated import Hypothesis, IsolatedWordDecoder, SearchSettings
from stationvoice.decoder.phone_loop import PhoneLoop, PhoneLoopDecoder

_NCM_STEEPNESS = 0.5
_ORDINARY_FRAMES = 8  # in a phone at an ordinary speaking rate


class ConfidenceFeatures(Struct, frozen=True, forbid_unknown_fields=True):
    """The inputs of the confidence's logistic regression. A calibration uses the same fields for their weights."""

    constant: float = 0.0
    ncm: float = 0.0  # Phon-NCM of the name
    loop_lead: float = 0.0  # sqrt(the phone loop's score - the name's), over the name's own frames
    unexplained: float = 0.0  # sqrt(the phone loop's further lead over the whole path: filler, ending and silence)
    weakest: float = 0.0  # sqrt(the worst phone's mean deficit under each frame's best state)
    phones: float = 0.0  # log(the number of phones): a short name is matched by chance more often
    pace: float = 0.0  # log(an ordinary phone's duration / the mean here), or 0 for slower speech
    faint: float = 0.0  # exp(-the name's score over silence, per frame): near 0 unless it is barely speech
    names: float = 0.0  # log(the vocabulary's size)


class Evidence(NamedTuple):
    """A hypothesis's confidence features, and the phone-level measures behind them."""

    features: ConfidenceFeatures
    states: np.ndarray  # the name's tied states
    phones: np.ndarray  # its phones, as indices into `PhoneNorms`
    ratios: np.ndarray  # each phone's cm_p


class ConfidenceExtractor:
    """Computes the confidence features of an isolated word, by forced alignment and a phone loop."""

    def __init__(
        self,
        decoder: IsolatedWordDecoder,
        tying: Tying,
        norms: PhoneNorms,
        loop: PhoneLoop,
        search: SearchSettings,
        scores_are_relative: bool,
    ) -> None:
        self._decoder = decoder
        self._norms = norms
        self._scores_are_relative = scores_are_relative
        self._tree_starts = tying.tree_starts()
        self._loop = PhoneLoopDecoder(loop, search.beam, search.state_penalty)
        self._state_penalty = search.state_penalty

    def extract(self, scores: np.ndarray, best: Hypothesis) -> Evidence:
        """Measure the hypothesis `best` against the state scores [frames, states] that it was decoded from."""
        states, own = self._decoder.states(best.node), scores[best.start : best.end]
        phones, ratios, path = phone_ratios(own, states, self._tree_starts, self._scores_are_relative)
        aligned = own[np.arange(len(own)), states[path]]
        phone_at = path // STATES_PER_PHONE
        deficits = np.bincount(phone_at, own.max(axis=1) - aligned) / np.bincount(phone_at)
        name_score = float((aligned - own[:, SILENCE]).sum())
        lead = self._loop.score(own) - (name_score - self._state_penalty * len(states))
        unexplained = self._loop.score(scores) - best.score - lead
        count = len(states) // STATES_PER_PHONE
        features = ConfidenceFeatures(
            constant=1.0,
            ncm=self._norms.word_confidence(phones, ratios, _NCM_STEEPNESS),
            loop_lead=max(lead, 0) ** 0.5,
            unexplained=max(unexplained, 0) ** 0.5,
            weakest=float(deficits.max()) ** 0.5,
            phones=np.log(count),
            pace=max(0, np.log(_ORDINARY_FRAMES * count / len(own))),
            faint=np.exp(-max(name_score, 0) / len(own)),
            names=np.log(self._decoder.entries),
        )
        return Evidence(features, states, phones, ratios)
