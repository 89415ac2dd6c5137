"""A transcript as a graph of triphone states: every pronunciation of each word, with pauses allowed between.

A *context* is one state of one triphone, numbered by its place in `Tying.table()`: [left, phone, right, position].
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE, STATES_PER_PHONE
from stationvoice.decoder.viterbi import StateGraph
from stationvoice.kernels.arrays import offsets

PAUSE = -1  # in place of a word's number

type Words = Sequence[Sequence[Sequence[int]]]  # word, variant, phone


def context_shape(phones: int) -> tuple[int, int, int, int]:
    """The shape by which contexts are numbered, for `np.ravel_multi_index` and `np.unravel_index`."""
    return phones, phones, phones, STATES_PER_PHONE


class TranscriptGraph(NamedTuple):
    """The HMM of one transcript, for forced alignment."""

    graph: StateGraph  # with contexts in place of tied states, so that it serves any trees
    units: np.ndarray  # [nodes] which occurrence of a phone each belongs to
    words: np.ndarray  # [nodes] the word's number, or PAUSE


def transcript_graph(words: Words, phones: int) -> TranscriptGraph:
    """Expand words into cross-word triphones. `phones` is the size of the phone set."""
    unit_phones, unit_words, before, last_units = _phone_lattice(words)
    after: list[list[int]] = [[] for _ in unit_phones]
    for unit, sources in enumerate(before):
        for source in sources:
            after[source].append(unit)

    def neighbours(unit: int, others: list[int]) -> list[int]:
        return [SILENCE] if unit_phones[unit] == SILENCE else sorted({unit_phones[other] for other in others})

    # A unit gets one copy for each pair of neighbours, and each copy is a chain of states.
    triphones: list[tuple[int, int, int]] = []
    owners: list[int] = []
    sources_of_nodes: list[list[int]] = []
    copies: list[list[int]] = []
    for unit, phone in enumerate(unit_phones):
        copies.append([])
        for left in neighbours(unit, before[unit]):
            entering = [
                (copy + 1) * STATES_PER_PHONE - 1
                for source in before[unit]
                if phone == SILENCE or unit_phones[source] == left
                for copy in copies[source]
                if unit_phones[source] == SILENCE or triphones[copy][2] == phone
            ]
            for right in neighbours(unit, after[unit]):
                first = len(triphones) * STATES_PER_PHONE
                sources_of_nodes += [entering, *([first + i] for i in range(STATES_PER_PHONE - 1))]
                copies[unit].append(len(triphones))
                triphones.append((left, phone, right))
                owners.append(unit)

    openers = [unit for unit, sources in enumerate(before) if not sources or 0 in sources]
    initial = [c * STATES_PER_PHONE for unit in openers for c in copies[unit] if triphones[c][0] == SILENCE]
    final = [(c + 1) * STATES_PER_PHONE - 1 for unit in last_units for c in copies[unit] if triphones[c][2] == SILENCE]
    first_contexts = np.ravel_multi_index((*np.array(triphones).T, 0), context_shape(phones))
    contexts = (first_contexts[:, None] + np.arange(STATES_PER_PHONE)).ravel()
    arcs = offsets(np.array([len(s) for s in sources_of_nodes])), [node for s in sources_of_nodes for node in s]
    graph = StateGraph(*(np.array(part, np.int32) for part in (contexts, *arcs, initial, final)))
    units = np.repeat(np.array(owners, np.int32), STATES_PER_PHONE)
    return TranscriptGraph(graph, units, np.array(unit_words, np.int32)[units])


def _phone_lattice(words: Words) -> tuple[list[int], list[int], list[list[int]], list[int]]:
    """Each unit's phone, word and predecessors, and the units that may end the utterance. Unit 0 is silence."""
    phones, numbers, ends = [SILENCE], [PAUSE], [0]
    before: list[list[int]] = [[]]

    def add(phone: int, word: int, sources: list[int]) -> list[int]:
        phones.append(phone)
        numbers.append(word)
        before.append(sources)
        return [len(phones) - 1]

    for number, variants in enumerate(words):
        word_ends = []
        for variant in variants:
            sources = ends
            for phone in variant:
                sources = add(phone, number, sources)
            word_ends += sources
        ends = word_ends + add(SILENCE, PAUSE, word_ends)
    return phones, numbers, before, ends


def even_contexts(words: Words, speech: np.ndarray, phones: int) -> np.ndarray:
    """The flat start: share the frames marked as `speech` evenly among the states of the first pronunciation."""
    sequence = np.array([phone for variants in words for phone in variants[0]])
    states = np.arange(speech.sum()) * len(sequence) * STATES_PER_PHONE // speech.sum()
    unit, position = np.divmod(states, STATES_PER_PHONE)
    contexts = np.zeros(len(speech), np.int32)
    contexts[speech] = np.ravel_multi_index((SILENCE, sequence[unit], SILENCE, position), context_shape(phones))
    return contexts
