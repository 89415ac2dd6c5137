"""HTML templates and SVG plots.

Users' text goes only into the HTML, escaped. The browser draws all lettering, so matplotlib needs no Hangul font.
"""

import io
from pathlib import Path

import jinja2
import markupsafe
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically

COLOURS = ("#1f62b5", "#c8551b")


def check_page(path: Path) -> None:
    """Check a page's path before any slow work. Requiring .html keeps a typo from overwriting an input."""
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise StationVoiceError(f"{path} must end in .html, in a folder that exists")


def write_page(path: Path, template: str, **values: object) -> None:
    """Render one of this package's templates with `values`, and write it atomically."""
    loader = jinja2.PackageLoader("stationvoice_tools.reports", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_atomically(path, pages.get_template(template).render(values).encode(errors="replace"))


def new_axes(x: str, y: str) -> Axes:
    """A new plot in the reports' style, with the axis labels `x` and `y`."""
    axes = Figure((4.6, 3.5), layout="constrained").add_subplot(xlabel=x, ylabel=y)
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def svg(axes: Axes) -> markupsafe.Markup:
    """A plot as inline SVG, with the same bytes for the same data."""
    text, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": axes.get_xlabel() + axes.get_ylabel()}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return markupsafe.Markup(text.getvalue()[text.getvalue().index("<svg") :])
