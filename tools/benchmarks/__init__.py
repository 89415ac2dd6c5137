"""The benchmarks behind every published figure. Run one as `PYTHONPATH=tools python -m benchmarks.<module>`."""
