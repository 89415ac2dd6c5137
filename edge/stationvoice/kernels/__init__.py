"""How numba kernels are compiled and cached, their SIMD types, and the checks on the arrays that they trust."""
