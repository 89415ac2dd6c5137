"""The runtime on emulated ARM boards. `on_arm.py` runs all of it."""
