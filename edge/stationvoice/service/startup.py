"""Getting a recogniser wholly ready, in a process that must stay small."""

import contextlib
import ctypes
import functools
import subprocess
import sys
from collections.abc import Callable

from stationvoice.bundle.format import BUNDLE, Bundle
from stationvoice.kernels.jit import COMPILING, on_first_cache_miss, on_first_compile
from stationvoice.recognizer import Recognizer


def ready(bundle: Bundle, tell: Callable[[str], None]) -> Recognizer:
    """Kernels that the cache lacks are compiled by a child process, since a compiler never gives its memory back."""
    announce = functools.cache(lambda: tell(COMPILING))

    def compile_elsewhere() -> None:
        announce()
        command = [sys.executable, "-P", "-m", "stationvoice", "inspect", "/dev/stdin"]
        with contextlib.suppress(OSError):  # whatever it leaves undone is compiled here
            subprocess.run(command, input=BUNDLE.encode(bundle), capture_output=True, check=False)

    with on_first_cache_miss(compile_elsewhere), on_first_compile(announce):
        return Recognizer(bundle).warmed_up()


def return_freed_memory() -> None:
    """glibc would keep what loading a bundle needed, and what the bundle before it held."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
