"""Long work for the dashboard: records on disk, a queue, and a warm Dask worker."""
