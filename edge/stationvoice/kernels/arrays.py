"""Validation and layout of stored arrays. Kernels trust their indices, so every array is checked on loading."""

import numpy as np
from numpy.typing import ArrayLike

MAX_MAGNITUDE = 1e6  # far above any trained value, and low enough that sums of squares stay finite in float32


def require(condition: object, complaint: str) -> None:
    """Raise `ValueError(complaint)` unless the condition holds."""
    if not condition:
        raise ValueError(complaint)


def check_shape(name: str, array: np.ndarray, *shape: int | None) -> None:
    """Require an array to have `shape`, in which `None` stands for any length."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    require(fits, f"{name} has shape {array.shape}, expected {shape}")


def check_floats(name: str, array: np.ndarray, *shape: int | None) -> None:
    """Require floats of the given shape, none of them NaN or beyond `MAX_MAGNITUDE`."""
    check_shape(name, array, *shape)
    require(array.dtype.kind == "f", f"{name} must hold floats")
    require((np.abs(array.astype(np.float32)) <= MAX_MAGNITUDE).all(), f"{name} holds a value that is out of range")


def check_integers(name: str, array: np.ndarray, allowed: range, *shape: int | None) -> None:
    """Require integers of the given shape, all within `allowed`."""
    check_shape(name, array, *shape)
    require(array.dtype.kind in "iu", f"{name} must hold integers")
    inside = array.size == 0 or (int(array.min()) in allowed and int(array.max()) in allowed)
    require(inside, f"{name} holds a value outside {allowed.start} to {allowed.stop - 1}")


def compact(numbers: ArrayLike) -> np.ndarray:
    """Convert non-negative integers to the smallest unsigned type that holds them."""
    array = np.asarray(numbers)
    return array.astype(np.min_scalar_type(int(array.max(initial=0))))


def offsets(counts: np.ndarray, first: int = 0) -> np.ndarray:
    """Turn run lengths [runs] into int32 [runs + 1]: each run's start, then the last one's end, as in CSR."""
    return (first + np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])).astype(np.int32)
