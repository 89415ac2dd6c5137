import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["stationvoice_bridge.cli.diag", "stationvoice.cli.main"])
def test_a_technicians_laptop_needs_no_numpy_and_no_msgspec(module):
    program = f"import sys, {module}; assert not {{'numpy', 'msgspec'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
