"""Loading a recogniser for a command, with a notice if kernels must be compiled."""

import contextlib
import sys

from stationvoice.kernels.jit import COMPILING, on_first_compile
from stationvoice.recognizer import Recognizer


def load_recognizer(bundle: str | None, sentences: bool = False) -> Recognizer:
    """Load a bundle, and if `sentences` all that whole requests need."""
    with announcing_compiles():
        recognizer = Recognizer.load(bundle)
        return recognizer.warmed_up() if sentences else recognizer


def announcing_compiles() -> contextlib.AbstractContextManager[None]:
    """Within this, the user is told when a kernel must be compiled."""
    return on_first_compile(lambda: tell(COMPILING))


def tell(message: str) -> None:
    """Print a notice that is no part of the output."""
    print(message, file=sys.stderr)
