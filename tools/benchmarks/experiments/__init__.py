"""One module for each experiment in docs/benchmarks.md, and the baselines that they need."""
