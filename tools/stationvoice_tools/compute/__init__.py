"""Where long jobs run: checkpoints, a thread pool, or a Dask cluster."""
