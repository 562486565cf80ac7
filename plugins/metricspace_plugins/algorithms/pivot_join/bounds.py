"""What the pivots say of a pair: a lower bound, an estimate, and whether its distance can be true."""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.pivot_join.rows import LANES, blank, squared_gap
from metricspace_plugins.algorithms.pivot_join.simplex import Apexes, Simplex, least, most


class Places(NamedTuple):
    """Where points, or queries, lie with respect to the pivots."""

    table: np.ndarray
    """The distance to each pivot."""
    apexes: Apexes
    sketch: np.ndarray
    """Coordinates whose L2 distance ranks pairs much as the metric does: the feet, where they span."""


class Bounds(NamedTuple):
    """The pivots, with the places of a pair's first and second ends. Without queries those are the same."""

    pivots: np.ndarray
    simplex: Simplex
    left: Places
    right: Places
    spanned: bool
    """Whether most pivots are vertices, so that the simplex says more than the triangles do."""

    @classmethod
    def empty(cls, n: int) -> "Bounds":
        places = Places(blank(n, 0), Apexes.blank(n), blank(n, 0))
        return cls(np.empty(0, np.int64), Simplex.empty(), places, places, False)


@compiled.inline
def triangle_bounds(meter: compiled.Meter, a: Any, b: Any) -> Any:
    """`compiled.lower_bound` in each lane."""
    return simd.absolute(a - b) - compiled.slack(meter, a + b)


@compiled.inline
def _best_triangle(meter: compiled.Meter, left: np.ndarray, x: int, right: np.ndarray, y: int) -> float:
    width, best = left.shape[1], simd.splat(0.0, np.float64, LANES)
    for at in range(0, width, LANES):
        a, b = simd.load(left, x * width + at, LANES), simd.load(right, y * width + at, LANES)
        best = simd.maximum(triangle_bounds(meter, a, b), best)
    return simd.largest(best)


@compiled.inline
def lower_bound(meter: compiled.Meter, bounds: Bounds, x: int, y: int, enough: float) -> float:
    """The least that the metric can return for x and y, or any lesser bound that is above `enough`."""
    bound = 0.0
    if len(bounds.simplex.columns):
        bound = least(bounds.simplex, bounds.left.apexes, x, bounds.right.apexes, y, enough)
        if bound > enough:
            return bound
    return max(bound, _best_triangle(meter, bounds.left.table, x, bounds.right.table, y))


@compiled.inline
def estimate(bounds: Bounds, x: int, y: int) -> float:
    """A number that tends to grow with the distance. It only ever decides an order."""
    return squared_gap(bounds.left.sketch, x, bounds.right.sketch, y)


@compiled.inline
def wanted(found: compiled.Collector, x: int, y: int, bound: float) -> bool:
    """Whether either end could want a pair with this lower bound."""
    if compiled.admits(found, x, y, bound):
        return True
    return bool(found.symmetric) and compiled.admits(found, y, x, bound)


@compiled.jit
def check(meter: compiled.Meter, bounds: Bounds, i: np.ndarray, j: np.ndarray, distances: np.ndarray) -> None:
    """Stop the run if a distance contradicts the pivots."""
    left, right, simplex = bounds.left, bounds.right, bounds.simplex
    width = left.table.shape[1]
    for t in range(len(i)):
        x, y, distance = i[t], j[t], distances[t]
        for at in range(0, width, LANES):
            a, b = simd.load(left.table, x * width + at, LANES), simd.load(right.table, y * width + at, LANES)
            low, high = triangle_bounds(meter, a, b), a + b + compiled.slack(meter, a + b)
            broken = simd.bits((low > distance) | (high < distance))
            if broken:
                lane = simd.lowest_bit(broken)
                if at + lane < len(bounds.pivots):
                    bound = simd.lane(low if simd.lane(low, lane) > distance else high, lane)
                    compiled.refute(meter, x, y, bounds.pivots[at + lane], distance, bound)
        if len(simplex.columns):
            floor = least(simplex, left.apexes, x, right.apexes, y, np.inf)
            ceiling = most(simplex, left.apexes, x, right.apexes, y)
            if distance < floor or distance > ceiling:
                compiled.refute(meter, x, y, -1, distance, floor if distance < floor else ceiling)


@compiled.jit
def evaluate(
    meter: compiled.Meter, found: compiled.Collector, bounds: Bounds, batch: compiled.Batch, count: int
) -> None:
    """Evaluate the first pairs of a batch, check them, and hand them to both their ends."""
    compiled.evaluate(meter, batch.i[:count], batch.j, batch.bounds, batch.out)
    check(meter, bounds, batch.i[:count], batch.j, batch.out)
    for t in range(count):
        compiled.collect(found, batch.i[t], batch.j[t], batch.out[t])


def empty_batch(width: int) -> compiled.Batch:
    """Room for `width` pairs. Every distance may serve as a bound later, so none may be cut short."""
    ends = np.empty((2, width), np.int64)
    return compiled.Batch(ends[0], ends[1], np.full(width, np.inf), np.empty(width))
