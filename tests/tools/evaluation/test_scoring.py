import pytest

from stationvoice_tools.evaluation.scoring import Rate, calibration_error


def test_calibration_error():
    assert calibration_error([0.25] * 4 + [1.0] * 4, [True, False, False, False] + [True, False] * 2) == 0.25


@pytest.mark.parametrize(
    ("count", "total", "interval"),
    [(0, 10, (0, 0.2775)), (7, 10, (0.3968, 0.8922)), (413, 733, (0.5273, 0.5989)), (5, 5, (0.5655, 1)), (0, 0, None)],
)
def test_intervals_are_wilsons(count, total, interval):
    assert Rate.of(i < count for i in range(total)).interval == interval
