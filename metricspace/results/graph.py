"""The kNN graph."""

from dataclasses import dataclass

import numpy as np

from metricspace.results.base import Result


@dataclass(frozen=True, eq=False)
class Graph(Result):
    """The k nearest neighbours of each point or query, sorted by (distance, index)."""

    indices: np.ndarray
    """(n, k) int64. A point is never its own neighbour."""
    distances: np.ndarray
    """(n, k) float64."""
