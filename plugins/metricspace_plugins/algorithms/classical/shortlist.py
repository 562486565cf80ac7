"""Evaluates one row's candidates in batches, yet exactly those that a search one by one would evaluate.

Each waiting candidate can push at most one neighbour off the row. So while w wait, a further candidate is
sure to be needed if its lower bound is under the distance of the (k − w)-th neighbour.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.classical.distance_cache import (
    DistanceCache,
    distance_cache,
    recall_or_evaluate,
)

_ROOM = 256


class Shortlist(NamedTuple):
    """The candidates that wait to be evaluated. Each thread has its own."""

    size: np.ndarray
    points: np.ndarray
    lower_bounds: np.ndarray
    witnesses: np.ndarray
    """The point from which each bound came, to be shown if the distance contradicts it."""
    rows: np.ndarray
    radii: np.ndarray
    distances: np.ndarray
    cache: DistanceCache


def shortlist(cache: DistanceCache | None = None) -> Shortlist:
    """An empty shortlist."""
    points, witnesses, rows = np.empty((3, _ROOM), np.int64)
    lower_bounds, radii, distances = np.empty((3, _ROOM))
    cache = cache or distance_cache(0, np.empty(0, bool))
    return Shortlist(np.zeros(1, np.int64), points, lower_bounds, witnesses, rows, radii, distances, cache)


@compiled.inline
def in_reach(found: compiled.Collector, row: int, bound: float) -> bool:
    """Whether the row could want any point at all that is at least `bound` away."""
    return compiled.admits(found, row, 0, bound)


@compiled.inline
def is_owed(found: compiled.Collector, row: int, point: int) -> bool:
    """Whether it falls to this row to report the pair. Within a radius, a pair belongs to its lower end."""
    return not found.symmetric or (point != row if found.indices.shape[1] else point > row)


@compiled.inline
def report(found: compiled.Collector, row: int, point: int, distance: float) -> None:
    """Give a distance to `row` alone: each row is a search of its own."""
    if distance <= compiled.radius_of(found, row) and is_owed(found, row, point):
        if found.indices.shape[1]:
            compiled.offer(found, row, point, distance)
        else:
            compiled.collect(found, row, point, distance)


@compiled.inline
def confirm(meter: compiled.Meter, row: int, point: int, distance: float, bound: float, witness: int) -> None:
    """Stop the run if a distance is under its lower bound."""
    # The bound has no slack if the metric had returned only integers until then.
    if distance < bound and distance < bound - compiled.slack(meter, bound):
        compiled.refute(meter, row, point, witness, distance, bound)


@compiled.inline
def flush(meter: compiled.Meter, found: compiled.Collector, waiting: Shortlist, row: int) -> None:
    """Evaluate and report the candidates that wait."""
    count, radius = waiting.size[0], compiled.radius_of(found, row)
    waiting.size[0] = 0
    if len(waiting.cache.pairs):
        recall_or_evaluate(meter, waiting.cache, row, waiting.points[:count], waiting.distances)
    elif count == 1:
        waiting.distances[0] = compiled.evaluate_one(meter, row, waiting.points[0], radius)
    else:
        for t in range(count):
            waiting.rows[t], waiting.radii[t] = row, radius
        compiled.evaluate(meter, waiting.rows[:count], waiting.points, waiting.radii, waiting.distances)
    for t in range(count):
        point, distance = waiting.points[t], waiting.distances[t]
        # No bound is above the radius, so a larger distance is of no use and contradicts nothing.
        if distance <= radius:
            confirm(meter, row, point, distance, waiting.lower_bounds[t], waiting.witnesses[t])
            report(found, row, point, distance)


@compiled.inline
def consider(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    row: int,
    point: int,
    bound: float,
    witness: int,
) -> bool:
    """Shortlist a point, unless its lower bound discards it. Returns False if so. End a row with `flush`."""
    bound = max(bound, 0.0)
    if not compiled.admits(found, row, point, bound):
        return False
    count, k = np.uint64(waiting.size[0]), np.uint64(found.indices.shape[1])
    last_sure = k - count - np.uint64(1)
    if count and (count == _ROOM or (k and (count == k or bound >= found.distances[row, last_sure]))):
        flush(meter, found, waiting, row)
        count = np.uint64(0)
        if not compiled.admits(found, row, point, bound):
            return False
    if is_owed(found, row, point):
        waiting.points[count], waiting.lower_bounds[count], waiting.witnesses[count] = point, bound, witness
        waiting.size[0] = count + np.uint64(1)
    return True
