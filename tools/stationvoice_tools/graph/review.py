"""Notes for the operator on a new vocabulary: which names sound alike, and what has changed."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE
from stationvoice.bundle.format import Model
from stationvoice.decoder.isolated import IsolatedWordDecoder
from stationvoice.decoder.vocabulary import Entry, Vocabulary
from stationvoice_tools.graph.vocabulary import BARE
from stationvoice_tools.stations.station_list import Note

_NEAR = 4.0  # summed cosine distance of states. Beyond it, hardly any tuning word was confused with its neighbour
_MAX_NEIGHBOURS = 50


def changes(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[Note]:
    """Notes on the entries that were added, removed, renamed or given another code."""
    kept = set(old) & set(new)
    removed, added = ([entry for entry in entries if entry not in kept] for entries in (old, new))
    by_code, by_name = {entry.code: entry for entry in removed}, {entry.name: entry for entry in removed}
    for entry in added:
        if entry.code in by_code:
            yield Note("codes that now mean another name", f"{entry.code}: {by_code[entry.code].name} -> {entry.name}")
        if entry.name in by_name:
            yield Note("names with a new code", f"{entry.name}: {by_name[entry.name].code} -> {entry.code}")
        elif entry.code not in by_code:
            yield Note("added", _label(entry))
    codes, names = {entry.code for entry in added}, {entry.name for entry in added}
    yield from (Note("removed", _label(e)) for e in removed if e.code not in codes and e.name not in names)


def sound_alikes(vocabulary: Vocabulary, model: Model, state_vectors: np.ndarray) -> Iterator[Note]:
    """Notes on homophones, then on names one phone apart whose states the model hardly tells apart.

    `state_vectors` is [states, dimensions], with similar vectors for states that score alike.
    """
    owners, states_of = _pronunciations(vocabulary, model)
    same = sorted({tuple(sorted(entries)) for entries in owners.values() if len(entries) > 1})
    for group in same:
        names = ", ".join(_label(vocabulary.entries[entry]) for entry in group[:_MAX_NEIGHBOURS])
        yield Note("homophones, which passengers will be asked to choose between", names)

    rivals = [(one, other) for one, other in _a_phone_apart(owners) if not owners[one] & owners[other]]
    distances = warped_distances(
        _normalised(state_vectors), [(states_of[one], states_of[other]) for one, other in rivals]
    )
    nearest: dict[tuple[int, ...], float] = {}
    for (one, other), distance in zip(rivals, distances.tolist(), strict=True):
        if distance < _NEAR:
            pair = tuple(sorted((min(owners[one]), min(owners[other]))))
            nearest[pair] = min(distance, nearest.get(pair, distance))
    for pair in sorted(nearest.keys() - set(same), key=lambda pair: (nearest[pair], pair)):
        names = " and ".join(vocabulary.entries[entry].name for entry in pair)
        yield Note("pairs that are easily confused, the closest first", names)


def _pronunciations(vocabulary: Vocabulary, model: Model) -> tuple[dict[bytes, set[int]], dict[bytes, np.ndarray]]:
    """For the phone string of each bare name: the entries that are pronounced so, and its tied states."""
    tree = vocabulary.names
    decoder = IsolatedWordDecoder(vocabulary, model.search)
    sizes = model.tying.leaves.sum(axis=1)
    phone_of = np.arange(1 + len(sizes), dtype=np.uint8).repeat([1, *sizes])
    bare = tree.exit_joints == BARE
    owners, states_of = collections.defaultdict(set), {}
    for node, entry in zip(tree.exit_nodes[bare].tolist(), tree.exit_labels[bare].tolist(), strict=True):
        states = decoder.states(node)
        phones = phone_of[states[::STATES_PER_PHONE]].tobytes()
        owners[phones].add(entry)
        states_of[phones] = states
    return owners, states_of


def _a_phone_apart(pronunciations: Iterable[bytes]) -> set[tuple[bytes, bytes]]:
    """The pairs that become equal when at most one phone is deleted from each."""
    groups = collections.defaultdict(list)
    for phones in sorted(pronunciations):
        for key in {phones, *(phones[:at] + phones[at + 1 :] for at in range(len(phones)))}:
            groups[key].append(phones)
    return {pair for near in groups.values() for pair in itertools.combinations(near[:_MAX_NEIGHBOURS], 2)}


def _label(entry: Entry) -> str:
    return f"{entry.name} [{entry.code}]"


def _normalised(vectors: np.ndarray) -> np.ndarray:
    """Centre the vectors, and scale each to unit length."""
    vectors = vectors - vectors.mean(axis=0)
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


def warped_distances(vectors: np.ndarray, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The dynamic time warping (DTW) distance between the two state sequences of each pair.

    `vectors` is [states, dimensions], of unit length, and the local cost is their cosine distance. Pairs with the
    same lengths are computed as one batch.
    """
    used = np.unique(np.concatenate([[SILENCE], *itertools.chain(*pairs)]))
    vectors = vectors[used]
    costs = vectors @ vectors.T
    np.subtract(1, costs, out=costs)
    np.fill_diagonal(costs, 0)
    by_lengths = collections.defaultdict(list)
    for number, (one, other) in enumerate(pairs):
        by_lengths[len(one), len(other)].append(number)
    distances = np.empty(len(pairs))
    for numbers in by_lengths.values():
        ones, others = (np.array([pairs[number][side] for number in numbers]).T for side in (0, 1))
        distances[numbers] = _warped(costs, used.searchsorted(ones), used.searchsorted(others))
    return distances


def _warped(costs: np.ndarray, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """DTW of a batch of [length, pairs] sequences. It uses numpy, since starting numba would take longer than this."""
    row = np.full((1 + len(others), ones.shape[1]), np.inf)
    row[0] = 0
    for states in ones:
        steps = costs[states, others]
        entered = steps + np.minimum(row[:-1], row[1:])
        # A path enters this row at some column, and then runs along it.
        along = np.cumsum(steps, axis=0, dtype=np.float64)
        row[0], row[1:] = np.inf, along + np.minimum.accumulate(entered - along)
    return row[-1]
