"""The decoding network for continuous speech: its units, their n-gram models, and their graph of tied states.

The graph is a forest of prefix trees. A root emits nothing, and an exit leads to a root. A unit is known one phone
before its end. That phone, and the first of the next unit, lie in small trees that all units share, which gives
phones their cross-word context:

    ... g  a  | unit 가방 |  (a) nx (+e) | (nx) e (+s) |  s  v ...
    content tree             leaving        entering      function tree
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.tying import MAX_STATES
from stationvoice.decoder.ngrams import MAX_WORDS, Ngrams
from stationvoice.decoder.vocabulary import MAX_NODES
from stationvoice.kernels.arrays import check_integers, offsets, require

MAX_UNITS = 250_000
NO_UNIT = -1
NOISE = MAX_STATES  # the state of the noise model, which scores as the frame's best state less a penalty
LOOK_AHEAD_STEP = 0.125  # nats

# Flags of a unit.
FUNCTION = 1  # a function word, written joined to the unit before
SEMANTIC = 2  # it can change the slots, so n-best entries must differ in such units
FILLER = 4  # a filler or noise, which the n-grams skip

# Flags of two adjacent units.
NO_INSERTION = 1  # the insertion penalty is waived
AGAINST_RULES = 2  # the pair breaks the rules of how an eojeol is formed


class Units(Struct, frozen=True, forbid_unknown_fields=True):
    """The lexicon of pseudomorphemes, a row for each. Members of a class, such as the stations, share one LM word."""

    texts: Annotated[str, Meta(max_length=50 * MAX_UNITS)]  # one on each line
    words: np.ndarray  # its word in the language model
    tags: np.ndarray  # its part of speech, as a word of the tag model
    shares: np.ndarray  # minus its log probability within its class, in LOOK_AHEAD_STEP
    flags: np.ndarray
    openings: np.ndarray  # its start's class in the eojeol rules: a column of `meetings`
    closings: np.ndarray  # its end's class: a row. Row 0 is the start of a sentence
    meetings: np.ndarray  # [closings, openings] NO_INSERTION and AGAINST_RULES

    def __post_init__(self) -> None:
        count = self.texts.count("\n") + 1
        require(count <= MAX_UNITS, f"there are more than {MAX_UNITS} units")
        check_integers("meetings", self.meetings, range(4), None, None)
        rows, columns = self.meetings.shape
        limits = {"words": MAX_WORDS, "tags": MAX_WORDS, "shares": 256, "flags": 8}
        for name, limit in {**limits, "openings": columns, "closings": rows}.items():
            check_integers(name, getattr(self, name), range(limit), count)


class UnitGraph(Struct, frozen=True, forbid_unknown_fields=True, rename={"look_aheads": "outlooks"}):
    """The forest of prefix trees: roots first, then all other nodes breadth first. Node 0 is the root of a pause."""

    roots: Annotated[int, Meta(ge=1, le=MAX_NODES)]
    states: np.ndarray
    children: np.ndarray  # the number of each node's children
    look_aheads: np.ndarray  # LM look-ahead: minus the best unigram log probability ahead, in LOOK_AHEAD_STEP
    exits: np.ndarray  # the number of each node's exits
    exit_roots: np.ndarray  # [exits] the root that each leads to
    exit_units: np.ndarray  # one more than the unit that is recognised on the way, or 0

    def __post_init__(self) -> None:
        check_integers("states", self.states, range(NOISE + 1), None)
        nodes = len(self.states)
        require(self.roots < nodes <= MAX_NODES, f"the graph must have 2 to {MAX_NODES} nodes")
        for name, limit in (("children", nodes), ("look_aheads", 256), ("exits", MAX_UNITS)):
            check_integers(name, getattr(self, name), range(limit), nodes)
        require(self.children.sum() == nodes - self.roots, "the children do not add up to the nodes")
        check_integers("exit_roots", self.exit_roots, range(self.roots), int(self.exits.sum()))
        check_integers("exit_units", self.exit_units, range(MAX_UNITS + 1), len(self.exit_roots))
        of_roots = self.exit_roots[: offsets(self.exits)[self.roots]]
        require(not self.exits[of_roots].any(), "a path crosses more than two roots in one frame")


class Grammar(Struct, frozen=True, forbid_unknown_fields=True):
    """Trigrams of units and of their parts of speech. A word is `text/TAG`, or `<class>`."""

    words: Annotated[str, Meta(max_length=50 * MAX_WORDS)]  # one on each line
    word_model: Ngrams
    tags: Annotated[str, Meta(max_length=50 * MAX_WORDS)]
    tag_model: Ngrams

    def __post_init__(self) -> None:
        for names, model in ((self.words, self.word_model), (self.tags, self.tag_model)):
            require(names.count("\n") + 1 == model.size, "a language model does not fit its words")


class DecodingNetwork(Struct, frozen=True, forbid_unknown_fields=True):
    """All that the continuous decoder searches."""

    grammar: Grammar
    units: Units
    graph: UnitGraph

    def __post_init__(self) -> None:
        units = self.units
        check_integers("words", units.words, range(self.grammar.word_model.size), None)
        check_integers("tags", units.tags, range(self.grammar.tag_model.size), None)
        check_integers("exit_units", self.graph.exit_units, range(len(units.words) + 1), None)

    @property
    def highest_state(self) -> int:
        """The largest tied state in the graph, apart from the noise model's."""
        return int(self.graph.states[self.graph.states != NOISE].max(initial=0))
