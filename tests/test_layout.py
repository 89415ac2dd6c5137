import ast
import re

import pytest

from tests.conftest import ROOT

HEAVY = {"scipy", "torch", "rich", "stationvoice_tools"}


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("firmware_bridge", {"stationvoice", "numpy", "numba", *HEAVY}), ("edge", HEAVY)]
)
def test_imports_run_one_way(folder, forbidden):
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {name.split(".")[0] for name in names}
    assert "msgpack" in imported and not imported & forbidden


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (page, anchor)
