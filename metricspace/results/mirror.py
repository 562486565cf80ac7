"""Adds to edges their reverses, or keeps those that have one, in time linear in the edges.

SciPy's own sum of a matrix and its transpose drops stored zeros, and the order by distance.
"""

import numpy as np

from metricspace.compiled import simd
from metricspace.compiled.decorators import allocating, jit
from metricspace.execution import Execution
from metricspace.options import Options
from metricspace.results.edges import Adjacency

_SHORT_ROW = 256
_AHEAD = 4
_EDGES_A_TASK = 2**17


def reciprocated(indices: np.ndarray, workers: int | None) -> np.ndarray:
    """For each neighbour of each point, whether it lists that point in turn."""
    listed, found = np.empty(indices.shape, np.int32), np.empty(indices.shape, np.bool_)
    step = 1 + _EDGES_A_TASK // max(1, indices.shape[1])
    parts = [slice(start, start + step) for start in range(0, len(indices), step)]

    def sort(_: int, part: slice) -> None:
        listed[part] = indices[part]
        listed[part].sort(axis=1)

    with Execution(Options(workers=workers)) as execution:
        execution.spread(sort, parts)
        execution.spread(lambda _, part: _look_up(part.start, indices[part], listed, found[part]), parts)
    return found


def kept(adjacency: Adjacency, keep: np.ndarray) -> Adjacency:
    """Of rows of one length, the entries that a matrix of booleans marks."""
    starts = np.zeros_like(adjacency.starts)
    np.cumsum(np.count_nonzero(keep, axis=1), out=starts[1:])
    return Adjacency(adjacency.distances[keep.ravel()], adjacency.columns[keep.ravel()], starts)


def arrange(
    firsts: np.ndarray, j: np.ndarray, distances: np.ndarray, mirrored: np.ndarray, *, include_self: bool
) -> Adjacency:
    """Rows sorted by (distance, column), of the edges and the reverses of those marked as `mirrored`.

    Row i has the edges from `firsts[i]` to `firsts[i + 1]`. The result's integers have the type of `firsts`.
    """
    lengths = np.diff(firsts) + include_self
    _count_reverses(j, mirrored, lengths)
    starts = np.zeros_like(firsts)
    np.cumsum(lengths, out=starts[1:])
    rows = Adjacency(np.empty(starts[-1]), np.empty(starts[-1], starts.dtype), starts)
    cursors = starts[:-1] + include_self
    if include_self:
        rows.distances[starts[:-1]], rows.columns[starts[:-1]] = 0.0, np.arange(len(lengths))
    _deal(firsts, j, distances, mirrored, cursors, rows)
    _sort_short_rows(rows, int(include_self))
    for row in np.flatnonzero(lengths > _SHORT_ROW).tolist():
        part = slice(starts[row] + include_self, starts[row + 1])
        order = np.lexsort((rows.columns[part], rows.distances[part]))
        rows.distances[part], rows.columns[part] = rows.distances[part][order], rows.columns[part][order]
    return rows


@jit
def _look_up(first: int, indices: np.ndarray, listed: np.ndarray, found: np.ndarray) -> None:
    n, k = indices.shape
    for i in range(n):
        for t in range(k):
            simd.prefetch(listed[np.uint64(indices[min(i + _AHEAD, n - 1), t])], k // 2)
            row, low, span = listed[np.uint64(indices[i, t])], np.uint64(0), np.uint64(k)
            while span > 1:
                half = span >> np.uint64(1)
                low += half * np.uint64(row[low + half] <= first + i)
                span -= half
            found[i, t] = row[low] == first + i


@jit
def _count_reverses(j: np.ndarray, mirrored: np.ndarray, lengths: np.ndarray) -> None:
    for t in range(len(j)):
        lengths[j[t] * mirrored[t]] += mirrored[t]


@jit
def _deal(
    firsts: np.ndarray,
    j: np.ndarray,
    distances: np.ndarray,
    mirrored: np.ndarray,
    cursors: np.ndarray,
    rows: Adjacency,
) -> None:
    for i in range(len(cursors)):
        for t in range(firsts[i], firsts[i + 1]):
            rows.distances[cursors[i]], rows.columns[cursors[i]] = distances[t], j[t]
            cursors[i] += 1
            if mirrored[t]:
                rows.distances[cursors[j[t]]], rows.columns[cursors[j[t]]] = distances[t], i
                cursors[j[t]] += 1


@allocating
def _sort_short_rows(rows: Adjacency, skip: int) -> None:
    """Each entry goes to its rank. Counting the entries before it takes no branch, so it vectorises."""
    distances, columns = np.empty(_SHORT_ROW), np.empty(_SHORT_ROW, np.int64)
    for row in range(len(rows.starts) - 1):
        start = rows.starts[row] + skip
        length = rows.starts[row + 1] - start
        if length + skip > _SHORT_ROW:
            continue
        padded = (length + 15) & -16
        for t in range(length):
            distances[t], columns[t] = rows.distances[start + t], rows.columns[start + t]
        for t in range(length, padded):
            distances[t] = np.inf
        for t in range(length):
            distance, column, rank = distances[t], columns[t], 0
            for u in range(padded):
                rank += (distances[u] < distance) | ((distances[u] == distance) & (columns[u] < column))
            rows.distances[start + rank], rows.columns[start + rank] = distance, column
