"""Compiling units and their pronunciations into the graph that `stationvoice.search.units` describes."""

import collections
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from stationvoice.acoustic.tying import SILENCE, SILENCE_NAME, Tying
from stationvoice.arrays import compact
from stationvoice.errors import StationVoiceError
from stationvoice.search.units import NO_UNIT, NOISE, UnitGraph
from stationvoice.search.vocabulary import MAX_NODES
from stationvoice_tools.language.joins import Pronunciation
from stationvoice_tools.packing.graph import Triphones

_FAR = 255  # the outlook of a node that leads nowhere


class _Node:
    __slots__ = ("children", "exits", "number", "outlook")

    def __init__(self) -> None:
        self.children: dict[int, _Node] = {}
        self.exits: dict[tuple[_Node, int], None] = {}  # root and unit
        self.outlook, self.number = _FAR, 0

    def extended(self, states: Sequence[int], outlook: int) -> "_Node":
        node = self
        node.outlook = min(node.outlook, outlook)
        for state in states:
            if (child := node.children.get(state)) is None:
                child = node.children[state] = _Node()
            node = child
            node.outlook = min(node.outlook, outlook)
        return node


class GraphBuilder:
    def __init__(self, tying: Tying, may_follow: Callable[[str, str], bool]) -> None:
        self._triphones, self._phones, self._may_follow = Triphones(tying), tying.phones, may_follow
        self._roots: dict[Hashable, _Node] = {"pause": _Node()}
        self._unfilled: collections.deque[tuple[str, str, frozenset[str] | None]] = collections.deque()
        self._branches: dict[str, dict[tuple[str, frozenset[str] | None, bool], _Node]] = collections.defaultdict(dict)
        self._single_phones: dict[str, list[tuple[Pronunciation, int, int]]] = collections.defaultdict(list)

    def add(self, unit: int, pronunciation: Pronunciation, is_function: bool, outlook: int) -> None:
        phones, before, after = pronunciation
        if len(phones) == 1:
            self._single_phones[phones[0]].append((pronunciation, unit, outlook))
            return
        branches, key = self._branches[phones[0]], (phones[1], before, is_function)
        if key not in branches:
            branches[key] = self._roots[phones[0], key] = _Node()
        inner = self._triphones.states(phones[1:-1], left=phones[0], right=phones[-1])
        branches[key].extended(inner, outlook).exits[self._leaving(phones[-2], phones[-1], after), unit] = None

    def build(self, noise_unit: int) -> UnitGraph:
        starts = [root for phone in self._phones if (root := self._entering(SILENCE_NAME, phone))]
        outlook = min((root.outlook for root in starts), default=0)
        pause, noise = self._roots["pause"], self._roots.setdefault("noise", _Node())
        pause.extended([SILENCE], outlook).exits = dict.fromkeys(
            [*((root, NO_UNIT) for root in starts), (noise, noise_unit)]
        )
        noise.extended([NOISE], outlook).exits[pause, NO_UNIT] = None
        while self._unfilled:
            left, phone, after = key = self._unfilled.popleft()
            for right in self._phones:
                if (after is None or right in after) and self._may_follow(phone, right):
                    target = pause if right == SILENCE_NAME else self._entering(phone, right)
                    if target:
                        last = self._roots[key].extended(self._triphones[left, phone, right], target.outlook)
                        last.exits[target, NO_UNIT] = None
        return self._laid_out()

    def _leaving(self, left: str, phone: str, after: frozenset[str] | None) -> _Node:
        """The tree of a unit's last phone, with a path for each phone that may follow."""
        key = left, phone, after
        if key not in self._roots:
            self._roots[key] = _Node()
            self._unfilled.append(key)
        return self._roots[key]

    def _entering(self, left: str, phone: str) -> _Node | None:
        """The tree of a unit's first phone, with a path for each second phone."""
        key = "entering", left, phone, None
        if key not in self._roots:
            root = _Node()
            for (second, before, _), branch in self._branches[phone].items():
                if before is None or left in before:
                    root.extended(self._triphones[left, phone, second], branch.outlook).exits[branch, NO_UNIT] = None
            for (_, before, after), unit, outlook in self._single_phones[phone]:
                if before is None or left in before:
                    root.extended((), outlook).exits[self._leaving(left, phone, after), unit] = None
            if not (root.children or root.exits):
                return None
            self._roots[key] = root
        return self._roots[key]

    def _laid_out(self) -> UnitGraph:
        nodes, states = list(self._roots.values()), [SILENCE] * len(self._roots)
        for number, node in enumerate(nodes):  # grows as it goes
            node.number = number
            nodes += node.children.values()
            states += node.children
        if len(nodes) > MAX_NODES:
            raise StationVoiceError(f"the units need more than {MAX_NODES:,} search nodes: use fewer, or --no-domain")
        counts = (
            [len(node.children) for node in nodes],
            [node.outlook for node in nodes],
            [len(n.exits) for n in nodes],
        )
        exits = np.array([(root.number, unit + 1) for node in nodes for root, unit in node.exits]).T
        return UnitGraph(len(self._roots), *map(compact, (states, *counts, *exits)))
