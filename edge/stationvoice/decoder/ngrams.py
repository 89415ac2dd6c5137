"""A back-off n-gram model as a trie: the root, the unigrams in order, then each n-gram's continuations together."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stationvoice.kernels.arrays import check_integers, offsets, require
from stationvoice.kernels.jit import bare_kernel

MAX_WORDS = 65_000
MAX_NGRAMS = 5_000_000
START, END = 0, 1  # the words that open and close a sentence
STEP = 0.001  # nats: int16 then holds log probabilities down to -32


class NgramTables(NamedTuple):
    """`Ngrams` laid out for kernels, with int32 indices and float32 natural logs."""

    words: np.ndarray
    first_child: np.ndarray
    shorter: np.ndarray
    log_probabilities: np.ndarray
    back_offs: np.ndarray


class Ngrams(Struct, frozen=True, forbid_unknown_fields=True):
    """A stored n-gram model. Each array has one row for each n-gram, and a row also serves as a history."""

    words: np.ndarray  # its last word; ascending among the continuations of one history
    children: np.ndarray  # how many continuations it has
    shorter: np.ndarray  # the row that it backs off to: its longest stored suffix
    log_probabilities: np.ndarray  # in units of STEP
    back_offs: np.ndarray  # log back-off weights, in units of STEP

    def __post_init__(self) -> None:
        check_integers("children", self.children, range(MAX_WORDS + 1), None)
        rows = len(self.children)
        require(2 < rows <= MAX_NGRAMS and self.size > END, f"a language model has 2 to {MAX_NGRAMS} n-grams")
        require(self.children.sum() == rows - 1, "the continuations do not add up to the n-grams")
        check_integers("words", self.words, range(self.size), rows)
        check_integers("shorter", self.shorter, range(rows), rows)
        require((self.shorter[1:] < np.arange(1, rows)).all(), "an n-gram backs off to a longer one")
        for name in ("log_probabilities", "back_offs"):
            check_integers(name, getattr(self, name), range(-(2**15), 2**15), rows)

    @property
    def size(self) -> int:
        """The number of words in the vocabulary."""
        return int(self.children[0])

    def tables(self) -> NgramTables:
        """Lay the model out for `advance`."""
        indices = (part.astype(np.int32) for part in (self.words, offsets(self.children, first=1), self.shorter))
        return NgramTables(*indices, *((STEP * w).astype(np.float32) for w in (self.log_probabilities, self.back_offs)))


@bare_kernel
def advance(model: NgramTables, history: np.int32, word: np.int32) -> tuple[np.float32, np.int32]:
    """Return log P(word | history), and the next history, shortened as far as its predictions stay the same."""
    total, found = np.float32(0), 1 + word
    while history:
        low, high = model.first_child[history], model.first_child[history + 1]
        end = high
        while low < high:
            middle = (low + high) // 2
            if model.words[middle] < word:
                low = middle + 1
            else:
                high = middle
        if low < end and model.words[low] == word:
            found = low
            break
        total += model.back_offs[history]
        history = model.shorter[history]
    total += model.log_probabilities[found]
    while found and model.first_child[found] == model.first_child[found + 1]:
        total += model.back_offs[found]
        found = model.shorter[found]
    return total, np.int32(found)
