"""Where work runs: threads, processes or a Dask cluster, behind one `Pool`."""

from metricspace.backends.pool import Parcel, Pool, Threads
from metricspace.extras import needs_extra
from metricspace.options import Options

__all__ = ["Parcel", "Pool", "open_pool"]


def open_pool(options: Options) -> Pool:
    """The pool that `options.backend` names."""
    if options.backend == "threads":
        return Threads(options.cores)
    if options.backend == "processes":
        from metricspace.backends.processes import Processes

        return Processes(options.cores)
    with needs_extra("dask", "a Dask back end"):
        from metricspace.backends.cluster import Cluster

    return Cluster(options.backend)
