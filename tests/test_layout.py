import ast
import collections
import graphlib
import re

import pytest

from tests.conftest import ROOT

HEAVY = {"scipy", "torch", "rich", "stationvoice_tools"}


def imports(folder):
    """Each module, and each thing that it imports, inside functions too. Both as tuples of names."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                yield path.relative_to(ROOT / folder).with_suffix("").parts, tuple(name.split("."))


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("firmware_bridge", {"stationvoice", "numpy", "numba", *HEAVY}), ("edge", HEAVY)]
)
def test_the_three_packages_import_one_way(folder, forbidden):
    imported = {name[0] for _, name in imports(folder)}
    assert "msgpack" in imported and not imported & forbidden


@pytest.mark.parametrize("folder", ["firmware_bridge", "edge", "tools"])
def test_so_do_the_modules_and_subpackages_inside_each(folder):
    uses = collections.defaultdict(set)
    for module, name in imports(folder):
        depth = next((i for i, pair in enumerate(zip(module, name, strict=False), 1) if pair[0] != pair[1]), 0)
        if depth > 1:  # where their paths part, the two are siblings
            uses[module[:depth]].add(name[:depth])
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) > 10  # raises on a cycle, and names it


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (page, anchor)
