"""The stamp that says whether a cached kernel is still valid.

numba compiles a kernel's callees and global constants into it, but watches only the kernel's own file. This stamp also
covers every module of the project that the file imports, directly or not. So an edit recompiles the kernels that could
depend on it, and no others.
"""

import functools
import hashlib
import importlib.util
import re
from pathlib import Path

# Parsing every file would slow start-up. A test checks that this finds the same imports as Python's parser.
_IMPORT = re.compile(rb"\n *(?:lazy )?(?:from (stationvoice[\w.]*) import (\([^)]*\)|.*)|import (stationvoice[\w.]*))")


@functools.cache
def stamp(path: Path) -> bytes:
    """Hash a source file together with all that it imports from the project."""
    return hashlib.sha256(b"".join(sorted(_scan(file)[0] for file in dependencies(path)))).digest()


def dependencies(path: Path) -> set[Path]:
    """Return a source file and the project's files that it imports, transitively."""
    found, pending = {path}, [path]
    while pending:
        new = _scan(pending.pop())[1] - found
        found |= new
        pending += new
    return found


@functools.cache
def _scan(path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return a file's hash, and the project's files that it imports directly."""
    source, files = path.read_bytes(), []
    for parent, names, whole in _IMPORT.findall(b"\n" + source):
        module = (parent or whole).decode()
        files.append(file := _file_of(module))
        if file and file.name == "__init__.py":  # a package, so the imported names may be modules
            files += [_file_of(f"{module}.{name}") for name in re.findall(r"\w+", names.decode())]
    return hashlib.sha256(source).digest(), frozenset(filter(None, files))


@functools.cache
def _file_of(module: str) -> Path | None:
    """Find a module's source without importing it."""
    package, *parts = module.split(".")
    spec = importlib.util.find_spec(package)
    for root in (spec and spec.submodule_search_locations) or ():
        base = Path(root, *parts)
        for file in (base.with_suffix(".py"), base / "__init__.py"):
            if file.is_file():
                return file
    return None
