"""From a request's n-best transcripts to one result, with a confidence for each slot."""

import math
from collections.abc import Sequence, Set
from typing import NamedTuple

from stationvoice.confidence.decision import CANDIDATES, DecisionSettings
from stationvoice.decoder.vocabulary import Entry
from stationvoice.nlu.correction import Recovery, SemanticCorrector
from stationvoice.nlu.domain import LISTED
from stationvoice.nlu.language import Language
from stationvoice.nlu.slots import Posteriors, Slots, fill
from stationvoice.result import Candidate, Reason, Result, Status

_DAMAGE_PER_JAMO = 1.3  # the edit cost allowed for each undamaged jamo that fills a slot
_ONE_REPAIR = 7.0  # the further cost allowed if no word is unknown
_SOME_SLOT = 0.45  # the search finds a request in any speech, so one slot at least must be this likely to be there
_NEGLIGIBLE = 0.005  # n-best entries with no greater share are not parsed
_PLAUSIBLE = 0.02  # the least posterior of an alternative value


class NBestEntry(NamedTuple):
    """One transcript of a request."""

    text: str
    share: float  # its posterior probability


class Understander:
    """Corrects and parses transcripts, and decides on the request that they agree on."""

    def __init__(self, language: Language, entries: Sequence[Entry]) -> None:
        self._domain, self._entries = language.domain, {entry.code: entry for entry in entries}
        names: dict[str, list[tuple[str, str]]] = {kind: [] for kind in LISTED}
        for text, number in zip(language.names.split("\n"), language.name_entries.tolist(), strict=True):
            names[entries[number].kind].append((text, entries[number].code))
        self.corrector = SemanticCorrector(language.domain, names)

    def understand(
        self, n_best: Sequence[NBestEntry], settings: DecisionSettings, codes: Set[str] | None = None
    ) -> Result:
        """Turn transcripts, best first, into a result. Given `codes`, a request for any other name is rejected."""
        recovery = self.corrector.recover(n_best[0].text)
        best, offered = self._offered(fill(recovery.phrases, self._domain), codes)
        if not _is_request(recovery, best):
            return Result(Status.REJECTED, Reason.NOT_A_REQUEST, text=n_best[0].text).as_request()
        if not offered:
            return Result(Status.REJECTED, Reason.NOT_OFFERED, text=recovery.text).as_request()

        top_share = n_best[0].share
        posteriors = {slot: {value: top_share * p for value, p in own.items()} for slot, own in best.posteriors.items()}
        joint = top_share * _agreement(best, best)
        for text, share in n_best[1:]:
            if share > _NEGLIGIBLE:
                other = self._offered(fill(self.corrector.recover(text, repair=False).phrases, self._domain), codes)[0]
                joint += share * _agreement(other, best)
                for slot in posteriors.keys() & other.posteriors.keys():
                    for value, p in other.posteriors[slot].items():
                        posteriors[slot][value] = posteriors[slot].get(value, 0) + share * p
        if max(sum(own.values()) for own in posteriors.values()) < _SOME_SLOT:
            return Result(Status.REJECTED, Reason.NOT_A_REQUEST, text=n_best[0].text).as_request()
        ranked = {slot: self._candidates(slot, own, codes) for slot, own in posteriors.items()}
        firsts = [candidates[0] for candidates in ranked.values()]
        slots = {c.kind: int(c.code) if self._domain.slots[c.kind] == "integer" else c.name for c in firsts}
        plain = best.certain and not recovery.unknown and all(len(own) == 1 for own in best.posteriors.values())
        status = Status.ACCEPTED if plain and joint > settings.accept else Status.CONFIRM
        candidates = (*firsts, *(other for own in ranked.values() for other in own[1:]))
        return Result(status, None, round(joint, 3), candidates, recovery.text, slots)

    def _offered(self, slots: Slots, codes: Set[str] | None) -> tuple[Slots, bool]:
        """Resolve ties, as between homophones, in favour of `codes`, and say whether every best name is among them."""
        posteriors, offered = dict(slots.posteriors), True
        for slot, own in slots.posteriors.items():
            if codes is not None and self._is_listed(slot):
                top = max(own.values())
                tied = [value for value, p in own.items() if p == top]
                if inside := [value for value in tied if value in codes]:
                    posteriors[slot] = dict.fromkeys(inside, top * len(tied) / len(inside))
                    posteriors[slot] |= {value: p for value, p in own.items() if p < top}
                offered &= bool(inside)
        return slots._replace(posteriors=posteriors), offered

    def _is_listed(self, slot: str) -> bool:
        return self._domain.slots[slot] in LISTED

    def _candidates(self, slot: str, posteriors: Posteriors, codes: Set[str] | None) -> list[Candidate]:
        listed = self._is_listed(slot)
        ranked = sorted(posteriors.items(), key=lambda item: -item[1])
        ranked = [(value, p) for value, p in ranked if not listed or codes is None or value in codes]
        return [
            Candidate(slot, value, self._entries[value].name if listed else value, round(p, 3))
            for rank, (value, p) in enumerate(ranked[:CANDIDATES])
            if not rank or p >= _PLAUSIBLE
        ]


def _is_request(recovery: Recovery, slots: Slots) -> bool:
    """Whether a slot is filled, and the edit cost is small for the amount of undamaged text that fills slots."""
    words = [word for phrase in recovery.phrases if phrase.template.fillings for word in phrase.places.values()]
    support = sum(word.length for word in words if not word.repaired)
    allowance = _DAMAGE_PER_JAMO * support + (0 if recovery.unknown else _ONE_REPAIR)
    return bool(slots.posteriors) and recovery.damage <= allowance


def _agreement(one: Slots, best: Slots) -> float:
    """Return the probability that `one` has exactly the likeliest values of `best`."""
    if one.posteriors.keys() != best.posteriors.keys():
        return 0.0
    return math.prod(one.posteriors[slot].get(next(iter(own)), 0) for slot, own in best.posteriors.items())
