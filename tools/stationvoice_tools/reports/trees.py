"""The page of `inspect --draw`: phonetic decision trees, and the plots behind their splitting thresholds."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import LEFT, Tying
from stationvoice.bundle.format import Model
from stationvoice.errors import StationVoiceError
from stationvoice_tools.g2p.phones import CLASSES, letters_of
from stationvoice_tools.gmm.thresholds import PAPER_MODELS, regress
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.reports.page import COLOURS, new_axes, svg, write_page

_COLUMNS = ("pcount", "scount", "crate", "threshold")
_MAX_DEPTH = 60


class _Node(NamedTuple):
    text: str
    yes: _Node | None = None
    no: _Node | None = None


def write_trees(page: Path, model: Model, phone: str | None, thresholds: Path | None) -> None:
    """Draw the state-tying trees of `phone`, or of every phone, and plot a training run's `thresholds` table."""
    tying, korean = model.tying, model.provenance.language == "korean"
    labels = [f"{name} ({letters_of(name)})" if korean and letters_of(name) else name for name in tying.phones]
    wanted = [
        i
        for i, name in enumerate(tying.phones)
        if i and (phone in (None, name) or (korean and phone in letters_of(name).split()))
    ]
    if not wanted:
        raise StationVoiceError(f"there is no phone '{phone}'. There are {', '.join(labels[1:])}")
    trees = {labels[i]: [_node(tying, link, korean) for link in tying.roots[i - 1].tolist()] for i in wanted}
    plots = list(_plots(thresholds)) if thresholds else []
    write_page(page, "trees.html", title=f"Decision trees of {model.provenance.name}", trees=trees, plots=plots)


def _node(tying: Tying, link: int, korean: bool, depth: int = 0) -> _Node:
    """The subtree at `link`, with each question named by its phonetic class where it is one."""
    if link < 0 or depth > _MAX_DEPTH:
        return _Node(f"state {-link}" if link < 0 else "…")
    side, question, *answers = tying.splits[link].tolist()
    members = {name for name, yes in zip(tying.phones, tying.questions[question], strict=True) if yes}
    classes = [
        name for name, phones in CLASSES.items() if korean and set(phones.split()) & set(tying.phones) == members
    ]
    asked = classes[0] if classes and len(members) > 1 else " or ".join(sorted(members))
    return _Node(
        f"{'before' if side == LEFT else 'after'} it: {asked}?", *(_node(tying, a, korean, depth + 1) for a in answers)
    )


def _plots(path: Path) -> Iterator[tuple[str, str]]:
    """Each plot of a training run's thresholds.tsv, as SVG and a caption."""
    rows = read_table(path, dict.fromkeys(_COLUMNS, ()), _COLUMNS)
    try:
        p_counts, s_counts, rates, thresholds = np.array([[float(row.cells[c]) for c in _COLUMNS] for row in rows]).T
    except ValueError as error:
        raise StationVoiceError(f"{path}: {error}") from None
    for name, fitted in regress(p_counts, s_counts, rates).items():
        x, y = fitted.points(p_counts, s_counts, rates)
        axes = new_axes(
            "P_Count" if fitted.on_p_count else "S_Count",
            "log10 clustering rate" if fitted.logarithmic else "Clustering rate, %",
        )
        axes.scatter(x, y, 10, COLOURS[0], alpha=0.6)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        for line, style in ((fitted.line, "-"), (PAPER_MODELS[name].line, ":")):
            axes.plot(np.sort(x), line.at(np.sort(x)), style, color=COLOURS[1])
        yield svg(axes), f"Model {name[-1]}: R² = {fitted.line.correlation**2:.3f}"
    axes = new_axes("Clustering rate, %", "Threshold")
    axes.scatter(rates, thresholds, 10, COLOURS[0], alpha=0.6)
    yield svg(axes), "The threshold that each tree got"
