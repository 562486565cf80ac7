"""Where methods put what they find: the k-best list, the tie rule and the radius collector."""

from typing import Any, NamedTuple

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
def follows(distance: Any, j: Any, other_distance: float, other: int) -> Any:
    """The order of a row, for numbers or vectors."""
    return (distance > other_distance) | ((distance == other_distance) & (j > other))


@inline
def _settle(found: Collector, i: int, place: int, j: int, distance: float, shift: int) -> Any:
    """Move those of a row's first `place` neighbours that follow j back by `shift`, and put j before them.

    Returns how many stayed.
    """
    distances, indices = found.distances[i], found.indices[i]
    at, step = np.uint64(place), np.uint64(shift - 1)
    while at:
        before = at - np.uint64(1)
        if distances[before] < distance or (distances[before] == distance and indices[before] < j):
            break
        distances[at + step], indices[at + step] = distances[before], indices[before]
        at = before
    distances[at + step], indices[at + step] = distance, j
    return np.int64(at)


@inline
def _insert(found: Collector, i: int, place: int, j: int, distance: float, shift: int) -> int:
    """The same, eight at a time, with no branch on where j lands among them."""
    distances, indices = row(found.distances, i), row(found.indices, i)
    while place >= 8:
        others, others_at, to = (
            simd.load(indices, place - 8, 8),
            simd.load(distances, place - 8, 8),
            place - 8 + shift,
        )
        behind = follows(others_at, others, distance, j)
        simd.store(distances, to, simd.where(behind, others_at, simd.load(distances, to, 8)))
        simd.store(indices, to, simd.where(behind, others, simd.load(indices, to, 8)))
        if simd.bits(behind) != 255:
            place -= simd.popcount(simd.bits(behind))
            distances[place + shift - 1], indices[place + shift - 1] = distance, j
            return place
        place -= 8
    return _settle(found, i, place, j, distance, shift)


@inline
def settle(found: Collector, i: int, place: int, j: int, distance: float) -> None:
    """Insert j among the first `place` neighbours of row i, which are sorted, overwriting the next."""
    _settle(found, i, place, j, distance, 1)


@inline
def insert(found: Collector, i: int, place: int, j: int, distance: float) -> None:
    """`settle`, for a j that may land anywhere, and not just near the end."""
    _insert(found, i, place, j, distance, 1)


@inline
def offer(found: Collector, i: int, j: int, distance: float) -> bool:
    """Give j to row i of a k-best list, if it wants it. The same j must not be offered to a row twice."""
    if not admits(found, i, j, distance):
        return False
    insert(found, i, found.indices.shape[1] - 1, j, distance)
    return True


@jit
def offer_sorted(found: Collector, i: int, others: np.ndarray, distances: np.ndarray) -> None:
    """`offer` many points that are sorted as a row is. It moves each neighbour once, not once for each."""
    place, count = found.indices.shape[1], len(others)
    for _ in range(len(others)):  # so many of the last must go, from the row or from the newcomers
        last = max(place - 1, 0)
        loses = follows(
            distances[count - 1], others[count - 1], found.distances[i, last], found.indices[i, last]
        )
        loses |= place == 0
        count, place = count - loses, place - (not loses)
    for t in range(count - 1, -1, -1):
        place = _insert(found, i, place, others[t], distances[t], t + 1)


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
