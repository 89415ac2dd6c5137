"""The `--draw` option of `inspect`."""

from pathlib import Path

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.errors import StationVoiceError
from stationvoice_tools.reports.page import check_page
from stationvoice_tools.reports.trees import write_trees
from stationvoice_tools.training.trained import read_trained


def draw(bundle: str | None, page: Path | None = None, phone: str | None = None, **_others: bool) -> None:
    """Draw a bundle's decision trees. Given a training run's folder as `bundle`, also plot their thresholds."""
    if page is None:
        raise StationVoiceError("--phone needs --draw")
    check_page(page)
    source = locate(bundle)
    if source.is_dir():
        write_trees(page, read_trained(source).model, phone, source / "thresholds.tsv")
        print(f"wrote {page}")
    else:
        write_trees(page, BUNDLE.read(source).model, phone, None)
        print(f"wrote {page}; for the threshold plots, give the folder of a training run")
