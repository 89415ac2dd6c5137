"""What speaks for and against the best hypothesis."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE, Tying
from stationvoice.confidence.ncm import PhoneNorms, phone_ratios
from stationvoice.decoder.isolated import Hypothesis, IsolatedWordDecoder, SearchSettings
from stationvoice.decoder.phone_loop import PhoneLoop, PhoneLoopDecoder

_NCM_STEEPNESS = 0.5
_ORDINARY_FRAMES = 8  # for one phone


class ConfidenceFeatures(Struct, frozen=True, forbid_unknown_fields=True):
    """One number for each kind of evidence; or, in a calibration, one weight for each."""

    constant: float = 0.0
    ncm: float = 0.0  # Phon-NCM of the name
    loop_lead: float = 0.0  # the root of how far the free loop beats the name, over the name's own frames
    unexplained: float = 0.0  # the root of how much further it beats the whole path, wrapping and silence included
    weakest: float = 0.0  # the root of how far the worst phone's frames score under the best state, on average
    phones: float = 0.0  # the log of their number: a short name is matched by chance more often
    pace: float = 0.0  # how far the mean phone is shorter than an ordinary one, as a log; no hurry counts as 0
    faint: float = 0.0  # exp(-the name's score over silence for each frame): near 0 unless it is barely speech
    names: float = 0.0  # the log of the vocabulary's size


class Evidence(NamedTuple):
    features: ConfidenceFeatures
    states: np.ndarray  # of the name
    phones: np.ndarray  # likewise, with their cm_p
    ratios: np.ndarray


class ConfidenceExtractor:
    """Gathers the evidence."""

    def __init__(
        self,
        decoder: IsolatedWordDecoder,
        tying: Tying,
        norms: PhoneNorms,
        loop: PhoneLoop,
        search: SearchSettings,
        scores_are_relative: bool,
    ) -> None:
        self._decoder, self._norms, self._scores_are_relative, self._tree_starts = (
            decoder,
            norms,
            scores_are_relative,
            tying.tree_starts(),
        )
        self._loop = PhoneLoopDecoder(loop, search.beam, search.state_penalty)
        self._state_penalty = search.state_penalty

    def extract(self, scores: np.ndarray, best: Hypothesis) -> Evidence:
        states, own = self._decoder.states(best.node), scores[best.start : best.end]
        phones, ratios, path = phone_ratios(own, states, self._tree_starts, self._scores_are_relative)
        fits, units = own[np.arange(len(own)), states[path]], path // STATES_PER_PHONE
        name_score = float((fits - own[:, SILENCE]).sum())
        lead = self._loop.score(own) - (name_score - self._state_penalty * len(states))
        unexplained = self._loop.score(scores) - best.score - lead
        count = len(states) // STATES_PER_PHONE
        features = ConfidenceFeatures(
            constant=1.0,
            ncm=self._norms.word_confidence(phones, ratios, _NCM_STEEPNESS),
            loop_lead=max(lead, 0) ** 0.5,
            unexplained=max(unexplained, 0) ** 0.5,
            weakest=float((np.bincount(units, own.max(axis=1) - fits) / np.bincount(units)).max()) ** 0.5,
            phones=np.log(count),
            pace=max(0, np.log(_ORDINARY_FRAMES * count / len(own))),
            faint=np.exp(-max(name_score, 0) / len(own)),
            names=np.log(self._decoder.entries),
        )
        return Evidence(features, states, phones, ratios)
