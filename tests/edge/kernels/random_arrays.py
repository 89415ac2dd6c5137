"""Random inputs, for testing kernels against their formulas."""

import numpy as np
from hypothesis import strategies as st

generators = st.integers(0, 2**32).map(np.random.default_rng)


def floats(random, *shape):
    return random.standard_normal(shape).astype(np.float32)
