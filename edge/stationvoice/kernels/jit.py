"""How hot loops are compiled: for this core, without the GIL, and cached in the user's cache folder."""

import contextlib
import contextvars
import functools
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba.core import caching, codegen, event, registry
from numba.core.runtime import _nrt_python

from stationvoice.kernels import sources

COMPILING = "compiling for this machine, once: seconds on a PC, a few minutes on a small board"

# Sums may be reordered so that they vectorise. Infinities keep their meaning: search relies on them.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_cache_filler = contextvars.ContextVar[Callable[[], object] | None]("cache_filler", default=None)


@functools.cache
def target() -> tuple[str, frozenset[str]]:
    """Return LLVM's names for the CPU that kernels are compiled for, and for its features."""
    is_arm = platform.machine() in ("aarch64", "arm64")
    if is_arm and numba.config.CPU_FEATURES is None:
        extensions = np.show_config("dicts")["SIMD Extensions"]
        if "ASIMDDP" in (*extensions.get("baseline", ()), *extensions.get("found", ())):  # LLVM does not look for it
            numba.config.CPU_FEATURES = f"{codegen.get_host_cpu_features()},+dotprod".lstrip(",")
    _, core, features = registry.cpu_target.target_context.codegen().magic_tuple()
    return core, frozenset([name[1:] for name in features.split(",") if name.startswith("+")] + ["neon"] * is_arm)


@functools.cache
def _link_runtime() -> None:
    """Register the symbols that cached code needs. numba would start its whole compiler for that, which costs 35 MB."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Cache(caching.FunctionCache):
    """numba's cache, but quicker to load. A damaged entry, or a full or read-only disk, only causes a recompile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = sources.stamp(Path(function.__code__.co_filename))

    def load_overload(self, *key: Any) -> Any:
        _link_runtime()
        if (found := self._stored(*key)) is None and (fill := _cache_filler.get()):
            _cache_filler.set(None)
            fill()
            found = self._stored(*key)
        return found

    def _stored(self, *key: Any) -> Any:
        try:
            return self._load_overload(*key)
        except Exception:  # a truncated pickle can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*entry)


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a function on its first call, and cache it. Kernels check no bounds: callers must check indices."""
    target()  # must run before numba fixes its CPU features
    defaults = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**defaults | options)(function)
    chosen_by_user = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen_by_user or platformdirs.user_cache_dir("stationvoice")
    with contextlib.suppress(RuntimeError, OSError):  # no cache folder, or no source: compile at every start
        compiled._cache = _Cache(function)  # as `enable_caching` does, with this class
    numba.config.CACHE_DIR = chosen_by_user
    return compiled


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel without fast math, so that its floats are rounded alike on every CPU."""
    return kernel(function, fastmath=False)


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that allocates no arrays, without numba's atomic reference counting."""
    return kernel(function, _nrt=False)


@contextlib.contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if anything is compiled in this context, so that the user knows why it is slow."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _event: object) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _event: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextlib.contextmanager
def on_first_cache_miss(fill: Callable[[], object]) -> Iterator[None]:
    """Call `fill` at this thread's first cache miss, so that another process can do the compiling."""
    token = _cache_filler.set(fill)
    try:
        yield
    finally:
        _cache_filler.reset(token)
