import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.acoustic.dense import Dense, tiled
from tests.conftest import need
from tests.edge.kernels.random_arrays import generators


@given(generators, st.integers(0, 9), st.integers(1, 50), st.integers(1, 40))
def test_int8_sums_are_exact(random, rows, outputs, fours):
    values = [-127, 127, *random.integers(-127, 128, 4)]
    weights, inputs = random.choice(values, (outputs, 4 * fours)), random.choice(values, (rows, 4 * fours))
    inputs[:, 0] = 127  # so that each row's step is 1
    ones = [np.ones(size, np.float32) for size in weights.shape]
    layer = Dense(tiled(weights.astype(np.int8)), ones[0], 0 * ones[0], 0 * ones[1], ones[1])
    np.testing.assert_array_equal(layer(inputs.astype(np.float32)), inputs @ weights.T)


@pytest.mark.native
@pytest.mark.parametrize(("core", "features"), [("haswell", "+avx2,+fma"), ("generic", "")])
def test_int8_sums_on_lesser_cores(core, features):
    need(platform.machine() == "x86_64" or not features, "an x86 machine")
    environment = {**os.environ, "NUMBA_CPU_NAME": core, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_int8_sums_are_exact"]
    assert "1 passed" in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
