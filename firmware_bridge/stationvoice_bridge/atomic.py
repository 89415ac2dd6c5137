"""Writing a file so that a kill or a power cut leaves the old one or the new one, never a part."""

import contextlib
import os
import secrets
from pathlib import Path

from stationvoice_bridge.errors import BridgeError


def check_destination(path: Path) -> None:
    """Raise `BridgeError` unless `path` can be a file. Call it before slow work whose result would be lost."""
    if path.is_dir() or not path.parent.is_dir():
        raise BridgeError(f"cannot write {path}: it must be a file, in a folder that exists")


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write `data` to a temporary file beside `path`, flush it to disk, and rename it to `path`."""
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        if os.name == "posix":  # the new name, too, must be on the disk before anything relies on it
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
