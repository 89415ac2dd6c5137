"""Growing phonetic decision trees, and cutting them back to a threshold.

A node splits on the question with the largest gain L(yes) + L(no) - L(all), under single Gaussians. That choice does
not depend on the threshold, so each tree is grown once and every threshold is a cut through it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.cluster.hierarchy

from stationvoice.acoustic.tying import LEFT, RIGHT, SILENCE, STATES_PER_PHONE, Tying
from stationvoice_tools.align.transcript_graph import context_shape
from stationvoice_tools.gmm.contexts import ContextStatistics
from stationvoice_tools.gmm.gaussians import mean_and_variance, variance_floor


class Split(NamedTuple):
    """An inner node: a question about the left or right phone, and its gain in log likelihood."""

    gain: float
    side: int
    question: int
    yes: Split | None  # None is a leaf
    no: Split | None


class Tree(NamedTuple):
    """The fully grown tree of one state of one phone."""

    root: Split | None
    triphones: int  # distinct ones seen

    def leaves(self, threshold: float) -> int:
        """How many leaves it has when cut at `threshold`."""

        def count(node: Split | None) -> int:
            return 1 if node is None or node.gain <= threshold else count(node.yes) + count(node.no)

        return count(self.root)


def class_questions(phones: Sequence[str], classes: Mapping[str, str]) -> np.ndarray:
    """[questions, phones]: one for each phonetic class, and one for each phone."""
    return _with_single_phones([np.isin(phones, members.split()) for members in classes.values()], len(phones))


def clustered_questions(statistics: ContextStatistics, phones: int) -> np.ndarray:
    """[questions, phones] for a language with no given classes, by agglomerative clustering of the phones' means."""
    _, phone, _, position = np.unravel_index(statistics.contexts, context_shape(phones))
    pooled = np.zeros((phones, STATES_PER_PHONE, statistics.moments.shape[1]))
    np.add.at(pooled, (phone, position), statistics.moments)
    spread = np.sqrt(mean_and_variance(statistics.moments.sum(axis=0))[1])
    questions = []
    for means in (mean_and_variance(pooled)[0] / spread).transpose(1, 0, 2):
        clusters = list(np.eye(phones, dtype=bool))
        for first, second, _, _ in scipy.cluster.hierarchy.linkage(means, "ward"):
            clusters.append(clusters[int(first)] | clusters[int(second)])
        questions += clusters
    return _with_single_phones(questions, phones)


def _with_single_phones(questions: list[np.ndarray], phones: int) -> np.ndarray:
    # Broad questions come first, so that they win ties: they serve unseen triphones better.
    distinct = np.unique(np.vstack([*questions, np.eye(phones, dtype=bool)]), axis=0)
    return distinct[np.argsort(-distinct.sum(axis=1), kind="stable")].astype(np.uint8)


def grow_trees(statistics: ContextStatistics, questions: np.ndarray, min_gain: float, min_frames: float) -> list[Tree]:
    """Grow one tree for each state of each phone but silence (Young, Odell and Woodland, 1994)."""
    phones = questions.shape[1]
    left, phone, right, position = np.unravel_index(statistics.contexts, context_shape(phones))
    floor = variance_floor(statistics.moments.sum(axis=0))

    def likelihood(rows: np.ndarray) -> np.ndarray:
        """The log likelihood under one Gaussian, less the terms that cancel in a gain."""
        return -0.5 * rows[..., 0] * np.log(np.maximum(mean_and_variance(rows)[1], floor)).sum(axis=-1)

    def grow(answers: np.ndarray, rows: np.ndarray) -> Split | None:
        total = rows.sum(axis=0)
        yes = answers @ rows
        gains = np.round(likelihood(yes) + likelihood(total - yes) - likelihood(total), 6)
        gains[np.minimum(yes[:, 0], total[0] - yes[:, 0]) < min_frames] = -np.inf
        best = int(gains.argmax())
        if gains[best] <= min_gain:
            return None
        side, question = divmod(best, len(questions))
        halves = (grow(answers[:, half], rows[half]) for half in (answers[best] == 1, answers[best] == 0))
        return Split(float(gains[best]), (LEFT, RIGHT)[side], question, *halves)

    trees = []
    for own_phone, own_position in np.ndindex(phones, STATES_PER_PHONE):
        if own_phone != SILENCE:
            own = (phone == own_phone) & (position == own_position)
            answers = np.vstack([questions[:, left[own]], questions[:, right[own]]]).astype(np.float64)
            trees.append(Tree(grow(answers, statistics.moments[own]), int(own.sum())))
    return trees


def tie(phones: Sequence[str], questions: np.ndarray, trees: Sequence[Tree], thresholds: Sequence[float]) -> Tying:
    """Keep each tree's splits whose gain exceeds its threshold, and number the leaves."""
    splits: list[tuple[int, ...]] = []
    states = 1

    def link(node: Split | None, threshold: float) -> int:
        nonlocal states
        if node is None or node.gain <= threshold:
            states += 1
            return 1 - states
        row = len(splits)
        splits.append(())
        splits[row] = (node.side, node.question, link(node.yes, threshold), link(node.no, threshold))
        return row

    cuts = list(zip(trees, thresholds, strict=True))
    roots = np.array([link(tree.root, threshold) for tree, threshold in cuts], np.int16)
    leaves = np.array([tree.leaves(threshold) for tree, threshold in cuts], np.int16)
    shape = -1, STATES_PER_PHONE
    table = np.array(splits, np.int16).reshape(-1, 4)
    return Tying(tuple(phones), questions, roots.reshape(shape), table, leaves.reshape(shape))


def monophones(phones: Sequence[str]) -> Tying:
    """The tying that ignores context: one state for each position of each phone."""
    trees = [Tree(None, 1)] * ((len(phones) - 1) * STATES_PER_PHONE)
    return tie(phones, np.zeros((0, len(phones)), np.uint8), trees, [0.0] * len(trees))
