"""A model of three phones, small enough to search exhaustively."""

import numpy as np

from stationvoice.decoder.isolated import IsolatedWordDecoder, SearchSettings
from stationvoice.decoder.vocabulary import Entry
from stationvoice_tools.gmm import trees
from stationvoice_tools.gmm.trees import Split, Tree
from stationvoice_tools.graph.vocabulary import LexiconEntry, compile_vocabulary

PHONES = ("sil", "a", "b", "c")
SPLIT = Split(9, 0, 1, None, Split(9, 1, 2, None, None))  # asks about both neighbours
TYING = trees.tie(PHONES, np.eye(4, dtype=np.uint8), [Tree(SPLIT, 3)] * 9, [0] * 9)
TABLE = TYING.table()
FILLER, DETACHED, JOINED = ("c",), ("b",), ("b", "a")
SETTINGS = SearchSettings(beam=1e6, state_penalty=0.25, filler_penalty=1, ending_penalty=0.5)


def decoder(names, settings=SETTINGS):
    lexicon_entries = {
        Entry("station", str(i), "x"): [LexiconEntry(name), LexiconEntry(name, (JOINED,))]
        for i, name in enumerate(names)
    }
    return IsolatedWordDecoder(compile_vocabulary(TYING, lexicon_entries, [FILLER], [DETACHED]), settings)


def states(phones):
    numbers = [0, *map(PHONES.index, phones), 0]
    return [int(state) for i in range(len(phones)) for state in TABLE[tuple(numbers[i : i + 3])]]


def best_path(scores, chain):
    """Through every state of `chain`, with any amount of silence on either side."""
    reached = np.array([0.0] + [-np.inf] * (len(chain) + 1))
    for row in scores - scores[:, :1]:
        reached = np.maximum(reached, np.append(-np.inf, reached[:-1])) + row[[0, *chain, 0]]
    return reached[-2:].max() - SETTINGS.state_penalty * len(chain)
