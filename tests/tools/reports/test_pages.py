import re
from html.parser import HTMLParser

from stationvoice.bundle.format import BUNDLE
from tests.conftest import NAMES, write_table

TRAP = "<script>alert('김')</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href")) and value[0] != "#"]

    def handle_data(self, data):
        self.text += data


def test_a_report_compares_two_bundles_and_keeps_names_as_text(run, corpus, small_bundle, tmp_path):
    rows = [
        (corpus / f"test-{s}-{i}.wav", TRAP if s == 50 else "박", name)
        for s in (50, 51)
        for i, name in enumerate(NAMES)
    ]
    rows += [(corpus / "test-52-0.wav", "박", "부산"), (corpus / "test-52-1.wav", "박", TRAP)]
    manifest = write_table(tmp_path / "a.tsv", ("path", "speaker", "text"), rows)
    assert (
        run("evaluate", manifest, "--bundle", small_bundle, "--compare", "lite", "--report", tmp_path / "a.html").status
        == 0
    )
    page = Page(tmp_path / "a.html")
    assert "script" not in page.tags and not page.links and page.tags.count("svg") == 2
    assert TRAP in page.text and "28 of 29" in page.text and "부산서울1" in page.text and "30 dB or more" in page.text
    assert re.search(r"\d+ are right only with b.svb", page.text)
    assert "must end in .html" in run("evaluate", manifest, "--bundle", small_bundle, "--report", manifest).err
    assert "needs --report" in run("evaluate", manifest, "--compare", "lite").err


def test_trees_and_threshold_plots(run, small_model, small_bundle, tmp_path):
    assert run("inspect", small_model, "--draw", tmp_path / "a.html").status == 0
    page, states = Page(tmp_path / "a.html"), BUNDLE.read(small_bundle).model.tying.states
    assert page.tags.count("svg") == 4
    assert sorted(map(int, re.findall(r"state (\d+)", page.text))) == list(range(1, states))

    assert run("inspect", "lite", "--phone", "ㄱ", "--draw", tmp_path / "a.html").status == 0
    assert re.findall(r"(\w+) \(ㄱ\)", Page(tmp_path / "a.html").text) == ["g", "gq"]
    assert "no phone 'x'" in run("inspect", "lite", "--phone", "x", "--draw", tmp_path / "a.html").err
