"""The pairs that are evaluated before the sweep. There are O(n·k) of them, and all are remembered."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import (
    Bounds,
    empty_batch,
    evaluate,
    lower_bound,
    wanted,
)

WIDTH = 128
"""How many pairs go to the metric at once: enough to share among workers, and few enough to learn from."""
WIDEST = 1024
"""The most that go at once to a back end of many cores."""
_BYTES_A_NEIGHBOUR = 180


class Lists(NamedTuple):
    """Row x knows the distances of `points[starts[x]:starts[x + 1]]`, nearest first."""

    starts: np.ndarray
    points: np.ndarray
    distances: np.ndarray


class Known:
    """Evaluates the pairs that it is offered, unless it did before or the pivots rule them out."""

    def __init__(self, space: ms.Space, found: compiled.Collector) -> None:
        what = f"the search for {found.indices.shape[1]:,} neighbours of each of {space.rows:,} points"
        ms.require_room(
            _BYTES_A_NEIGHBOUR * found.indices.size, what, 'lower k, or use algorithm="brute_force"'
        )
        self.space, self.found = space, found
        width = max(WIDTH, min(space.breadth, len(space), WIDEST))
        # A query alone needs few distances, and each one shrinks its radius.
        self.batch = empty_batch(width if found.symmetric else min(width, 4 * space.rows))
        self._pairs, self._distances = np.empty(0, np.int64), np.empty(0)

    def offer(self, bounds: Bounds, rows: np.ndarray, shortlists: np.ndarray) -> int:
        """Take every row's first choice, then its second, and so on. Returns how many it evaluated."""
        i, j = np.tile(rows, shortlists.shape[1]), shortlists.T.ravel()
        if self.found.symmetric:
            i, j = np.minimum(i, j), np.maximum(i, j)
            pairs = (i << 32 | j)[(i >= 0) & (i != j)]
        else:
            pairs = (i << 32 | j)[j >= 0]
        distinct, places = np.unique(pairs, return_index=True)
        pairs = pairs[np.sort(places[~np.isin(distinct, self._pairs, assume_unique=True)])]
        distances = np.full(len(pairs), np.nan)
        self.space.call(_evaluate_wanted, self.found, bounds, self.batch, pairs, distances)
        evaluated = ~np.isnan(distances)
        self._pairs = np.append(self._pairs, pairs[evaluated])
        self._distances = np.append(self._distances, distances[evaluated])
        return int(evaluated.sum())

    def release(self, point: int) -> tuple[np.ndarray, np.ndarray]:
        """Give up the partners of a point that becomes a pivot, and their distances."""
        i, j = self._pairs >> 32, self._pairs & 0xFFFFFFFF
        own = (i == point) | (j == point)
        distances = self._distances[own]
        self._pairs, self._distances = self._pairs[~own], self._distances[~own]
        return (i + j)[own] - point, distances

    def lists(self) -> Lists:
        """The pairs by row."""
        i, j, distances = self._pairs >> 32, self._pairs & 0xFFFFFFFF, self._distances
        if self.found.symmetric:
            i, j, distances = np.append(i, j), np.append(j, i), np.tile(distances, 2)
        starts = np.append(0, np.cumsum(np.bincount(i, minlength=self.space.rows)))
        lists = Lists(starts, np.empty_like(j), np.empty_like(distances))
        _deal(lists, starts.copy(), i, j, distances)
        return lists


@compiled.jit
def _evaluate_wanted(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    batch: compiled.Batch,
    pairs: np.ndarray,
    distances: np.ndarray,
) -> None:
    places, at = compiled.simd.scratch(np.int64, WIDEST), 0
    while at < len(pairs):
        count = np.int64(0)
        while at < len(pairs) and count < len(batch.i):
            x, y = pairs[at] >> 32, pairs[at] & 0xFFFFFFFF
            if wanted(found, x, y, lower_bound(meter, bounds, x, y, compiled.bound_for(found, x, y))):
                batch.i[count], batch.j[count], places[count] = x, y, at
                count += 1
            at += 1
        evaluate(meter, found, bounds, batch, count)
        for t in range(count):
            distances[places[t]] = batch.out[t]


@compiled.jit
def _deal(lists: Lists, cursors: np.ndarray, i: np.ndarray, j: np.ndarray, distances: np.ndarray) -> None:
    for t in range(len(i)):
        lists.points[cursors[i[t]]], lists.distances[cursors[i[t]]] = j[t], distances[t]
        cursors[i[t]] += 1
    for row in range(len(lists.starts) - 1):
        start, stop = lists.starts[row], lists.starts[row + 1]
        heap.sort(lists.distances[start:stop], lists.points[start:stop])
