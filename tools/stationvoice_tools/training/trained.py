"""What `train` leaves for `pack`: the model in floating point, and its lexicon if it has one."""

from pathlib import Path

from msgspec import Struct

from stationvoice.bundle.container import Format
from stationvoice.bundle.format import Model
from stationvoice.errors import FormatError

FILE_NAME = "model.svm"


class Trained(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of model.svm."""

    model: Model
    lexicon: str | None  # the text of the file


TRAINED = Format("trained model", version=2, content=Trained, max_bytes=1 << 29)


def read_trained(folder: Path) -> Trained:
    """Read the model from the folder that `train` wrote. Raises `FormatError`."""
    if folder.is_file():
        raise FormatError(f"{folder} is a file: give the folder that `stationvoice train` wrote")
    if not (folder / FILE_NAME).exists():
        raise FormatError(f"{folder} has no {FILE_NAME}: run `stationvoice train` to its end first")
    return TRAINED.read(folder / FILE_NAME)
