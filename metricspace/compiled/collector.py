"""Where methods put what they find: the k-best list, the tie rule and the radius collector."""

from typing import NamedTuple

import numpy as np

from metricspace.compiled import simd
from metricspace.compiled.calls import call_python
from metricspace.compiled.decorators import inline, jit
from metricspace.compiled.rows import row

NOBODY = np.iinfo(np.int64).max


class Collector(NamedTuple):
    """The answer so far, as one thread writes to it. `Answer.collector` makes one.

    With k columns it keeps each row's k best, sorted by (distance, index), and no two threads may write to
    one row. With none it keeps every pair within `radius`.
    """

    distances: np.ndarray
    indices: np.ndarray
    radius: float
    symmetric: int
    """1 if rows and neighbours are the same points, so that a pair serves both its ends."""
    any_ties: int
    pair_ends: np.ndarray
    pair_distances: np.ndarray
    pair_count: np.ndarray
    spill: int
    """The id of the Python function that empties the pair buffers."""


@inline
def radius_of(found: Collector, i: int) -> float:
    """The distance past which row i wants nothing."""
    k = found.indices.shape[1]
    return found.distances[i, k - 1] if k else found.radius


@inline
def rival_of(found: Collector, i: int) -> int:
    """At exactly its radius, row i wants only an index below this."""
    k = found.indices.shape[1]
    if k == 0:
        return NOBODY
    return -1 if found.any_ties else found.indices[i, k - 1]


@inline
def admits(found: Collector, i: int, j: int, distance: float) -> bool:
    """Whether row i wants j at this distance. Given a lower bound: whether it could."""
    radius = radius_of(found, i)
    return distance < radius or (distance == radius and j < rival_of(found, i))


@inline
def settle(found: Collector, i: int, place: int, j: int, distance: float) -> None:
    """Insert j among the first `place` neighbours of row i, which are sorted, overwriting the next."""
    distances, indices = found.distances[i], found.indices[i]
    at = np.uint64(place)
    while at:
        before = at - np.uint64(1)
        if distances[before] < distance or (distances[before] == distance and indices[before] < j):
            break
        distances[at], indices[at] = distances[before], indices[before]
        at = before
    distances[at], indices[at] = distance, j


@inline
def offer(found: Collector, i: int, j: int, distance: float) -> bool:
    """Give j to row i of a k-best list, if it wants it. The same j must not be offered to a row twice."""
    if not admits(found, i, j, distance):
        return False
    distances, indices, place = row(found.distances, i), row(found.indices, i), found.indices.shape[1] - 1
    while place >= 8:  # eight at a time, with no branch on where j lands among them
        others, others_at = simd.load(indices, place - 8, 8), simd.load(distances, place - 8, 8)
        behind = (others_at > distance) | ((others_at == distance) & (others > j))
        simd.store(distances, place - 7, simd.where(behind, others_at, simd.load(distances, place - 7, 8)))
        simd.store(indices, place - 7, simd.where(behind, others, simd.load(indices, place - 7, 8)))
        moved = simd.popcount(simd.bits(behind))
        place -= moved
        if moved < 8:
            distances[place], indices[place] = distance, j
            return True
    settle(found, i, place, j, distance)
    return True


@jit
def _spill(function: int) -> None:
    call_python(function, (0,))


@inline
def collect(found: Collector, i: int, j: int, distance: float) -> None:
    """Hand over an evaluated pair, for k neighbours or for a radius. Each pair must come once."""
    if found.indices.shape[1]:
        offer(found, i, j, distance)
        if found.symmetric:
            offer(found, j, i, distance)
    elif distance <= found.radius:
        at = found.pair_count[0]
        swap = found.symmetric and j < i
        found.pair_ends[at] = (j << 32) | i if swap else (i << 32) | j
        found.pair_distances[at] = distance
        found.pair_count[0] = at + 1
        if at + 1 == len(found.pair_ends):
            _spill(found.spill)


@inline
def bound_for(found: Collector, i: int, j: int) -> float:
    """The distance past which neither end wants the pair."""
    return max(radius_of(found, i), radius_of(found, j)) if found.symmetric else radius_of(found, i)
