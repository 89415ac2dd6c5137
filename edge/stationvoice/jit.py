"""How hot loops are compiled: without the GIL, and cached in the user's cache folder."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. Infinities keep their meaning: search relies on them.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


class _ForgivingCache(caching.FunctionCache):
    """A damaged cache, or a full or read-only disk, costs time only."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # a cut pickle can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*entry)


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call. Kernels check no bounds, so whoever calls one has checked its indices."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", **options)(function)
    chosen_by_user = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen_by_user or platformdirs.user_cache_dir("stationvoice")
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile at every start
        compiled._cache = _ForgivingCache(function)  # what `enable_caching` does, but for the class
    numba.config.CACHE_DIR = chosen_by_user
    return compiled


def bare_kernel(function: Function) -> Function:
    """One that makes no arrays, and so is spared numba's counting of references: an atomic operation at each use."""
    return kernel(function, _nrt=False)


@contextlib.contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Compiling takes seconds where the cache takes none, so whoever waits should be told."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _event: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _event: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
