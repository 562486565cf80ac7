"""What neighbours say about the data. Each takes time linear in the edges, or less."""

import numpy as np

from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs

_ENOUGH_DISTANCES = 500_000
_COARSE = 100


def some_rows(n: int, most: int) -> np.ndarray:
    """All rows, or a repeatable random `most` of them, in order."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` largest values, largest first. Ties go to the earliest."""
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    threshold = np.partition(values, -count)[-count]
    places = np.append(np.flatnonzero(values > threshold), np.flatnonzero(values == threshold)[:count])
    return places[np.argsort(-values[places], kind="stable")[:count]]


def intrinsic_dimension(edges: Graph | Pairs) -> float | None:
    """The local dimension, or None where ties, duplicates or k=1 leave too little to go by.

    In dimension m, the logarithm of a ball's radius over the distance of a point inside it has the mean 1/m.
    That gives the maximum-likelihood estimate.
    """
    if isinstance(edges, Graph):
        distances = edges.distances[some_rows(len(edges.distances), 1 + _ENOUGH_DISTANCES // edges.k)]
        inner, radii = distances[:, :-1], distances[:, -1:]
    else:
        inner = edges.distances[some_rows(len(edges), _ENOUGH_DISTANCES)]
        radii = edges.distances.max(initial=0)
    if np.array_equal(inner, inner.round()) and np.median(radii) < _COARSE:
        # Of a graph's row, only the ball below its last distance is known in full.
        return _dimension_of_steps(inner, radii - isinstance(edges, Graph))
    with np.errstate(divide="ignore", invalid="ignore"):
        logarithms = (np.log(radii) - np.log(inner))[inner > 0]
    if len(logarithms) < 10 or np.mean(logarithms < 1e-12) > 0.25:
        return None
    return float(1 / logarithms.mean())


def _dimension_of_steps(distances: np.ndarray, radii: np.ndarray) -> float | None:
    """For whole numbers: a point within r is within r − 1 with the chance ((r − ½) / (r + ½))^m."""
    within = (distances > 0) & (distances <= radii) & (radii >= 2)
    radii = np.broadcast_to(radii, distances.shape)[within]
    nearer = np.count_nonzero(distances[within] < radii)
    if not 10 <= nearer <= len(radii) - 10:
        return None
    steps, counts = np.unique(radii, return_counts=True)
    dimensions = np.geomspace(100, 0.1, 1000)
    expected = ((steps - 0.5) / (steps + 0.5)) ** dimensions[:, None] @ counts
    return float(np.interp(nearer, expected, dimensions))


def degrees(edges: Graph | Pairs) -> np.ndarray:
    """For each point, how many others have it as a neighbour."""
    points = edges.shape[1]
    if isinstance(edges, Graph):
        return np.bincount(edges.indices.ravel(), minlength=points)
    listed = np.bincount(edges.j, minlength=points)
    return listed if edges.directed else listed + np.bincount(edges.i, minlength=points)


def skewness(values: np.ndarray) -> float:
    """Of degrees, the usual measure of hubness."""
    deviations = values - values.mean()
    squares = deviations * deviations
    return float((squares * deviations).mean() / squares.mean() ** 1.5) if squares.any() else 0.0
