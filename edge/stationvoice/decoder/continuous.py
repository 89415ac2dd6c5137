"""Continuous recognition by token passing, after Kwon, Hwang and Park:

    score = acoustic + z * trigram + z_pos * part-of-speech trigram - insertion - eojeol-rule penalty

A node holds one token for each history of the trigram. Where two tokens meet that tell different things, the loser is
remembered with its deficit, and the n-best are the paths whose deficits add up to least.
"""

import heapq
import itertools
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.tying import SILENCE
from stationvoice.decoder.isolated import Penalty
from stationvoice.decoder.network import (
    AGAINST_RULES,
    FILLER,
    FUNCTION,
    LOOK_AHEAD_STEP,
    NO_INSERTION,
    NO_UNIT,
    NOISE,
    SEMANTIC,
    DecodingNetwork,
)
from stationvoice.decoder.ngrams import END, START, NgramTables, advance
from stationvoice.kernels.arrays import offsets, require
from stationvoice.kernels.jit import bare_kernel, kernel

Weight = Annotated[float, Meta(ge=0, le=1e3)]

_NOTHING = np.float32(-np.inf)
_LINKS_PER_FRAME = 1500  # on average; once they are used up, no more rivals are remembered
_EXIT_EVERY = 2  # frames: leaving a tree is most of the work, and a frame late does no harm
_BEAM_PULL = 0.1  # how hard the beam follows the number of tokens
_ROOM = 4  # times `max_tokens` may be proposed in one frame
_BUCKETS = 1 << 14  # of the table that finds a token by its node and history
_MAX_PATHS = 30  # are followed for each one of the n-best, since many tell the same

# A link is a unit and the link before it; or, with no unit, the meeting of a winner and a loser.
_LINK = np.dtype(
    [(name, np.int32) for name in ("before", "unit", "loser", "tags", "closing", "history_hash")]
    + [("deficit", np.float32), ("charged", np.float32)]  # all that the path has paid to the models and rules
)
_TOKEN = np.dtype([("node", np.int32), ("history", np.int32), ("link", np.int32), ("score", np.float32)])


class SentenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """In log likelihood. The defaults suit a network."""

    beam: Annotated[float, Meta(ge=1, le=1e6)] = 130.0
    max_tokens: Annotated[int, Meta(ge=10, le=10**5)] = 1000  # the beam narrows while more are alive
    word_weight: Weight = 8.0  # z
    tag_weight: Weight = 1.5  # z_pos
    insertion_penalty: Penalty = 0.0
    rule_penalty: Penalty = 8.0
    state_penalty: Penalty = 0.0
    noise_penalty: Weight = 5.0  # for each frame
    temperature: Annotated[float, Meta(ge=0.01, le=1e3)] = 23.0  # divides scores before they become shares
    doubtful_lead: Annotated[float, Meta(ge=1, le=1e6)] = 88.0  # of the free loop, each second: it halves confidence
    doubt_steepness: Annotated[float, Meta(ge=0, le=10)] = 1.7


class Sentence(NamedTuple):
    units: tuple[int, ...]
    score: float  # over that of silence throughout


class Sentences(NamedTuple):
    best: list[Sentence]
    acoustic: float  # the first one's score without its units' models and rules


class _Tables(NamedTuple):
    states: np.ndarray
    first_child: np.ndarray
    look_aheads: np.ndarray
    first_exit: np.ndarray
    exit_roots: np.ndarray
    exit_units: np.ndarray
    words: np.ndarray
    tags: np.ndarray
    flags: np.ndarray
    openings: np.ndarray
    closings: np.ndarray
    own_costs: np.ndarray
    meeting_costs: np.ndarray


class _Space(NamedTuple):
    """What one search works in."""

    tokens: np.ndarray
    proposed: np.ndarray  # for the next frame
    same_bucket: np.ndarray  # for each of those, the one before it in its bucket
    latest: np.ndarray  # for each bucket, the last of them
    links: np.ndarray
    fits: np.ndarray  # each state's score in this frame

    @classmethod
    def fresh(cls, room: int, frames: int) -> _Space:
        tokens, proposed = np.zeros((2, room), _TOKEN)
        links, fits = np.empty(1 + room + _LINKS_PER_FRAME * frames, _LINK), np.zeros(NOISE + 1, np.float32)
        return cls(tokens, proposed, np.empty(room, np.int32), np.full(_BUCKETS, -1, np.int32), links, fits)


class ContinuousDecoder:
    """Holds nothing of an utterance, so threads may share one."""

    def __init__(self, network: DecodingNetwork, settings: SentenceSettings) -> None:
        graph, units, self._settings = network.graph, network.units, settings
        self.texts, self._flags, self._highest_state = (
            units.texts.split("\n"),
            units.flags.tolist(),
            network.highest_state,
        )
        self._models = network.grammar.word_model.tables(), network.grammar.tag_model.tables()
        step = np.float32(settings.word_weight * LOOK_AHEAD_STEP)
        meetings = settings.insertion_penalty * (units.meetings & NO_INSERTION == 0)
        meetings += settings.rule_penalty * (units.meetings & AGAINST_RULES != 0)
        self._tables = _Tables(
            graph.states.astype(np.uint16, copy=False),
            offsets(graph.children, first=graph.roots).astype(np.uint32),
            step * graph.look_aheads.astype(np.float32),
            offsets(graph.exits).astype(np.uint32),
            graph.exit_roots.astype(np.uint32),
            graph.exit_units.astype(np.int32) - 1,
            units.words.astype(np.int32),
            units.tags.astype(np.int32),
            units.flags.astype(np.int32),
            units.openings.astype(np.int32),
            units.closings.astype(np.int32),
            step * units.shares.astype(np.float32),
            meetings.astype(np.float32),
        )

    def decode(self, scores: np.ndarray, count: int = 1) -> Sentences:
        """The best sentences for state scores [frames, states], best first. No two have the same telling units."""
        require(scores.ndim == 2 and scores.shape[1] > self._highest_state, "the scores do not fit the units")
        s = self._settings
        weights = tuple(map(np.float32, (s.beam, s.word_weight, s.tag_weight, s.state_penalty, s.noise_penalty)))
        space = _Space.fresh(_ROOM * s.max_tokens + 1000, len(scores))
        last, score, acoustic = _search(scores, self._tables, *self._models, weights, s.max_tokens, count > 1, space)
        found: dict[tuple[int, ...], Sentence] = {}
        waiting: list[tuple[float, int, tuple[int, ...]]] = [(0.0, last, ())]
        for _ in range(_MAX_PATHS * count):
            if not waiting or len(found) == count:
                break
            deficit, link, later = heapq.heappop(waiting)
            units, losers, deficits, places = (part.tolist() for part in _follow(space.links, link))
            for loser, more, place in zip(losers, deficits, places, strict=True):
                if deficit + more < s.beam:
                    heapq.heappush(waiting, (deficit + more, loser, (*later, *units[:place])))
            said = (*later, *units)[::-1]
            found.setdefault(tuple(u for u in said if self._flags[u] & SEMANTIC), Sentence(said, score - deficit))
        return Sentences(list(found.values()), acoustic)

    def text(self, units: Iterable[int]) -> str:
        """Units joined back into eojeols."""
        parts = (("" if self._flags[unit] & FUNCTION else " ", self.texts[unit]) for unit in units if self.texts[unit])
        return "".join(itertools.chain(*parts)).lstrip()


@kernel
def _follow(links: np.ndarray, link: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The winners' units, last first; and each loser on the way, its deficit, and how many units came after it."""
    units, losers, deficits, places = [0][:0], [0][:0], [0.0][:0], [0][:0]
    while link:
        if links[link].unit == NO_UNIT:
            losers.append(int(links[link].loser))
            deficits.append(float(links[link].deficit))
            places.append(len(units))
        else:
            units.append(int(links[link].unit))
        link = links[link].before
    return np.array(units), np.array(losers), np.array(deficits), np.array(places)


@bare_kernel
def _search(
    scores: np.ndarray,
    graph: _Tables,
    word_model: NgramTables,
    tag_model: NgramTables,
    weights: tuple[np.float32, ...],
    max_tokens: int,
    rivals: bool,
    space: _Space,
) -> tuple[int, float, float]:
    """The best path's last link, score and acoustic score."""
    widest, word_weight, tag_weight, state_penalty, noise_penalty = weights
    states, first_child, look_aheads, first_exit, exit_roots, exit_units = graph[:6]
    tokens, proposed, same_bucket, latest, links, fits = space
    room = len(proposed)
    first = links[0]
    first.before, first.unit, first.charged, first.closing, first.history_hash = 0, NO_UNIT, 0, 0, 0
    nothing, start, end = np.int32(0), np.int32(START), np.int32(END)  # or `advance` is compiled for each constant
    first.tags, tokens[0].history = advance(tag_model, nothing, start)[1], advance(word_model, nothing, start)[1]
    used, filled, count, beam, peak, cutoff = 1, 0, 1, widest, _NOTHING, _NOTHING
    squeeze = np.float32(2 / room)  # once half the room is taken, the beam closes in, so the best always find a place

    def bucket(node: int, history: int) -> np.uint64:
        return np.uint64((node + 40503 * history) & (_BUCKETS - 1))

    def meet(winner: int, loser: int, deficit: float) -> int:
        nonlocal used
        if not rivals or links[winner].history_hash == links[loser].history_hash or 2 * used > len(links):
            return winner
        links[used] = links[winner]
        made = links[used]
        made.before, made.unit, made.loser, made.deficit = winner, NO_UNIT, loser, deficit
        used += 1
        return used - 1

    def propose(node: int, history: int, link: int, score: np.float32) -> None:
        nonlocal filled, peak, cutoff
        slot = bucket(node, history)
        at = latest[slot]
        while at >= 0 and (proposed[at].history != history or proposed[at].node != node):
            at = same_bucket[at]
        if at >= 0:
            held = proposed[at]
            winner, loser = (link, held.link) if score > held.score else (held.link, link)
            held.link, held.score = meet(winner, loser, abs(score - held.score)), max(score, held.score)
        elif filled < room:
            made = proposed[filled]
            made.node, made.history, made.link, made.score = node, history, link, score
            same_bucket[filled], latest[slot] = latest[slot], filled
            filled += 1
        peak = max(peak, score - look_aheads[node])
        cutoff = max(cutoff, peak - beam * min(np.float32(1), np.float32(room - filled) * squeeze))

    def descend(node: np.uint32, history: int, link: int, score: np.float32) -> None:
        for child in range(first_child[node], first_child[node + np.uint32(1)]):
            reached = score - state_penalty + fits[states[child]]
            if reached - look_aheads[child] > cutoff:
                propose(child, history, link, reached)

    def recognise(unit: int, history: np.int32, link: int, score: np.float32, slack: np.float32) -> tuple:
        """The link is 0 if the unit falls out of the beam."""
        nonlocal used
        before, tags, closing = links[link], links[link].tags, links[link].closing
        arrived, score = score, score - graph.own_costs[unit]
        if not graph.flags[unit] & FILLER:
            chance, history = advance(word_model, history, graph.words[unit])
            score += word_weight * chance - graph.meeting_costs[closing, graph.openings[unit]]
            if score + slack > cutoff:
                chance, tags = advance(tag_model, tags, graph.tags[unit])
                score, closing = score + tag_weight * chance, graph.closings[unit]
        if score + slack <= cutoff or used == len(links):
            return history, 0, score
        made = links[used]
        made.before, made.unit, made.tags, made.closing = link, unit, tags, closing
        made.charged = before.charged + arrived - score
        made.history_hash = (
            (before.history_hash * 48271 + unit + 1) % 2147483647
            if graph.flags[unit] & SEMANTIC
            else before.history_hash
        )
        used += 1
        return history, used - 1, score

    for t in range(len(scores)):
        row, top = scores[t], _NOTHING
        for state in range(len(row)):
            fits[state] = row[state] - row[SILENCE]
            top = max(top, fits[state])
        fits[NOISE], filled, peak, cutoff = top - noise_penalty, 0, _NOTHING, _NOTHING
        for i in range(count if t else 0):  # staying put first, which sets the cutoff near where it will end
            token = tokens[i]
            score = token.score + fits[states[token.node]]
            if score - look_aheads[token.node] > cutoff:
                propose(token.node, token.history, token.link, score)
        for i in range(count):
            node, history, link, score = np.uint32(tokens[i].node), tokens[i].history, tokens[i].link, tokens[i].score
            if score + top - look_aheads[node] <= cutoff:
                continue
            descend(node, history, link, score)
            if t % _EXIT_EVERY:
                continue
            for way in range(first_exit[node], first_exit[node + np.uint32(1)]):
                root, unit = exit_roots[way], exit_units[way]
                onward, through, total = history, link, score
                if unit != NO_UNIT:
                    onward, through, total = recognise(unit, history, link, score, top)
                if (unit != NO_UNIT and not through) or total + top - look_aheads[root] <= cutoff:
                    continue
                descend(root, onward, through, total)
                for further in range(first_exit[root], first_exit[root + np.uint32(1)]):  # units of a phone or two
                    if exit_units[further] != NO_UNIT:
                        after, short, reached = recognise(exit_units[further], onward, through, total, top)
                        if short:
                            descend(exit_roots[further], after, short, reached)
        count = 0
        for i in range(filled):
            latest[bucket(proposed[i].node, proposed[i].history)] = -1
            if proposed[i].score - look_aheads[proposed[i].node] >= cutoff:
                tokens[count] = proposed[i]
                count += 1
        beam = min(widest, beam * np.float32(min(1.1, (max_tokens / max(count, 1)) ** _BEAM_PULL)))

    # A path may end in a pause or on its way into one. One that is cut off elsewhere pays a whole beam.
    best, last, acoustic = _NOTHING, 0, _NOTHING
    for i in range(count):
        token = tokens[i]
        ends = states[token.node] == SILENCE
        for way in range(first_exit[token.node], first_exit[token.node + 1]):
            ends |= exit_roots[way] == 0
        score = token.score - (0 if ends else widest + look_aheads[token.node])
        score += word_weight * advance(word_model, token.history, end)[0]
        score += tag_weight * advance(tag_model, links[token.link].tags, end)[0]
        winner, loser = (token.link, last) if score > best else (last, token.link)
        last = meet(winner, loser, abs(score - best)) if i else winner
        if score > best:
            best, acoustic = score, token.score + links[token.link].charged
    return last, float(best), float(acoustic)
