"""What an operator should know of a new vocabulary: which names sound alike, and what has changed."""

import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from stationvoice.acoustic.network import NeuralScorer
from stationvoice.acoustic.tying import STATES_PER_PHONE
from stationvoice.arrays import offsets
from stationvoice.bundle import Model
from stationvoice.jit import kernel
from stationvoice.search.decoder import Decoder
from stationvoice.search.vocabulary import Entry, Vocabulary
from stationvoice_tools.hmm.gaussians import state_means
from stationvoice_tools.packing.quantise import float_layer
from stationvoice_tools.packing.stations import Note

_NEAR = 4.0  # in cosine distances of states, summed. Beyond it, hardly any tuning word was taken for its neighbour
_MAX_NEIGHBOURS = 50


def changes(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[Note]:
    kept = set(old) & set(new)
    gone, come = ([entry for entry in entries if entry not in kept] for entries in (old, new))
    by_code, by_name = {entry.code: entry for entry in gone}, {entry.name: entry for entry in gone}
    for entry in come:
        if entry.code in by_code:
            yield Note("codes that now mean another name", f"{entry.code}: {by_code[entry.code].name} -> {entry.name}")
        if entry.name in by_name:
            yield Note("names with a new code", f"{entry.name}: {by_name[entry.name].code} -> {entry.code}")
        elif entry.code not in by_code:
            yield Note("added", _shown(entry))
    codes, names = {entry.code for entry in come}, {entry.name for entry in come}
    yield from (Note("removed", _shown(e)) for e in gone if e.code not in codes and e.name not in names)


def sound_alikes(vocabulary: Vocabulary, model: Model) -> Iterator[Note]:
    """Names that are said the same; then those a phone apart whose states the model hardly tells apart."""
    tree, decoder, sizes = vocabulary.names, Decoder(vocabulary, model.search), model.tying.leaves.sum(axis=1)
    phone_of = np.arange(1 + len(sizes), dtype=np.uint8).repeat([1, *sizes])
    bare = tree.exit_joints == 0
    owners: dict[bytes, set[int]] = collections.defaultdict(set)
    states_of = {}
    for node, entry in zip(tree.exit_nodes[bare].tolist(), tree.exit_labels[bare].tolist(), strict=True):
        states = decoder.states(node)
        phones = phone_of[states[::STATES_PER_PHONE]].tobytes()
        owners[phones].add(entry)
        states_of[phones] = states
    same = sorted({tuple(sorted(entries)) for entries in owners.values() if len(entries) > 1})
    for group in same:
        names = ", ".join(_shown(vocabulary.entries[entry]) for entry in group[:_MAX_NEIGHBOURS])
        yield Note("homophones, which passengers will be asked to choose between", names)

    neighbours: dict[bytes, set[bytes]] = collections.defaultdict(set)
    for phones in owners:
        for key in (phones, *(phones[:at] + phones[at + 1 :] for at in range(len(phones)))):
            neighbours[key].add(phones)
    vectors, nearest = _state_vectors(model), dict[tuple[int, ...], float]()
    for one, other in {
        p for near in neighbours.values() for p in itertools.combinations(sorted(near)[:_MAX_NEIGHBOURS], 2)
    }:
        if not owners[one] & owners[other] and (distance := _warped(vectors, states_of[one], states_of[other])) < _NEAR:
            pair = tuple(sorted((min(owners[one]), min(owners[other]))))
            nearest[pair] = min(distance, nearest.get(pair, distance))
    for pair in sorted(nearest.keys() - set(same), key=lambda pair: (nearest[pair], pair)):
        yield Note(
            "pairs that are easily confused, the closest first", " and ".join(vocabulary.entries[e].name for e in pair)
        )


def _shown(entry: Entry) -> str:
    return f"{entry.name} [{entry.code}]"


def _state_vectors(model: Model) -> np.ndarray:
    """Unit vectors that are near where two states score alike."""
    scorer = model.scorer
    if isinstance(scorer, NeuralScorer):
        vectors = float_layer(scorer.head)[0]
    elif scorer.codebooks:  # the states of a tree share their Gaussians
        sizes = scorer.codebooks.sizes
        vectors = np.add.reduceat(state_means(scorer.mixtures), offsets(sizes)[:-1]) / sizes[:, None]
        vectors = vectors.repeat(scorer.codebooks.users, axis=0)
    else:
        vectors = state_means(scorer.mixtures)
    vectors = vectors - vectors.mean(axis=0)
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)).astype(np.float32)


@kernel
def _warped(vectors: np.ndarray, one: np.ndarray, other: np.ndarray) -> float:
    """The distance between two strings of states, by dynamic time warping."""
    row = np.full(len(other) + 1, np.inf)
    row[0] = 0
    for state in one:
        diagonal, row[0] = row[0], np.inf
        for j in range(len(other)):
            likeness = np.float32(0)
            for d in range(vectors.shape[1] * (state != other[j])):
                likeness += vectors[state, d] * vectors[other[j], d]
            diagonal, row[j + 1] = row[j + 1], (state != other[j]) * (1 - likeness) + min(diagonal, row[j], row[j + 1])
    return float(row[-1])
