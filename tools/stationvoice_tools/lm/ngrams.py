"""Back-off trigrams: estimating them, reading and writing ARPA, and packing them for the kiosk."""

import collections
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from stationvoice.decoder.ngrams import MAX_NGRAMS, MAX_WORDS, STEP, Ngrams
from stationvoice.errors import StationVoiceError
from stationvoice.kernels.arrays import compact, offsets
from stationvoice_tools.io.tables import read_text

type Gram = tuple[str, ...]
type Table = dict[Gram, tuple[float, float]]  # natural log probability and back-off weight

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
_ORDER = 3
_DISCOUNT = 0.85
_NEVER = -32.0  # the floor of log probabilities


def estimate(sentences: Iterable[Sequence[str]], min_trigrams: int = 1) -> Table:
    """Interpolated Kneser-Ney, in back-off form. Trigrams seen fewer than `min_trigrams` times are left out."""
    counts: list[collections.Counter[Gram]] = [collections.Counter() for _ in range(_ORDER + 1)]
    for sentence in sentences:
        words = (START, *sentence, END)
        counts[2][words[:2]] += 1
        counts[3].update(zip(words, words[1:], words[2:], strict=False))
    for order in (2, 1):  # continuation counts: a lower-order n-gram counts once for each word that precedes it
        counts[order].update(gram[1:] for gram in counts[order + 1])
    total = counts[1].total()
    probabilities = {gram: count / total for gram, count in counts[1].items()}
    weights: dict[Gram, float] = {}
    for order in (2, 3):
        totals, spent = collections.Counter[Gram](), collections.defaultdict[Gram, float](float)
        kept = {gram: count for gram, count in counts[order].items() if order < 3 or count >= min_trigrams}
        for gram, count in counts[order].items():
            totals[gram[:-1]] += count
        for gram, count in kept.items():
            spent[gram[:-1]] += count - _DISCOUNT
        weights |= {history: 1 - own / totals[history] for history, own in spent.items()}
        for gram, count in kept.items():
            probabilities[gram] = (count - _DISCOUNT) / totals[gram[:-1]] + weights[gram[:-1]] * probabilities[gram[1:]]
    table = {gram: (math.log(p), math.log(weights.get(gram, 1))) for gram, p in probabilities.items()}
    return {(START,): (_NEVER, math.log(weights[START,])), **table}


def pack(table: Table) -> tuple[list[str], Ngrams]:
    """Quantise a table into the runtime's trie. Returns the words, in the order of their ids, and the model."""
    words = [START, END, *sorted({gram[0] for gram in table if len(gram) == 1} - {START, END})]
    if len(words) > MAX_WORDS or len(table) >= MAX_NGRAMS:
        raise StationVoiceError(f"a language model may have {MAX_WORDS:,} words and {MAX_NGRAMS:,} n-grams at most")
    number = {word: i for i, word in enumerate(words)}
    grams = [(), *sorted(table, key=lambda gram: (len(gram), [number[word] for word in gram]))]
    rows = {gram: row for row, gram in enumerate(grams)}
    back_off_rows = [next((rows[g[i:]] for i in range(1, len(g)) if g[i:] in rows), 0) for g in grams]
    children = np.bincount([rows[gram[:-1]] for gram in grams[1:]], minlength=len(grams))
    weights = np.round(np.clip([(0, 0), *map(table.get, grams[1:])], _NEVER, -_NEVER) / STEP).astype(np.int16).T
    last_words = [0, *(number[gram[-1]] for gram in grams[1:])]
    return words, Ngrams(compact(last_words), compact(children), compact(back_off_rows), *weights.copy())


def unpack(words: Sequence[str], model: Ngrams) -> Table:
    """The inverse of `pack`, up to quantisation."""
    grams: list[Gram] = [()]
    first_child = offsets(model.children, first=1).tolist()
    for row, (first, end) in enumerate(itertools.pairwise(first_child)):
        grams += [(*grams[row], words[word]) for word in model.words[first:end].tolist()]
    weights = zip((STEP * model.log_probabilities).tolist(), (STEP * model.back_offs).tolist(), strict=True)
    return dict(itertools.islice(zip(grams, weights, strict=True), 1, None))


def arpa(table: Table) -> str:
    """Format a table as an ARPA file, whose logarithms are base 10."""
    by_order = {order: list(grams) for order, grams in itertools.groupby(sorted(table, key=len), len)}
    lines = ["\\data\\", *(f"ngram {order}={len(grams)}" for order, grams in by_order.items())]
    for order, grams in by_order.items():
        lines += ["", f"\\{order}-grams:"]
        for gram in grams:
            log_prob, weight = (f"{value / math.log(10):.5f}" for value in table[gram])
            lines.append("\t".join([log_prob, " ".join(gram), weight][: 3 if order < len(by_order) else 2]))
    return "\n".join([*lines, "", "\\end\\", ""])


def read_arpa(path: Path) -> Table:
    """Read an ARPA file of any order, converting to natural logarithms."""
    table: Table = {}
    order = None
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), start=1):
        if line == "\\end\\" and order:
            if missing := [word for word in (START, END) if (word,) not in table]:
                raise StationVoiceError(f"{path} has no unigram {missing[0]}")
            return table
        if line == "\\data\\":
            order = 0
        elif order is not None and (heading := re.fullmatch(r"\\(\d\d?)-grams:", line)):
            order = int(heading[1])
        elif order and line:
            fields = line.split()
            gram = tuple(fields[1 : order + 1])
            try:
                log_prob, weight = (math.log(10) * float(x) for x in [fields[0], *(fields[order + 1 :] or ["0"])])
            except ValueError:
                log_prob = weight = math.nan
            if len(gram) < order or math.isnan(log_prob + weight):
                raise StationVoiceError(f"{path}, line {number}: expected a log probability and {order} words")
            if order > 1 and not (gram[:-1] in table and gram[-1:] in table):
                raise StationVoiceError(f"{path}, line {number}: its history or its last word is not listed before it")
            table[gram] = log_prob, weight
    raise StationVoiceError(f"{path} is not a whole ARPA file, from \\data\\ to \\end\\")
