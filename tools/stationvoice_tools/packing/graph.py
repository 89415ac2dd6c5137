"""Compiling pronunciations into the prefix trees that the decoder searches."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stationvoice.acoustic.tying import SILENCE, SILENCE_NAME, Tying
from stationvoice.arrays import compact
from stationvoice.errors import StationVoiceError
from stationvoice.search.vocabulary import MAX_NODES, Entry, PrefixTree, Vocabulary
from stationvoice_tools.korean.phones import Phones

States = tuple[int, ...]
Joint = tuple[str, tuple[Phones, ...]]  # a name's last phone, and the endings that may follow it, which all begin alike
_BARE = 0  # the joint of a name that silence follows


class Saying(NamedTuple):
    """One way to say a name, with the endings that may follow it without a pause. An empty one stands for silence."""

    phones: Phones
    endings: tuple[Phones, ...] = ((),)


def compile_vocabulary(
    tying: Tying,
    sayings: dict[Entry, list[Saying]],
    fillers: Sequence[Phones] = (),
    detached_endings: Sequence[Phones] = (),
) -> Vocabulary:
    """Every phone must be one of `tying.phones`."""
    triphones = Triphones(tying)
    openings, names, endings = _TreeBuilder(), _TreeBuilder(), _TreeBuilder()
    openings.add((), 0, 0)
    for filler in fillers:
        openings.add(triphones.states(filler), 0, 0)
        openings.add((*triphones.states(filler), SILENCE), 0, 0)
    endings.add((), 0, _BARE)
    for ending in detached_endings:
        endings.add((SILENCE, *triphones.states(ending))[::-1], 0, _BARE)

    joints: dict[Joint, int] = {}
    for number, ways in enumerate(sayings.values()):
        for phones, followers in ways:
            right = followers[0][0] if followers[0] else SILENCE_NAME
            joint = joints.setdefault((phones[-1], followers), len(joints) + 1) if followers[0] else _BARE
            names.add(triphones.states(phones, right=right), joint, number)
    for (left, followers), joint in joints.items():
        for ending in followers:
            endings.add(triphones.states(ending, left=left)[::-1], 0, joint)
    return Vocabulary(tuple(sayings), len(joints) + 1, openings.build(), names.build(), endings.build())


class Triphones(dict[tuple[str, str, str], States]):
    def __init__(self, tying: Tying) -> None:
        self._table, self._numbers = tying.table(), {phone: i for i, phone in enumerate(tying.phones)}

    def __missing__(self, triphone: tuple[str, str, str]) -> States:
        self[triphone] = tuple(self._table[tuple(self._numbers[phone] for phone in triphone)].tolist())
        return self[triphone]

    def states(self, phones: Phones, left: str = SILENCE_NAME, right: str = SILENCE_NAME) -> States:
        triphones = zip((left, *phones), phones, (*phones[1:], right), strict=False)
        return tuple(state for triphone in triphones for state in self[triphone])


class _TreeBuilder:
    def __init__(self) -> None:
        self._children: list[dict[int, int]] = [{}]
        self._exits: set[tuple[int, int, int]] = set()

    def add(self, states: Iterable[int], joint: int, label: int) -> None:
        node = 0
        for state in states:
            children = self._children[node]
            if state not in children:
                children[state] = len(self._children)
                self._children.append({})
            node = children[state]
        self._exits.add((node, joint, label))
        if len(self._children) > MAX_NODES:
            raise StationVoiceError(f"the names need more than {MAX_NODES:,} search nodes: use fewer or shorter ones")

    def build(self) -> PrefixTree:
        places = [0] * len(self._children)
        states: list[int] = []
        counts = []
        waiting = collections.deque([(SILENCE, 0)])
        while waiting:
            state, node = waiting.popleft()
            places[node] = len(states)
            states.append(state)
            counts.append(len(self._children[node]))
            waiting.extend(self._children[node].items())
        exits = sorted((places[node], joint, label) for node, joint, label in self._exits)
        columns = (states, counts, *zip(*exits, strict=True))
        return PrefixTree(*map(compact, columns))
