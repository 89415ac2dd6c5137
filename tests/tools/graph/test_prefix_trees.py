import pytest

from tests.conftest import write_table


@pytest.mark.parametrize(("limit", "what"), [(100, "the names need"), (10_000, "the units need")])
def test_too_many_search_nodes(run, tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr("stationvoice_tools.graph.prefix_trees.MAX_NODES", limit)
    stations = write_table(tmp_path / "s.tsv", ["name"], [["서울"], ["부산"]])
    status, _, err = run("vocab", stations, "--bundle", "lite", "--domain", "ticketing", "-o", tmp_path / "b.svb")
    assert status == 1 and what in err
