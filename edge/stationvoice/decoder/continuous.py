"""Continuous recognition by Viterbi beam search with token passing, after Kwon, Hwang and Park:

    score = acoustic + z * trigram + z_pos * part-of-speech trigram - insertion - eojeol-rule penalty

A node holds one token for each history of the trigram. When two tokens recombine that differ in their semantic units,
the loser is kept in a lattice with its score deficit. The n-best are the paths whose deficits add up to least. Pruning
uses unigram LM look-ahead.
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

type Weight = Annotated[float, Meta(ge=0, le=1e3)]

_LOG_ZERO = np.float32(-np.inf)
_LINKS_PER_FRAME = 1500  # on average; once they are used up, the lattice keeps no more alternatives
_EXIT_EVERY = 2  # frames: leaving a tree is most of the work, and a frame late does no harm
_BEAM_GAIN = 0.1  # how quickly the beam adapts to the number of tokens
_HEADROOM = 4  # a frame may propose this many times `max_tokens`
_BUCKETS = 1 << 14  # in the hash table that finds a token by its node and history
_MAX_PATHS = 30  # backtraces for each n-best entry, since many paths have the same semantic units

# A link of the lattice is a unit and the link before it; or, with no unit, the recombination of a winner and a loser.
_LINK = np.dtype(
    [(name, np.int32) for name in ("before", "unit", "loser", "tags", "closing", "history_hash")]
    + [("deficit", np.float32), ("lm_cost", np.float32)]  # the path's total LM and rule costs
)
_TOKEN = np.dtype([("node", np.int32), ("history", np.int32), ("link", np.int32), ("score", np.float32)])


class SentenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The beam, LM weights and penalties, in units of log likelihood. The defaults suit the transformer."""

    beam: Annotated[float, Meta(ge=1, le=1e6)] = 130.0
    max_tokens: Annotated[int, Meta(ge=10, le=10**5)] = 1000  # the beam narrows while more are alive
    word_weight: Weight = 8.0  # z
    tag_weight: Weight = 1.5  # z_pos
    insertion_penalty: Penalty = 0.0
    rule_penalty: Penalty = 8.0
    state_penalty: Penalty = 0.0
    noise_penalty: Weight = 5.0  # for each frame
    temperature: Annotated[float, Meta(ge=0.01, le=1e3)] = 23.0  # of the softmax over the n-best
    doubtful_lead: Annotated[float, Meta(ge=1, le=1e6)] = 88.0  # the phone loop's lead, per second, that halves trust
    doubt_steepness: Annotated[float, Meta(ge=0, le=10)] = 1.7  # how steeply trust falls with that lead


class Sentence(NamedTuple):
    """One entry of the n-best list."""

    units: tuple[int, ...]
    score: float  # log likelihood, relative to silence throughout


class Sentences(NamedTuple):
    """The n-best list, best first."""

    best: list[Sentence]
    acoustic: float  # the best sentence's score without LM and rule costs


class _Tables(NamedTuple):
    """The decoding network, laid out for the kernel."""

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
    class_costs: np.ndarray
    meeting_costs: np.ndarray


class _Workspace(NamedTuple):
    """The buffers of one search."""

    tokens: np.ndarray
    proposed: np.ndarray  # for the next frame
    same_bucket: np.ndarray  # hash chains: for each proposed token, the previous one in its bucket
    latest: np.ndarray  # for each bucket, the head of its chain
    links: np.ndarray
    emissions: np.ndarray  # each state's score in this frame

    @classmethod
    def allocate(cls, room: int, frames: int) -> _Workspace:
        tokens, proposed = np.zeros((2, room), _TOKEN)
        links = np.empty(1 + room + _LINKS_PER_FRAME * frames, _LINK)
        emissions = np.zeros(NOISE + 1, np.float32)
        return cls(tokens, proposed, np.empty(room, np.int32), np.full(_BUCKETS, -1, np.int32), links, emissions)


class ContinuousDecoder:
    """Finds the best sentences in an utterance. It keeps no state between utterances, so threads may share one."""

    def __init__(self, network: DecodingNetwork, settings: SentenceSettings) -> None:
        graph, units, self._settings = network.graph, network.units, settings
        self.texts = units.texts.split("\n")
        self._flags = units.flags.tolist()
        self._highest_state = network.highest_state
        self._models = network.grammar.word_model.tables(), network.grammar.tag_model.tables()
        step = np.float32(settings.word_weight * LOOK_AHEAD_STEP)
        meetings = settings.insertion_penalty * (units.meetings & NO_INSERTION == 0)
        meetings += settings.rule_penalty * (units.meetings & AGAINST_RULES != 0)
        self._tables = _Tables(
            states=graph.states.astype(np.uint16, copy=False),
            first_child=offsets(graph.children, first=graph.roots).astype(np.uint32),
            look_aheads=step * graph.look_aheads.astype(np.float32),
            first_exit=offsets(graph.exits).astype(np.uint32),
            exit_roots=graph.exit_roots.astype(np.uint32),
            exit_units=graph.exit_units.astype(np.int32) - 1,
            words=units.words.astype(np.int32),
            tags=units.tags.astype(np.int32),
            flags=units.flags.astype(np.int32),
            openings=units.openings.astype(np.int32),
            closings=units.closings.astype(np.int32),
            class_costs=step * units.shares.astype(np.float32),
            meeting_costs=meetings.astype(np.float32),
        )

    def decode(self, scores: np.ndarray, count: int = 1) -> Sentences:
        """Return the best `count` sentences for scores [frames, states]. No two have the same semantic units."""
        require(scores.ndim == 2 and scores.shape[1] > self._highest_state, "the scores do not fit the units")
        s = self._settings
        weights = tuple(map(np.float32, (s.beam, s.word_weight, s.tag_weight, s.state_penalty, s.noise_penalty)))
        space = _Workspace.allocate(_HEADROOM * s.max_tokens + 1000, len(scores))
        last, score, acoustic = _search(scores, self._tables, *self._models, weights, s.max_tokens, count > 1, space)
        found: dict[tuple[int, ...], Sentence] = {}
        waiting: list[tuple[float, int, tuple[int, ...]]] = [(0.0, last, ())]
        for _ in range(_MAX_PATHS * count):
            if not waiting or len(found) == count:
                break
            deficit, link, later = heapq.heappop(waiting)
            units, losers, deficits, places = (part.tolist() for part in _backtrace(space.links, link))
            for loser, more, place in zip(losers, deficits, places, strict=True):
                if deficit + more < s.beam:
                    heapq.heappush(waiting, (deficit + more, loser, (*later, *units[:place])))
            said = (*later, *units)[::-1]
            found.setdefault(tuple(u for u in said if self._flags[u] & SEMANTIC), Sentence(said, score - deficit))
        return Sentences(list(found.values()), acoustic)

    def text(self, units: Iterable[int]) -> str:
        """Spell units out, joining each function word to its eojeol."""
        parts = (("" if self._flags[unit] & FUNCTION else " ", self.texts[unit]) for unit in units if self.texts[unit])
        return "".join(itertools.chain(*parts)).lstrip()


@kernel
def _backtrace(links: np.ndarray, link: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Follow the winning path back from a link.

    Returns its units, last first; and at each recombination on the way the losing link, its deficit, and the number of
    later units.
    """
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
    keep_lattice: bool,
    space: _Workspace,
) -> tuple[int, float, float]:
    """Run the beam search, and return the best path's last link, total score and acoustic score."""
    max_beam, word_weight, tag_weight, state_penalty, noise_penalty = weights
    states, first_child, look_aheads, first_exit, exit_roots, exit_units = graph[:6]
    tokens, proposed, same_bucket, latest, links, emissions = space
    room = len(proposed)
    first = links[0]
    first.before, first.unit, first.lm_cost, first.closing, first.history_hash = 0, NO_UNIT, 0, 0, 0
    empty, start, end = np.int32(0), np.int32(START), np.int32(END)  # or `advance` is compiled for each constant
    first.tags, tokens[0].history = advance(tag_model, empty, start)[1], advance(word_model, empty, start)[1]
    used, filled, count = 1, 0, 1  # links, proposed tokens, live tokens
    beam, peak, cutoff = max_beam, _LOG_ZERO, _LOG_ZERO
    squeeze = np.float32(2 / room)  # the beam narrows once the table is half full, so the best tokens always fit

    def bucket(node: int, history: int) -> np.uint64:
        return np.uint64((node + 40503 * history) & (_BUCKETS - 1))

    def recombine(winner: int, loser: int, deficit: float) -> int:
        nonlocal used
        if not keep_lattice or links[winner].history_hash == links[loser].history_hash or 2 * used > len(links):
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
            held.link = recombine(winner, loser, abs(score - held.score))
            held.score = max(score, held.score)
        elif filled < room:
            made = proposed[filled]
            made.node, made.history, made.link, made.score = node, history, link, score
            same_bucket[filled], latest[slot] = latest[slot], filled
            filled += 1
        peak = max(peak, score - look_aheads[node])
        cutoff = max(cutoff, peak - beam * min(np.float32(1), np.float32(room - filled) * squeeze))

    def descend(node: np.uint32, history: int, link: int, score: np.float32) -> None:
        for child in range(first_child[node], first_child[node + np.uint32(1)]):
            reached = score - state_penalty + emissions[states[child]]
            if reached - look_aheads[child] > cutoff:
                propose(child, history, link, reached)

    def end_unit(unit: int, history: np.int32, link: int, score: np.float32, slack: np.float32) -> tuple:
        """Apply the LM at a unit's end. Returns the new history, link and score; the link is 0 if it is pruned."""
        nonlocal used
        before, tags, closing = links[link], links[link].tags, links[link].closing
        arrived, score = score, score - graph.class_costs[unit]
        if not graph.flags[unit] & FILLER:
            log_p, history = advance(word_model, history, graph.words[unit])
            score += word_weight * log_p - graph.meeting_costs[closing, graph.openings[unit]]
            if score + slack > cutoff:
                log_p, tags = advance(tag_model, tags, graph.tags[unit])
                score, closing = score + tag_weight * log_p, graph.closings[unit]
        if score + slack <= cutoff or used == len(links):
            return history, 0, score
        made = links[used]
        made.before, made.unit, made.tags, made.closing = link, unit, tags, closing
        made.lm_cost = before.lm_cost + arrived - score
        made.history_hash = before.history_hash
        if graph.flags[unit] & SEMANTIC:
            made.history_hash = (before.history_hash * 48271 + unit + 1) % 2147483647
        used += 1
        return history, used - 1, score

    for t in range(len(scores)):
        row, top = scores[t], _LOG_ZERO
        for state in range(len(row)):
            emissions[state] = row[state] - row[SILENCE]
            top = max(top, emissions[state])
        emissions[NOISE], filled, peak, cutoff = top - noise_penalty, 0, _LOG_ZERO, _LOG_ZERO
        for i in range(count if t else 0):  # self-loops first, which brings the cutoff near its final value
            token = tokens[i]
            score = token.score + emissions[states[token.node]]
            if score - look_aheads[token.node] > cutoff:
                propose(token.node, token.history, token.link, score)
        for i in range(count):
            node, history, link, score = np.uint32(tokens[i].node), tokens[i].history, tokens[i].link, tokens[i].score
            if score + top - look_aheads[node] <= cutoff:
                continue
            descend(node, history, link, score)
            if t % _EXIT_EVERY:
                continue
            for arc in range(first_exit[node], first_exit[node + np.uint32(1)]):
                root, unit = exit_roots[arc], exit_units[arc]
                onward, through, total = history, link, score
                if unit != NO_UNIT:
                    onward, through, total = end_unit(unit, history, link, score, top)
                if (unit != NO_UNIT and not through) or total + top - look_aheads[root] <= cutoff:
                    continue
                descend(root, onward, through, total)
                for further in range(first_exit[root], first_exit[root + np.uint32(1)]):  # units of a phone or two
                    if exit_units[further] != NO_UNIT:
                        after, short, reached = end_unit(exit_units[further], onward, through, total, top)
                        if short:
                            descend(exit_roots[further], after, short, reached)
        count = 0
        for i in range(filled):
            latest[bucket(proposed[i].node, proposed[i].history)] = -1
            if proposed[i].score - look_aheads[proposed[i].node] >= cutoff:
                tokens[count] = proposed[i]
                count += 1
        beam = min(max_beam, beam * np.float32(min(1.1, (max_tokens / max(count, 1)) ** _BEAM_GAIN)))

    # A path may end in a pause or on its way into one. One that is cut off elsewhere pays a whole beam.
    best, last, acoustic = _LOG_ZERO, 0, _LOG_ZERO
    for i in range(count):
        token = tokens[i]
        ends = states[token.node] == SILENCE
        for arc in range(first_exit[token.node], first_exit[token.node + 1]):
            ends |= exit_roots[arc] == 0
        score = token.score - (0 if ends else max_beam + look_aheads[token.node])
        score += word_weight * advance(word_model, token.history, end)[0]
        score += tag_weight * advance(tag_model, links[token.link].tags, end)[0]
        winner, loser = (token.link, last) if score > best else (last, token.link)
        last = recombine(winner, loser, abs(score - best)) if i else winner
        if score > best:
            best, acoustic = score, token.score + links[token.link].lm_cost
    return last, float(best), float(acoustic)
