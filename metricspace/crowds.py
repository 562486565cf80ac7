"""Sets aside the copies of a point that no row can want, so that mass duplicates cost linear time.

Of many identical points, only the first k + 1 can be anybody's neighbour, since ties go to the lowest index.
Each later copy has the same row as the last of those.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from metricspace.compiled.decorators import allocating
from metricspace.limits import require_room
from metricspace.points import take
from metricspace.results.graph import Graph
from metricspace.space import Space


@dataclass(frozen=True)
class Crowds:
    """The points that are kept, and for every point the position among them of the row that it takes."""

    kept: np.ndarray
    stand_ins: np.ndarray

    def restore(self, graph: Graph) -> dict[str, Any]:
        """The fields of the kept points' graph, for all points."""
        details = {
            name: self.kept[value] if isinstance(value, np.ndarray) and value.dtype.kind == "i" else value
            for name, value in graph.details.items()
        }
        indices = self.kept[graph.indices].take(self.stand_ins, axis=0)
        return {
            "indices": indices,
            "distances": graph.distances.take(self.stand_ins, axis=0),
            "details": details,
        }


def first_copies(points: Any) -> np.ndarray | None:
    """For each point, the index of the first that is identical. None unless they are numbers or text."""
    if isinstance(points, np.ndarray) and points.dtype.kind in "biuf" and points.size:
        cells = np.ascontiguousarray(points).reshape(len(points), -1).view(np.uint8)
        word = np.uint64 if points.itemsize == 8 else np.uint32 if cells.shape[1] % 4 == 0 else np.uint8
        return _first_rows(cells.view(word))
    if not all(type(point) in (str, bytes, int, float, frozenset) for point in points):
        return None
    first: dict[Any, int] = {}
    return np.array([first.setdefault(point, index) for index, point in enumerate(points)], np.int64)


def thin_crowds(space: Space, k: int) -> Crowds | None:
    """Find the surplus copies, if a sample shows enough of them to matter."""
    n = len(space)
    if n < 512:
        return None
    size = min(n, 4 * int(n**0.5))
    sample = first_copies(take(space.points, np.random.default_rng(0).choice(n, size, replace=False)))
    if sample is None:
        return None
    counts = np.bincount(sample)
    copies_a_point = (counts * (counts - 1)).sum() * (n - 1) / (size * (size - 1))
    if copies_a_point < max(4, k / 2) or (first := first_copies(space.points)) is None:
        return None
    require_room(16 * n * k, f"{k:,} neighbours for each of {n:,} points", "lower k")
    kept, stand_ins = _thin(first, k + 1)
    return Crowds(kept, stand_ins) if len(kept) < n else None


@allocating
def _first_rows(cells: np.ndarray) -> np.ndarray:
    n, width = cells.shape
    bits = 1
    while 1 << bits < 2 * n:
        bits += 1
    slots, first = np.full(1 << bits, -1, np.int32), np.empty(n, np.int64)
    for i in range(n):
        code = np.uint64(0)
        for cell in cells[i]:
            code = (code ^ (code >> np.uint64(29)) ^ np.uint64(cell)) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            column = 0
            while column < width and cells[slots[slot], column] == cells[i, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = i
        first[i] = slots[slot]
    return first


@allocating
def _thin(first: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    n, count = len(first), 0
    kept, stand_ins = np.empty(n, np.int64), np.empty(n, np.int64)
    copies, latest = np.zeros(n, np.int32), np.empty(n, np.int32)
    for i in range(n):
        if copies[first[i]] < most:
            copies[first[i]] += 1
            kept[count], latest[first[i]] = i, count
            count += 1
        stand_ins[i] = latest[first[i]]
    return kept[:count], stand_ins
