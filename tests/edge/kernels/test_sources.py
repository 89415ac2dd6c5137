"""A cached kernel is recompiled after an edit to anything that it depends on, and only then."""

import ast
import os
import subprocess
import sys

import pytest

from stationvoice.kernels import sources
from tests.conftest import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("edge", "firmware_bridge", "tools")
    for path in (ROOT / folder).rglob("*.py")
}
KERNEL_MODULES = [name for name, path in MODULES.items() if b"kernel\ndef " in path.read_bytes()]


def imported(name):
    """The project's modules that one imports, according to Python's parser."""
    for node in ast.walk(ast.parse(MODULES[name].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"the stamp does not follow the relative import in {name}"
            yield from MODULES.keys() & {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}


def stamped(name):
    """By content, since the package may be installed elsewhere."""
    return {path.read_bytes() for path in sources.dependencies(MODULES[name])}


def test_the_stamp_covers_all_that_a_kernels_module_imports():
    assert {"stationvoice.acoustic.dense", "stationvoice_tools.gmm.mmi"} <= set(KERNEL_MODULES)
    imports = {}
    for name in KERNEL_MODULES:
        reached, pending = set(), {name}
        while pending:
            reached.add(module := pending.pop())
            if module not in imports:
                imports[module] = set(imported(module))
            pending |= imports[module] - reached
        assert stamped(name) == {MODULES[module].read_bytes() for module in reached}, name


def test_editing_the_application_does_not_recompile_the_recogniser():
    def within(*folders):
        return lambda name: name.startswith(tuple(f"stationvoice.{folder}." for folder in folders))

    application = {
        MODULES[name].read_bytes() for name in filter(within("audio", "endpoint", "service", "cli"), MODULES)
    }
    for name in filter(within("features", "acoustic", "decoder", "confidence", "nlu"), KERNEL_MODULES):
        assert not stamped(name) & application, name


EXAMPLE = {
    "__init__.py": "",
    "unrelated.py": "",
    "other/__init__.py": "",
    "other/constants.py": "GAIN = 2\n",
    "other/callee.py": """
from stationvoice.kernels.jit import kernel
from stationvoice_example.other import (
    constants,
)
@kernel
def scale(x):
    return constants.GAIN * x
""",
    "caller.py": """
from stationvoice.kernels.jit import kernel
from stationvoice_example.other.callee import scale
@kernel
def run(x):
    return scale(x) + 1
print(run(10), "cached" if run.stats.cache_hits else "compiled")
""",
}


@pytest.mark.native
def test_a_constant_two_imports_away_refreshes_the_cache(tmp_path):
    package = tmp_path / "stationvoice_example"
    (package / "other").mkdir(parents=True)
    for name, source in EXAMPLE.items():
        (package / name).write_text(source)

    def run():
        command = [sys.executable, "-B", "-m", "stationvoice_example.caller"]
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run() == "21 compiled"
    (package / "unrelated.py").write_text("EDITED = True\n")
    assert run() == "21 cached"
    (package / "other/constants.py").write_text("GAIN = 3\n")
    assert run() == "31 compiled"
