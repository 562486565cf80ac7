"""Sorts points into k-d order, in place, with vector passes over their columns."""

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE

FAN = 16
"""The children of a node. A node of level h holds FAN**(h + 1) consecutive tiles."""

_LANES = 16
_LANE_NUMBERS = np.arange(_LANES, dtype=np.int32)


@compiled.inline
def middle(start: int, stop: int) -> int:
    """Where a run of tiles is cut: near its middle, and between whole nodes of the highest level."""
    unit = TILE
    while unit * FAN < stop - start:
        unit *= FAN
    return start + (stop - start + unit) // (2 * unit) * unit


@compiled.inline
def _widest_column(columns: np.ndarray, start: int, stop: int) -> int:
    """The column of most variance, in a sample of up to eight vectors."""
    best, widest = -1.0, 0
    step = max(_LANES, (stop - start) // 8)
    for column in range(len(columns)):
        values = compiled.row(columns, column)
        sums = squares = simd.splat(0.0, values, _LANES)
        count = 0
        for at in range(start, stop - _LANES + 1, step):
            gaps = simd.load(values, at, _LANES) - values[start]
            sums, squares, count = sums + gaps, simd.multiply_add(gaps, gaps, squares), count + _LANES
        spread = np.float64(simd.total(squares)) * count - np.float64(simd.total(sums)) ** 2
        if spread > best:
            best, widest = spread, column
    return widest


@compiled.inline
def _select(values: np.ndarray, rank: int, spare: np.ndarray) -> tuple[float, int]:
    """The value of a rank, and how many of its equals come before that rank. `spare` has two rows."""
    source, count = values, len(values)
    less, greater = compiled.row(spare, 0), compiled.row(spare, 1)
    lanes = simd.load(_LANE_NUMBERS, 0, _LANES)
    while True:
        a, b, c = source[count // 4], source[count // 2], source[3 * count // 4]
        pivot, below, above = max(min(a, b), min(max(a, b), c)), 0, 0
        for at in range(0, count, _LANES):
            vector, live = simd.load(source, at, _LANES), lanes < count - at
            below += simd.store_selected(less, below, vector, (vector < pivot) & live)
            above += simd.store_selected(greater, above, vector, (vector > pivot) & live)
        if rank < below:
            source, count = less, below
        elif rank >= count - above:
            source, rank, count = greater, rank - (count - above), above
        else:
            return pivot, rank - below


@compiled.inline
def _partition(
    values: np.ndarray, keys: np.ndarray, pivot: float, ties_until: int, spare: np.ndarray
) -> None:
    """Bring to the front, in order, the values whose key is below the pivot or an early tie with it."""
    left = right = 0
    lanes = simd.load(_LANE_NUMBERS, 0, _LANES)
    for at in range(0, len(values), _LANES):
        key, vector = simd.load(keys, at, _LANES), simd.load(values, at, _LANES)
        low = (key < pivot) | ((key == pivot) & (lanes < ties_until - at))
        left += simd.store_selected(values, left, vector, low)
        right += simd.store_selected(spare, right, vector, ~low)
    for at in range(0, right, _LANES):
        simd.store(values, left + at, simd.load(spare, at, _LANES))


@compiled.allocating
def split(
    meter: compiled.Meter, columns: np.ndarray, order: np.ndarray, n: int, start: int, stop: int, levels: int
) -> int:
    """Cut a run of tiles in two, and so on for at most `levels` levels. Returns the first cut."""
    spare, spare_order = (
        np.empty((2, stop - start + _LANES), columns.dtype),
        np.empty(stop - start + _LANES, np.int32),
    )
    runs, waiting, first_cut = simd.scratch(np.int64, 192), 3, middle(start, stop)
    runs[0], runs[1], runs[2] = start, stop, levels
    while waiting:
        waiting -= 3
        start, stop, levels = runs[waiting], runs[waiting + 1], runs[waiting + 2]
        if stop - start > TILE and levels:
            cut = middle(start, stop)
            _cut(columns, order, n, start, cut, stop, spare, spare_order)
            runs[waiting], runs[waiting + 1], runs[waiting + 2] = cut, stop, levels - 1
            runs[waiting + 3], runs[waiting + 4], runs[waiting + 5] = start, cut, levels - 1
            waiting += 6
            compiled.advance(meter, 0)
    return first_cut


@compiled.inline
def _cut(
    columns: np.ndarray,
    order: np.ndarray,
    n: int,
    start: int,
    cut: int,
    stop: int,
    spare: np.ndarray,
    spare_order: np.ndarray,
) -> None:
    widest = _widest_column(columns, start, min(stop, n))
    keys = compiled.row(columns, widest)[start:stop]
    pivot, ties = _select(keys, cut - start, spare)
    ties_until = 0
    while ties:
        ties -= keys[ties_until] == pivot
        ties_until += 1
    _partition(order[start:stop], keys, pivot, ties_until, spare_order)
    for step in range(len(columns)):
        column = widest + 1 + step  # the keys themselves move last
        column -= len(columns) if column >= len(columns) else 0
        _partition(compiled.row(columns, column)[start:stop], keys, pivot, ties_until, compiled.row(spare, 0))
