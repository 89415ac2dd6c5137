"""Compiling units and their pronunciations into the graph that `stationvoice.decoder.network` describes."""

import collections
from collections.abc import Callable, Sequence

import numpy as np

from stationvoice.acoustic.tying import SILENCE, SILENCE_NAME, Tying
from stationvoice.decoder.network import NO_UNIT, NOISE, UnitGraph
from stationvoice.decoder.vocabulary import MAX_NODES
from stationvoice.kernels.arrays import compact
from stationvoice_tools.graph.prefix_trees import Forest
from stationvoice_tools.graph.sandhi import Neighbours, Pronunciation
from stationvoice_tools.graph.vocabulary import Triphones

_FAR = 255  # the look-ahead cost of a node that leads nowhere


class GraphBuilder:
    """Builds the search graph, with cross-word triphones and unigram LM look-ahead.

    `add` puts a unit's inner phones into a prefix tree, called a branch. `build` joins the branches through shared
    trees of the units' first and last phones.
    """

    def __init__(self, tying: Tying, may_follow: Callable[[str, str], bool]) -> None:
        self._triphones, self._phones, self._may_follow = Triphones(tying), tying.phones, may_follow
        self._forest = Forest(f"the units need more than {MAX_NODES:,} search nodes: use fewer, or --no-domain")
        self._pause = self._forest.new_root()
        self._exits: dict[tuple[int, int, int], None] = {}  # from a node, to a root, with a unit
        self._look_aheads: dict[int, int] = {}  # of roots and of the ends of paths; other nodes get theirs at the end
        # By first phone; then by second phone, the phones that may come before, and whether of function words.
        self._branches: dict[str, dict[tuple[str, Neighbours, bool], int]] = collections.defaultdict(dict)
        self._entering_roots: dict[tuple[str, str], int | None] = {}
        self._leaving_roots: dict[tuple[str, str, Neighbours], int] = {}
        self._unfilled: collections.deque[tuple[str, str, Neighbours]] = collections.deque()
        self._single_phones: dict[str, list[tuple[Pronunciation, int, int]]] = collections.defaultdict(list)

    def add(self, unit: int, pronunciation: Pronunciation, is_function: bool, look_ahead: int) -> None:
        """Add one pronunciation of `unit`. `look_ahead` is its unigram cost, in `LOOK_AHEAD_STEP`."""
        phones, before, after = pronunciation
        if len(phones) == 1:
            self._single_phones[phones[0]].append((pronunciation, unit, look_ahead))
            return
        branches, key = self._branches[phones[0]], (phones[1], before, is_function)
        if key not in branches:
            branches[key] = self._forest.new_root()
        inner = self._triphones.states(phones[1:-1], left=phones[0], right=phones[-1])
        self._link(branches[key], inner, self._leaving(phones[-2], phones[-1], after), look_ahead, unit)

    def build(self, noise_unit: int) -> UnitGraph:
        """Add the pause, the noise loop and the joins between units, and flatten the graph."""
        starts = [root for phone in self._phones if (root := self._entering(SILENCE_NAME, phone)) is not None]
        look_ahead = min((self._look_aheads[root] for root in starts), default=0)
        pause, noise = self._pause, self._forest.new_root()
        for root in starts:
            self._link(pause, [SILENCE], root, look_ahead)
        self._link(pause, [SILENCE], noise, look_ahead, noise_unit)
        self._link(noise, [NOISE], pause, look_ahead)
        while self._unfilled:
            left, phone, after = key = self._unfilled.popleft()
            for right in self._phones:
                if (after is None or right in after) and self._may_follow(phone, right):
                    target = pause if right == SILENCE_NAME else self._entering(phone, right)
                    if target is not None:
                        states = self._triphones[left, phone, right]
                        self._link(self._leaving_roots[key], states, target, self._look_aheads[target])
        return self._laid_out()

    def _link(self, root: int, states: Sequence[int], target: int, look_ahead: int, unit: int = NO_UNIT) -> None:
        """Add a path of `states` from `root`, with an exit to the root `target` that emits `unit`."""
        end = self._forest.extend(root, states)
        self._exits[end, target, unit] = None
        for node in (root, end):
            self._look_aheads[node] = min(look_ahead, self._look_aheads.get(node, _FAR))

    def _leaving(self, left: str, phone: str, after: Neighbours) -> int:
        """The tree of a unit's last phone. `build` gives it a path for each phone that may follow."""
        key = left, phone, after
        if key not in self._leaving_roots:
            self._leaving_roots[key] = self._forest.new_root()
            self._unfilled.append(key)
        return self._leaving_roots[key]

    def _entering(self, left: str, phone: str) -> int | None:
        """The tree of a unit's first phone, with a path for each second phone. None if no unit starts so."""
        if (left, phone) not in self._entering_roots:
            links = [
                (self._triphones[left, phone, second], branch, self._look_aheads[branch], NO_UNIT)
                for (second, before, _), branch in self._branches[phone].items()
                if before is None or left in before
            ]
            links += [
                ((), self._leaving(left, phone, after), look_ahead, unit)
                for (_, before, after), unit, look_ahead in self._single_phones[phone]
                if before is None or left in before
            ]
            self._entering_roots[left, phone] = None
            if links:
                root = self._entering_roots[left, phone] = self._forest.new_root()
                for link in links:
                    self._link(root, *link)
        return self._entering_roots[left, phone]

    def _laid_out(self) -> UnitGraph:
        states, children, positions = self._forest.layout()
        look_aheads = np.full(len(states), _FAR)
        look_aheads[positions[list(self._look_aheads)]] = list(self._look_aheads.values())
        sources, targets, units = np.array(list(self._exits)).T
        order = np.argsort(positions[sources], kind="stable")
        exits = np.bincount(positions[sources], minlength=len(states))
        look_aheads = _subtree_minima(look_aheads, children)
        columns = states, children, look_aheads, exits, positions[targets[order]], units[order] + 1
        return UnitGraph(len(self._forest.roots), *map(compact, columns))


def _subtree_minima(look_aheads: np.ndarray, children: np.ndarray) -> np.ndarray:
    """For each node of a `Layout`, the minimum look-ahead cost of the node and its descendants."""
    least, parents = look_aheads.tolist(), np.arange(len(children)).repeat(children).tolist()
    for child, parent in zip(reversed(range(len(least))), reversed(parents), strict=False):  # roots have no parent
        least[parent] = min(least[parent], least[child])
    return np.array(least)
