"""The runtime on emulated ARM boards. `python -m benchmarks.arm` runs all of it."""
