"""Aligning two sequences by edit distance."""

from collections.abc import Hashable, Sequence

import numpy as np

from stationvoice.kernels.jit import kernel

GAP = -1


def edit_distance(said: Sequence[Hashable], heard: Sequence[Hashable]) -> int:
    """The Levenshtein distance between two sequences."""
    return sum(one != other for one, other in aligned(said, heard))


def aligned(said: Sequence[Hashable], heard: Sequence[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """The (said, heard) pairs of a Levenshtein alignment, with None opposite a deleted or inserted item."""
    numbers = {item: number for number, item in enumerate({*said, *heard}, start=1)}
    first, second = (np.array([numbers[item] for item in items], np.int32) for items in (said, heard))
    path = edit_path(first, second, 1 - np.eye(len(numbers) + 1, dtype=np.float32))
    return [(None if i == GAP else said[i], None if j == GAP else heard[j]) for i, j in path.tolist()]


@kernel
def edit_path(said: np.ndarray, heard: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The cheapest alignment of two int32 sequences, as [steps, 2] indices into each, or `GAP`.

    `costs[said, heard]` is float32. Its row 0 holds the insertion costs, and its column 0 the deletion costs.
    """
    table = np.zeros((len(said) + 1, len(heard) + 1))
    moves = np.zeros(table.shape, np.uint8)  # 1 is a deletion, 2 an insertion, and 3 a match or substitution
    for i in range(len(said) + 1):
        for j in range(0 if i else 1, len(heard) + 1):
            table[i, j] = np.inf
            for move in (3, 1, 2):
                down, across = move & 1, move >> 1
                if down <= i and across <= j:
                    cost = (
                        table[i - down, j - across] + costs[said[i - 1] if down else 0, heard[j - 1] if across else 0]
                    )
                    if cost < table[i, j]:
                        table[i, j], moves[i, j] = cost, move
    path, i, j = np.empty((len(said) + len(heard), 2), np.int32), len(said), len(heard)
    first = len(path)
    while i or j:
        down, across, first = moves[i, j] & 1, moves[i, j] >> 1, first - 1
        i, j = i - down, j - across
        path[first, 0], path[first, 1] = i if down else GAP, j if across else GAP
    return path[first:]
