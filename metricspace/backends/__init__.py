"""Where work runs: threads, processes or a Dask cluster, behind one `Pool`."""

from typing import Any

from metricspace.backends.pool import Parcel, Pool, Threads
from metricspace.extras import needs_extra

__all__ = ["Parcel", "Pool", "open_pool"]


def open_pool(backend: Any, cores: int) -> Pool:
    """The pool that the option `backend` names."""
    if backend == "threads":
        return Threads(cores)
    if backend == "processes":
        from metricspace.backends.processes import Processes

        return Processes(cores)
    with needs_extra("dask", "a Dask back end"):
        from metricspace.backends.cluster import Cluster

    return Cluster(backend)
