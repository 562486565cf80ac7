"""Joins points of high dimension with themselves through the dense kernel, each pair once.

No matrix of distances is stored: a pair that passes is evaluated at once, and shrinks the radii of both ends.
"""

from functools import partial
from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.blocks import (
    BLOCK,
    ROWS,
    SLAB,
    SLAB_LANES,
    allowance,
    block,
    half_box_gap,
    spare,
)
from metricspace_plugins.algorithms.tile_join.frame import TILE, narrow
from metricspace_plugins.algorithms.tile_join.meetings import ScanSearch
from metricspace_plugins.algorithms.tile_join.panels import Grid, Panels

_PANELS = 8
_POINTS = _PANELS * TILE


def dense_join(grid: Grid, panels: Panels, order: np.ndarray) -> ScanSearch:
    """The panels, in tiles of eight, as a scan of lower bounds. It takes no new queries."""
    firsts = np.arange(0, len(panels.lows), _PANELS)
    middles = np.add.reduceat(panels.lows.astype(np.float32) + panels.highs, firsts)
    centres = middles / np.diff(firsts, append=len(panels.lows))[:, None]
    tiles = ms.Tiles(order, np.append(firsts * TILE, len(order)), centres, panels)
    return ScanSearch(
        ms.Scan(_scan, lambda _: tiles, grid, exact=False), tiles, partial(dense_join, grid, panels, order)
    )


@compiled.inline
def _allow(
    grid: Grid, panels: Panels, radii: np.ndarray, tile: int, allowances: np.ndarray, most: np.ndarray
) -> None:
    """Half the squared radius of each point of a tile, in integer units, and the greatest of each panel."""
    first = tile * _POINTS
    size = min(_POINTS, panels.size - first)
    radii, margins = radii[first:], panels.margins[first:]
    for at in range(np.uint64(size)):
        reach = radii[at] * grid.rule.scale * grid.rule.growth + margins[at]
        allowances[at] = allowance(reach * reach)
    for at in range(size, _POINTS):
        allowances[at] = 0
    for panel in range(_PANELS):
        most[panel] = simd.largest(simd.load(allowances, panel * TILE, TILE))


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
    hits, rows, count = simd.scratch(np.int64, ROWS), 0, meeting.counts[0]
    real = simd.bits(simd.load(SLAB_LANES, 0, SLAB) < right.size - column)
    for place in range(ROWS):
        hits[place] = real & simd.bits(
            spare(simd.load(sums, place * SLAB, SLAB), columns_allow, rows_allow[place]) >= 0
        )
        rows |= int(hits[place] != 0) << place
    rows &= (1 << min(ROWS, left.size - row)) - 1
    while rows:
        place, rows = simd.lowest_bit(rows), rows & (rows - 1)
        lanes = hits[place] & (-1 << max(0, row + place + 1 - column) if meeting.same else -1)
        while lanes:
            lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
            distance = np.sqrt(max(-2.0 * simd.item(sums, place * SLAB + lane), 0.0))
            margin = min(simd.item(left.margins, row + place), simd.item(right.margins, column + lane))
            meeting.left_found[count], meeting.right_found[count] = row + place, column + lane
            meeting.distances[count] = narrow(grid.rule, distance, margin)
            count += 1
    meeting.counts[0] = count


@compiled.scan
def _scan(left: Panels, right: Panels, grid: Grid, meeting: compiled.Meeting) -> None:
    left_allow, right_allow = simd.scratch(np.int32, _POINTS), simd.scratch(np.int32, _POINTS)
    left_most, right_most = simd.scratch(np.int32, _PANELS), simd.scratch(np.int32, _PANELS)
    sums = simd.scratch(np.int32, BLOCK)
    _allow(grid, left, meeting.left_radii, meeting.left_tile, left_allow, left_most)
    _allow(grid, right, meeting.right_radii, meeting.right_tile, right_allow, right_most)
    left_first, right_first = meeting.left_tile * _PANELS, meeting.right_tile * _PANELS
    for b in range(min(_PANELS, len(right.words) - right_first)):
        for a in range(b + 1 if meeting.same else min(_PANELS, len(left.words) - left_first)):
            if half_box_gap(left, right, left_first + a, right_first + b) > max(left_most[a], right_most[b]):
                continue
            first_row, first_column = (left_first + a) * TILE, (right_first + b) * TILE
            rows = min(TILE, left.size - first_row)
            pairs = rows * min(TILE, right.size - first_column)
            meeting.counts[2] += (pairs - rows) // 2 if meeting.same and a == b else pairs
            for lane in range(0, TILE, SLAB):
                columns_allow, column = simd.load(right_allow, b * TILE + lane, SLAB), first_column + lane
                for place in range(0, rows, ROWS):
                    rows_allow, row = left_allow[a * TILE + place :], first_row + place
                    if block(
                        grid,
                        left,
                        right,
                        row,
                        column,
                        rows_allow,
                        columns_allow,
                        sums,
                        None,
                    ):
                        _report(grid, left, right, meeting, row, column, rows_allow, columns_allow, sums)
