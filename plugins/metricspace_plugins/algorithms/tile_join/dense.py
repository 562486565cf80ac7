"""The filter for L2 sketches of high dimension: every pair once, as an integer dot product.

Eight rows meet a slab of columns in registers, and no matrix of distances is stored. Each sum is minus half a
squared distance, so a pair passes if its sum plus either end's allowance is not negative.
"""

from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame, Placed, narrow
from metricspace_plugins.algorithms.tile_join.meetings import ScanSearch
from metricspace_plugins.algorithms.tile_join.panels import BOXED, Grid, Panels, pack
from metricspace_plugins.algorithms.tile_join.tree import build

_PANELS = 8
_POINTS = _PANELS * TILE
_ROWS = 8
# Eight sums of this many lanes fill half the registers.
_SLAB = {64: 32, 32: 8, 16: 4}[simd.REGISTER_BYTES]
_BLOCK = _ROWS * _SLAB
# Above half of any squared distance, yet safe to add to a sum that rounding left just over 0.
_EVERYTHING = 2.1e9
_LANE_NUMBERS = np.arange(_SLAB, dtype=np.int32)


class DenseSearch(ScanSearch):
    """Panels in k-d order, and the frame and grid that bring new queries to them."""

    def __init__(self, space: ms.Space, frame: Frame, grid: Grid, placed: Placed, order: np.ndarray) -> None:
        self.frame, self.grid = frame, grid
        tiles = self._tiles(space, placed, order)
        super().__init__(ms.Scan(_scan, NotImplemented, grid, exact=False), tiles)

    def arrange(self, space: ms.Space) -> ms.Tiles:
        assert space.sketch
        placed = self.frame.place(space, space.sketch)
        return self._tiles(space, placed, build(space, self.frame.rule, leading(placed)).order)

    def _tiles(self, space: ms.Space, placed: Placed, order: np.ndarray) -> ms.Tiles:
        panels, n = pack(space, self.grid, placed, order), len(order)
        firsts = np.arange(0, len(panels.lows), _PANELS)
        middles = np.add.reduceat(panels.lows.astype(np.float32) + panels.highs, firsts)
        centres = middles / np.diff(firsts, append=len(panels.lows))[:, None]
        return ms.Tiles(order, np.append(firsts * TILE, n), centres, panels)


def leading(placed: Placed) -> Placed:
    """A copy of the coordinates that decide the order."""
    return Placed(placed.columns[:BOXED].copy(), placed.margins)


@compiled.inline
def _allow(
    grid: Grid, panels: Panels, radii: np.ndarray, tile: int, allowances: np.ndarray, most: np.ndarray
) -> None:
    """Half the squared radius of each point of a tile, in integer units, and the greatest of each panel."""
    first = tile * _POINTS
    size = min(_POINTS, panels.size - first)
    radii, margins = radii[first:], panels.margins[first:]
    for at in range(np.uint64(size)):
        reach = max(radii[at] * grid.rule.scale * grid.rule.growth + margins[at], 0.0)
        allowances[at] = np.int32(min(0.5 * reach * reach + 1, _EVERYTHING)) if radii[at] >= 0 else 0
    for at in range(size, _POINTS):
        allowances[at] = 0
    for panel in range(_PANELS):
        most[panel] = simd.largest(simd.load(allowances, panel * TILE, TILE))


@compiled.inline
def _half_box_gap(left: Panels, right: Panels, a: int, b: int) -> float:
    """At most half the squared distance of any pair from two panels."""
    first = simd.convert(
        simd.maximum(simd.load(left.lows, a * BOXED, BOXED), simd.load(right.lows, b * BOXED, BOXED)),
        np.int32,
    )
    last = simd.convert(
        simd.minimum(simd.load(left.highs, a * BOXED, BOXED), simd.load(right.highs, b * BOXED, BOXED)),
        np.int32,
    )
    gaps = simd.convert(simd.maximum(first - last, 0), np.float32)
    return 0.4999 * simd.total(gaps * gaps) - 16


@compiled.inline
def _products(sums: Any, columns: Any, word: int) -> Any:
    return simd.add_pair_products(sums, columns, simd.recast(simd.splat(word, np.int32, _SLAB), np.int16))


@compiled.inline
def _spare(sums: Any, columns: Any, allowance: int) -> Any:
    return sums + simd.maximum(columns, allowance)


@compiled.inline
def _block(
    grid: Grid,
    left: Panels,
    right: Panels,
    row: int,
    column: int,
    rows_allow: np.ndarray,
    columns_allow: Any,
    out: np.ndarray,
) -> bool:
    """Whether any pair of eight rows and a slab passes. If so, `out` has all their sums."""
    pairs, stages = left.words.shape[1], len(grid.stages) - 1
    a, b = (row >> 5) * pairs * TILE + (row & 31), (column >> 5) * pairs * TILE + (column & 31)
    h, g = (row >> 5) * stages * TILE + (row & 31), (column >> 5) * stages * TILE + (column & 31)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(0, np.int32, _SLAB)
    for stage in range(stages):
        halves, own = simd.load(right.halves, g + stage * TILE, _SLAB), _eight(left.halves, h + stage * TILE)
        s0, s1, s2, s3 = (
            s0 + halves + own[0],
            s1 + halves + own[1],
            s2 + halves + own[2],
            s3 + halves + own[3],
        )
        s4, s5, s6, s7 = (
            s4 + halves + own[4],
            s5 + halves + own[5],
            s6 + halves + own[6],
            s7 + halves + own[7],
        )
        at, stop = simd.item(grid.stages, stage) * TILE, simd.item(grid.stages, stage + 1) * TILE
        while at < stop:
            slab, own = (
                simd.recast(simd.load(right.words, b + at, _SLAB), np.int16),
                _eight(left.words, a + at),
            )
            s0, s1 = _products(s0, slab, own[0]), _products(s1, slab, own[1])
            s2, s3 = _products(s2, slab, own[2]), _products(s3, slab, own[3])
            s4, s5 = _products(s4, slab, own[4]), _products(s5, slab, own[5])
            s6, s7 = _products(s6, slab, own[6]), _products(s7, slab, own[7])
            at += TILE
        own = _eight(rows_allow, 0)
        signs = _spare(s0, columns_allow, own[0]) & _spare(s1, columns_allow, own[1])
        signs &= _spare(s2, columns_allow, own[2]) & _spare(s3, columns_allow, own[3])
        signs &= _spare(s4, columns_allow, own[4]) & _spare(s5, columns_allow, own[5])
        signs &= _spare(s6, columns_allow, own[6]) & _spare(s7, columns_allow, own[7])
        if not simd.bits(signs >= 0):
            return False
    for place, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        simd.store(out, place * _SLAB, sums)
    return True


@compiled.inline
def _eight(array: np.ndarray, at: int) -> tuple[int, ...]:
    first = simd.item(array, at), simd.item(array, at + 1), simd.item(array, at + 2), simd.item(array, at + 3)
    return (
        *first,
        simd.item(array, at + 4),
        simd.item(array, at + 5),
        simd.item(array, at + 6),
        simd.item(array, at + 7),
    )


@compiled.inline
def _report(
    grid: Grid,
    left: Panels,
    right: Panels,
    meeting: compiled.Meeting,
    row: int,
    column: int,
    rows_allow: np.ndarray,
    columns_allow: Any,
    sums: np.ndarray,
) -> None:
    """Report the pairs of a block that pass."""
    hits, rows, count = simd.scratch(np.int64, _ROWS), 0, meeting.counts[0]
    real = simd.bits(simd.load(_LANE_NUMBERS, 0, _SLAB) < right.size - column)
    for place in range(_ROWS):
        hits[place] = real & simd.bits(
            _spare(simd.load(sums, place * _SLAB, _SLAB), columns_allow, rows_allow[place]) >= 0
        )
        rows |= np.int64(hits[place] != 0) << place
    rows &= (1 << min(_ROWS, left.size - row)) - 1
    while rows:
        place, rows = simd.lowest_bit(rows), rows & (rows - 1)
        lanes = hits[place] & (-1 << max(0, row + place + 1 - column) if meeting.same else -1)
        while lanes:
            lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
            distance = np.sqrt(max(-2.0 * simd.item(sums, place * _SLAB + lane), 0.0))
            margin = min(simd.item(left.margins, row + place), simd.item(right.margins, column + lane))
            meeting.left_found[count], meeting.right_found[count] = row + place, column + lane
            meeting.distances[count] = narrow(grid.rule, distance, margin)
            count += 1
    meeting.counts[0] = count


@compiled.scan
def _scan(left: Panels, right: Panels, grid: Grid, meeting: compiled.Meeting) -> None:
    left_allow, right_allow = simd.scratch(np.int32, _POINTS), simd.scratch(np.int32, _POINTS)
    left_most, right_most = simd.scratch(np.int32, _PANELS), simd.scratch(np.int32, _PANELS)
    sums = simd.scratch(np.int32, _BLOCK)
    _allow(grid, left, meeting.left_radii, meeting.left_tile, left_allow, left_most)
    _allow(grid, right, meeting.right_radii, meeting.right_tile, right_allow, right_most)
    left_first, right_first = meeting.left_tile * _PANELS, meeting.right_tile * _PANELS
    for b in range(min(_PANELS, len(right.words) - right_first)):
        for a in range(b + 1 if meeting.same else min(_PANELS, len(left.words) - left_first)):
            if _half_box_gap(left, right, left_first + a, right_first + b) > max(left_most[a], right_most[b]):
                continue
            first_row, first_column = (left_first + a) * TILE, (right_first + b) * TILE
            rows = min(TILE, left.size - first_row)
            pairs = rows * min(TILE, right.size - first_column)
            meeting.counts[2] += (pairs - rows) // 2 if meeting.same and a == b else pairs
            for lane in range(0, TILE, _SLAB):
                columns_allow, column = simd.load(right_allow, b * TILE + lane, _SLAB), first_column + lane
                for place in range(0, rows, _ROWS):
                    rows_allow, row = left_allow[a * TILE + place :], first_row + place
                    if _block(grid, left, right, row, column, rows_allow, columns_allow, sums):
                        _report(grid, left, right, meeting, row, column, rows_allow, columns_allow, sums)
