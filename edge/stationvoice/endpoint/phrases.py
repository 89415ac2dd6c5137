"""What an utterance with pauses in it means: one slow name, a name among fillers, or a name and its correction.

Each phrase was scored once, as it ended. Only the search runs again here, on several readings of those scores.
"""

import dataclasses
from collections.abc import Sequence, Set

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice.confidence.decision import CANDIDATES
from stationvoice.recognizer import DecodedUtterance, Recognizer
from stationvoice.result import Candidate, Result, Status

_SOUNDING = 2.0  # a frame whose best state beats silence by this much is part of the speech
_JOIN_FRAMES = 2  # of silence are kept on either side of a pause
_LEAST_WORD_FRAMES = 12  # of speech beside a name, for it to be another word
_SECOND_NAME_PENALTY = 2.5  # in log odds
_GARBAGE_PENALTY = 3.0  # for each frame that the garbage model takes, against the frame's best state
_LEAST_SPOTTED = 0.2  # confidence
_PART_WEIGHT = 0.7  # of a reading that leaves the earlier speech unexplained
_EARLIER_WEIGHT = 0.03  # people correct themselves, so an earlier name counts for little beside a later one
_LEAST_SHOWN = 0.005

type Reading = tuple[float, Result]  # and its weight


def interpret(recognizer: Recognizer, phrases: Sequence[np.ndarray], codes: Set[str] | None) -> Result:
    """The result for the state scores [frames, states] of each phrase.

    It is accepted only if one name, with its usual fillers and endings, explains all of them. Otherwise each reading's
    candidates are offered, the latest name first.
    """
    parts = _without_pauses(phrases)
    joined = np.concatenate(parts)
    whole = recognizer.decode(joined, codes)
    is_followed = _is_followed(recognizer, joined, whole)
    if len(phrases) > 1 and not is_followed and (longer := _longer_name(recognizer, joined, whole, codes)):
        return _merged([(1.0, whole.result), longer])
    if whole.result.status is Status.ACCEPTED and not is_followed:
        return to_confirm(whole.result) if _is_preceded(recognizer, joined, whole) else whole.result
    if len(phrases) == 1:
        readings = _readings(recognizer, joined, whole, codes)
    else:
        covers_last = whole.span.stop > len(joined) - len(parts[-1]) + 2 * _JOIN_FRAMES
        readings = [(_EARLIER_WEIGHT if is_followed else 1.0, whole.result)]
        last = _readings(recognizer, phrases[-1], recognizer.decode(phrases[-1], codes), codes)
        share = _PART_WEIGHT if is_followed or covers_last else _EARLIER_WEIGHT  # or else it is only an ending
        readings += [(share * weight, result) for weight, result in last]
        readings += [(_EARLIER_WEIGHT, recognizer.decode(scores, codes).result) for scores in phrases[-3:-1]]
    return _merged(readings) if len(readings) > 1 else whole.result


def to_confirm(result: Result) -> Result:
    """The result, but never accepted."""
    return dataclasses.replace(result, status=Status.CONFIRM) if result.status is Status.ACCEPTED else result


def _is_followed(recognizer: Recognizer, scores: np.ndarray, decoded: DecodedUtterance) -> bool:
    """Whether speech follows the name that a second name explains much better than any ending does."""
    head, rest = np.split(scores, [decoded.span.stop])
    return _is_second_name(recognizer, rest, head, decoded)


def _is_preceded(recognizer: Recognizer, scores: np.ndarray, decoded: DecodedUtterance) -> bool:
    """The same for speech before the name, and any filler."""
    head, rest = np.split(scores, [decoded.span.start])
    return _is_second_name(recognizer, head, rest, decoded)


def _is_second_name(recognizer: Recognizer, other: np.ndarray, own: np.ndarray, decoded: DecodedUtterance) -> bool:
    if not decoded.span or (_leads(other) > _SOUNDING).sum() < _LEAST_WORD_FRAMES:
        return False
    two_names = sum(best.score for part in (own, other) for best in recognizer.decoder.decode(part, 1)[:1])
    return two_names - decoded.score > _SECOND_NAME_PENALTY * recognizer.decision.temperature


def _longer_name(
    recognizer: Recognizer, scores: np.ndarray, decoded: DecodedUtterance, codes: Set[str] | None
) -> Reading | None:
    """A name that ends in the decoded one, if what was taken for a filler may be its start: 저 … 대전, or 서 … 대전."""
    bare = recognizer.decode(scores, codes, fillers=False)
    if Status.REJECTED in (bare.result.status, decoded.result.status):
        return None
    long, short = (found.result.candidates[0].name for found in (bare, decoded))
    is_close = decoded.score - bare.score < _SECOND_NAME_PENALTY * recognizer.decision.temperature
    return (
        (1 / _PART_WEIGHT if is_close else _PART_WEIGHT, bare.result)
        if long != short and long.endswith(short)
        else None
    )


def _readings(
    recognizer: Recognizer, scores: np.ndarray, decoded: DecodedUtterance, codes: Set[str] | None, depth: int = 2
) -> list[Reading]:
    """One phrase as it was decoded, and any later name in it."""
    if depth and _is_followed(recognizer, scores, decoded):
        rest = scores[decoded.span.stop :]
        later = _readings(recognizer, rest, recognizer.decode(rest, codes), codes, depth - 1)
        return [(_EARLIER_WEIGHT, decoded.result), *later]
    if decoded.result.confidence < 0.5 and (spotted := _name_at_end(recognizer, scores, decoded, codes)):
        return [(1.0, decoded.result), (_PART_WEIGHT, spotted)]
    return [(1.0, decoded.result)]


def _leads(scores: np.ndarray) -> np.ndarray:
    """How far each frame's best state beats silence."""
    return scores.max(axis=1) - scores[:, SILENCE]


def _without_pauses(phrases: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each phrase less the silence between it and its neighbours, so that a name may run on from one to the next."""
    parts = []
    for number, scores in enumerate(phrases):
        sounding = np.flatnonzero(np.convolve(_leads(scores), np.ones(3) / 3, "same") > _SOUNDING)
        start = max(0, sounding[0] - _JOIN_FRAMES) if number and len(sounding) else 0
        end = sounding[-1] + _JOIN_FRAMES if number < len(phrases) - 1 and len(sounding) else len(scores)
        parts.append(scores[start:end])
    return parts


def _name_at_end(
    recognizer: Recognizer, scores: np.ndarray, plain: DecodedUtterance, codes: Set[str] | None
) -> Result | None:
    """Keyword spotting: a name that ends a phrase after any other words, as in 아니요 청량리."""
    leads = _leads(scores)
    garbage = np.append(0, np.cumsum(np.maximum(leads - _GARBAGE_PENALTY, 0))).astype(np.float32)
    spotted = recognizer.decoder.decode(scores, 1, before=garbage)
    if not spotted or (leads[: spotted[0].start] > _SOUNDING).sum() < 2 * _LEAST_WORD_FRAMES:
        return None
    result = recognizer.decode(scores[spotted[0].start :], codes).result
    return result if result.confidence > max(_LEAST_SPOTTED, plain.result.confidence) else None


def _merged(readings: Sequence[Reading]) -> Result:
    """The candidates of every reading that has some to offer, by their weighted confidence."""
    offered = [(weight, result) for weight, result in readings if result.status is not Status.REJECTED]
    if not offered:
        return readings[0][1]
    best: dict[str, Candidate] = {}
    for weight, result in offered:
        for candidate in result.candidates:
            weighted = dataclasses.replace(candidate, confidence=weight * candidate.confidence)
            best[candidate.code] = max(best.get(candidate.code, weighted), weighted, key=lambda c: c.confidence)
    # The weights only order the readings: together the candidates are as likely as the surest reading's were.
    total = max(sum(candidate.confidence for candidate in result.candidates) for _, result in offered)
    scale = min(total, 1.0) / max(sum(candidate.confidence for candidate in best.values()), 1e-9)
    ranked = sorted(best.values(), key=lambda candidate: -candidate.confidence)
    shown = [c for c in ranked if c.confidence == ranked[0].confidence or c in ranked[:CANDIDATES]]
    candidates = tuple(dataclasses.replace(c, confidence=round(scale * c.confidence, 3)) for c in shown)
    candidates = candidates[:1] + tuple(c for c in candidates[1:] if c.confidence >= _LEAST_SHOWN)
    return Result(Status.CONFIRM, None, candidates[0].confidence, candidates)
