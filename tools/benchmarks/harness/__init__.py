"""What the benchmarks share: tasks, clips, timing, and a service on pseudo-terminals, which the tests use too."""
