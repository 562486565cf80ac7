"""Adds to edges their reverses, or keeps those that have one, in time linear in the edges.

SciPy's own sum of a matrix and its transpose drops stored zeros, and the order by distance.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from metricspace.compiled import simd
from metricspace.compiled.collector import follows
from metricspace.compiled.decorators import inline, jit
from metricspace.execution import Execution
from metricspace.options import Options
from metricspace.results.edges import Adjacency, Layout, by_rows

_LANES = 16
_LANE_NUMBERS = np.arange(_LANES, dtype=np.int32)
_SHORT_ROW = 256
_PADDED_ROW = _SHORT_ROW + _LANES
_AHEAD = 32
_CHUNK = 512
_MOST_THREADS = 8
_EDGES_A_TASK = 2**17


def reciprocated(indices: np.ndarray, workers: int | None) -> np.ndarray:
    """For each neighbour of each point, whether it lists that point in turn."""
    indices, flat = np.ascontiguousarray(indices), np.empty(indices.size + _LANES, np.int32)
    listed, found = flat[: indices.size].reshape(indices.shape), np.empty(indices.shape, np.bool_)

    def sort(_: int, part: slice) -> None:
        listed[part] = indices[part]
        listed[part].sort(axis=1)

    by_rows(indices, sort, workers)
    by_rows(indices, lambda _, part: _look_up(part.start, indices[part], flat, found[part]), workers)
    return found


def kept(adjacency: Adjacency, keep: np.ndarray) -> Adjacency:
    """Of rows of one length, the entries that a matrix of booleans marks."""
    starts = np.zeros_like(adjacency.starts)
    np.cumsum(np.count_nonzero(keep, axis=1), out=starts[1:])
    return Adjacency(adjacency.distances[keep.ravel()], adjacency.columns[keep.ravel()], starts)


class Links(NamedTuple):
    """Row i has the edges from `firsts[i]` to `firsts[i + 1]`. Those marked `mirrored` also get a reverse."""

    firsts: np.ndarray
    j: np.ndarray
    distances: np.ndarray
    mirrored: np.ndarray


def arrange(links: Links, layout: Layout) -> Adjacency:
    """Rows sorted by (distance, column), with integers of the type of `links.firsts`."""
    skip, lengths = int(layout.include_self), np.diff(links.firsts)
    reverses, starts = np.zeros_like(lengths), np.zeros_like(links.firsts)

    def fill(_: int, run: tuple[int, int]) -> None:
        _deal(links, *run, cursors, rows)
        _finish_rows(links, *run, skip, rows)
        for row in (run[0] + np.flatnonzero(np.diff(starts[run[0] : run[1] + 1]) > _SHORT_ROW)).tolist():
            part = slice(starts[row] + skip, starts[row + 1])
            order = np.lexsort((rows.columns[part], rows.distances[part]))
            rows.distances[part], rows.columns[part] = rows.distances[part][order], rows.columns[part][order]

    with Execution(Options(workers=layout.workers)) as execution:
        # Each thread reads every edge, and writes only to its own run of rows.
        threads = min(execution.workers, _MOST_THREADS, 1 + len(links.j) // _EDGES_A_TASK)
        runs = list(pairwise(len(lengths) * share // threads for share in range(threads + 1)))
        execution.spread(lambda _, run: _count_reverses(links, *run, reverses), runs)
        np.cumsum(lengths + reverses + skip, out=starts[1:])
        rows = Adjacency(np.empty(starts[-1]), np.empty(starts[-1], starts.dtype), starts)
        cursors = starts[1:] - reverses
        execution.spread(fill, runs)
    return rows


@jit
def _look_up(first: int, indices: np.ndarray, listed: np.ndarray, found: np.ndarray) -> None:
    """`listed` is flat, and has a vector's room at its end."""
    size, k, lanes = indices.size, indices.shape[1], simd.load(_LANE_NUMBERS, 0, _LANES)
    for i in range(len(indices)):
        for t in range(k):
            ahead = simd.item(indices, min(i * k + t + _AHEAD, size - 1)) * k
            simd.prefetch(listed, ahead)
            simd.prefetch(listed, ahead + _LANES - 1)
            low, span = indices[i, t] * k, k
            while span > _LANES:
                half = span >> 1
                low += half * (simd.item(listed, low + half) <= first + i)
                span -= half
            found[i, t] = simd.bits((simd.load(listed, low, _LANES) == first + i) & (lanes < span)) != 0


@inline
def _pick(links: Links, start: int, first: int, last: int, picked: np.ndarray) -> np.uint64:
    """List the mirrored edges of a chunk that end in the rows from `first` to `last`. Returns their count."""
    count = np.uint64(0)
    for t in range(np.uint64(start), np.uint64(min(start + _CHUNK, len(links.j)))):
        picked[count] = t
        count += np.uint64(links.mirrored[t] & (first <= links.j[t]) & (links.j[t] < last))
    return count


@jit
def _count_reverses(links: Links, first: int, last: int, reverses: np.ndarray) -> None:
    picked = simd.scratch(np.uint64, _CHUNK)
    for start in range(0, len(links.j), _CHUNK):
        for t in picked[: _pick(links, start, first, last, picked)]:
            reverses[np.uint64(links.j[t])] += 1


@jit
def _deal(links: Links, first: int, last: int, cursors: np.ndarray, rows: Adjacency) -> None:
    """Put the reverses in their rows. Each step is a short loop of its own, so its cache misses overlap."""
    picked, places, owners = (
        simd.scratch(np.uint64, _CHUNK),
        simd.scratch(np.uint64, _CHUNK),
        simd.scratch(np.int64, _CHUNK),
    )
    i = 0
    for start in range(0, len(links.j), _CHUNK):
        count = _pick(links, start, first, last, picked)
        for at in range(count):
            row = np.uint64(links.j[picked[at]])
            places[at] = cursors[row]
            cursors[row] += 1
            simd.prefetch(rows.distances, places[at])
            simd.prefetch(rows.columns, places[at])
        for at in range(count):
            while simd.item(links.firsts, i + 1) <= np.int64(picked[at]):
                i += 1
            owners[at] = i
        for at in range(count):
            rows.distances[places[at]], rows.columns[places[at]] = links.distances[picked[at]], owners[at]


@jit
def _finish_rows(links: Links, first: int, last: int, skip: int, rows: Adjacency) -> None:
    """Add each row's own edges, and itself if `skip` is 1. Sort it if it is short."""
    for row in range(first, last):
        start, own = rows.starts[row] + skip, links.firsts[row]
        if skip:
            rows.distances[start - 1], rows.columns[start - 1] = 0.0, row
        for t in range(links.firsts[row + 1] - own):
            at = np.uint64(start + t)
            rows.distances[at], rows.columns[at] = (
                simd.item(links.distances, own + t),
                simd.item(links.j, own + t),
            )
        if rows.starts[row + 1] - rows.starts[row] <= _SHORT_ROW:
            _sort(rows.distances[start : rows.starts[row + 1]], rows.columns[start : rows.starts[row + 1]])


@inline
def _sort(distances: np.ndarray, columns: np.ndarray) -> None:
    """Each entry goes to its rank. Counting the entries before it takes no branch."""
    old, old_columns = simd.scratch(np.float64, _PADDED_ROW), simd.scratch(np.int64, _PADDED_ROW)
    for t in range(np.uint64(len(distances))):
        old[t], old_columns[t] = distances[t], columns[t]
    for at in range(0, len(distances), _LANES):
        these, their_columns = simd.load(old, at, _LANES), simd.load(old_columns, at, _LANES)
        ranks = simd.splat(0, np.int64, _LANES)
        for t in range(np.uint64(len(distances))):
            ranks = simd.where(follows(these, their_columns, old[t], old_columns[t]), ranks + 1, ranks)
        places = simd.scratch(np.uint64, _LANES)
        simd.store(places, 0, simd.convert(ranks, np.uint64))
        for t in range(min(_LANES, len(distances) - at)):
            distances[places[t]], columns[places[t]] = simd.item(old, at + t), simd.item(old_columns, at + t)
