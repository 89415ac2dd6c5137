"""How hot loops are compiled: for this core, without the GIL, and cached in the user's cache folder."""

import contextlib
import contextvars
import functools
import hashlib
import platform
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba.core import caching, codegen, event, registry
from numba.core.runtime import _nrt_python

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "compiling for this machine, once: seconds on a PC, a few minutes on a small board"

# Sums may be reordered so that they vectorise. Infinities keep their meaning: search relies on them.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_KERNEL_SOURCES = ("kernels", "features", "acoustic", "decoder", "confidence", "nlu")
_cache_filler = contextvars.ContextVar[Callable[[], object] | None]("cache_filler", default=None)


@functools.cache
def target() -> tuple[str, frozenset[str]]:
    """The core that kernels are compiled for, and its features, by LLVM's names."""
    is_arm = platform.machine() in ("aarch64", "arm64")
    if is_arm and numba.config.CPU_FEATURES is None:
        extensions = np.show_config("dicts")["SIMD Extensions"]
        if "ASIMDDP" in (*extensions.get("baseline", ()), *extensions.get("found", ())):  # LLVM does not look for it
            numba.config.CPU_FEATURES = f"{codegen.get_host_cpu_features()},+dotprod".lstrip(",")
    _, core, features = registry.cpu_target.target_context.codegen().magic_tuple()
    return core, frozenset([name[1:] for name in features.split(",") if name.startswith("+")] + ["neon"] * is_arm)


@functools.cache
def _sources_digest(own_folder: Path) -> bytes:
    runtime = (path for folder in _KERNEL_SOURCES for path in (Path(__file__).parents[1] / folder).glob("*.py"))
    paths = sorted({*runtime, *own_folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


@functools.cache
def _link_runtime() -> None:
    """All that cached code needs of numba. numba itself would start its whole compiler, at a cost of 35 MB."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Cache(caching.FunctionCache):
    """numba's, but quicker to load; and a damaged one, or a full or read-only disk, costs time only."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches a kernel's own file alone, and would miss an upgrade of a callee or a constant in another.
        self._cache_file._source_stamp = _sources_digest(Path(function.__code__.co_filename).parent)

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
        except Exception:  # a cut pickle can raise nearly anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*entry)


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first call. Kernels check no bounds, so whoever calls one has checked its indices."""
    target()  # before numba settles on one
    usual = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**usual | options)(function)
    chosen_by_user = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen_by_user or platformdirs.user_cache_dir("stationvoice")
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile at every start
        compiled._cache = _Cache(function)  # what `enable_caching` does, but for the class
    numba.config.CACHE_DIR = chosen_by_user
    return compiled


def exact_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """One whose floats are rounded just as they are written, and so alike on every core."""
    return kernel(function, fastmath=False)


def bare_kernel[Function: Callable[..., Any]](function: Function) -> Function:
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


@contextlib.contextmanager
def on_first_cache_miss(fill: Callable[[], object]) -> Iterator[None]:
    """Before this thread compiles anything, `fill` may have another process do it."""
    token = _cache_filler.set(fill)
    try:
        yield
    finally:
        _cache_filler.reset(token)
