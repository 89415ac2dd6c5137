import csv

import numpy as np
import pytest

from stationvoice_tools.gmm.settings import TreeSettings
from stationvoice_tools.gmm.thresholds import PAPER_MAPPING, PAPER_MODELS, choose_thresholds, regress
from stationvoice_tools.gmm.trees import Split, Tree


def test_the_papers_regression_from_its_table(shared):
    with (shared / "papers/threshold-table1.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    p, s, rate = (np.array([float(row[column]) for row in rows]) for column in ("p_count", "s_count", "c_rate"))
    fitted = regress(p, s, rate)
    printed = {
        "model1": (36.687, -0.116, -0.501),
        "model2": (40.204, -0.038, -0.550),
        "model4": (1.538, -0.001, -0.582),
    }
    for name, line in printed.items():
        assert fitted[name].line == pytest.approx(line, abs=0.003)
        assert fitted[name].line[:2] == pytest.approx(PAPER_MODELS[name].line[:2], abs=0.02)
    assert [round(model.line.correlation**2, 3) for model in fitted.values()] == [0.251, 0.302, 0.339]
    assert fitted["model4"].line.slope == pytest.approx(-0.00067, abs=1e-5)


def test_the_papers_pseudocode():
    log_rates = PAPER_MODELS["model4"].log_rates(np.zeros(3), np.array([12, 408, 780]))
    assert PAPER_MAPPING.thresholds(log_rates) == pytest.approx([10, 396.17 - 995.7 * np.log(1.13), 500])
    frequent = PAPER_MODELS["model1"].log_rates(np.array([384]), np.zeros(1))
    assert PAPER_MAPPING.thresholds(frequent) == [500]


def test_refitting_gives_frequent_phones_higher_thresholds():
    root = None
    for gain in (60, 150, 250, 350, 450, 600):
        root = Split(gain, 0, 0, root, None)
    sizes = np.array([8, 12, 20, 30, 50, 80])
    choice = choose_thresholds(TreeSettings("refit", 200), [Tree(root, size) for size in sizes], sizes**2)
    assert choice.rates == pytest.approx(100 * np.mean([7, 6, 5, 4, 3, 2]) / sizes)
    assert (choice.thresholds[0], choice.thresholds[-1]) == (50, 500)
    assert (np.diff(choice.thresholds) >= 0).all()
    assert len(set(choice.thresholds)) > 2
