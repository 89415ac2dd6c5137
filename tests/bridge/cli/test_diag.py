import subprocess
import sys

import pytest

from stationvoice_bridge.cli.diag import _meter


@pytest.mark.parametrize("module", ["stationvoice_bridge.cli.diag", "stationvoice.cli.main"])
def test_a_technicians_laptop_needs_no_numpy_and_no_msgspec(module):
    program = f"import sys, {module}; assert not {{'numpy', 'msgspec'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_meter_fits_80_columns_and_takes_an_older_boards_reply():
    readings = {"level_db": -100.0, "floor_db": -100.0, "peak_db": -100.0, "clipped": 1.0}
    older = {**readings, "verdict": "clipping"}
    assert _meter(older) == _meter({**older, "channel": 0, "channels": [readings]})
    lines = [_meter(older), *_meter({**older, "channel": 7, "channels": [readings] * 8}).splitlines()]
    assert len(lines) == 10 and max(map(len, lines)) < 80
