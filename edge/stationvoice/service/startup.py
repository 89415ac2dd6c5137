"""Loading a recogniser in a process whose resident memory must stay small."""

import contextlib
import ctypes
import functools
import subprocess
import sys
from collections.abc import Callable

from stationvoice.bundle.format import BUNDLE, Bundle
from stationvoice.endpoint.warm_up import warm_up_listening
from stationvoice.kernels.jit import COMPILING, on_first_cache_miss, on_first_compile
from stationvoice.recognizer import Recognizer


def prepare_recognizer(bundle: Bundle, notify: Callable[[str], None]) -> Recognizer:
    """Return a recogniser that has passed its self-test, with every kernel loaded.

    Kernels that the cache lacks are compiled by a child process, since the compiler never gives its memory back. In
    that case `notify` is called once, with a notice for the user.
    """
    announce = functools.cache(lambda: notify(COMPILING))

    def compile_in_child() -> None:
        announce()
        command = [sys.executable, "-P", "-m", __name__]
        with contextlib.suppress(OSError):  # whatever it leaves undone is compiled here
            subprocess.run(command, input=BUNDLE.encode(bundle), capture_output=True, check=False)

    with on_first_cache_miss(compile_in_child), on_first_compile(announce):
        return _load_kernels(bundle)


def _load_kernels(bundle: Bundle) -> Recognizer:
    warm_up_listening()
    return Recognizer(bundle).warmed_up()


def return_freed_memory() -> None:
    """Give freed heap memory back to the system. glibc would keep what loading or replacing a bundle has freed."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


if __name__ == "__main__":  # the child process of `prepare_recognizer`
    _load_kernels(BUNDLE.decode(sys.stdin.buffer.read()))
