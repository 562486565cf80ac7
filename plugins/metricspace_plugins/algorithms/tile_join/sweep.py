"""Fills the lists of a tile of queries from every panel, through the dense kernel.

It meets each pair from both ends, unlike the dense join, but evaluates little more than k pairs a query. So
it serves new queries, and joins where k is large or n is small.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join import shortlist
from metricspace_plugins.algorithms.tile_join.blocks import (
    BLOCK,
    ROWS,
    SLAB,
    SLAB_LANES,
    allowance,
    block,
    half_box_gap,
)
from metricspace_plugins.algorithms.tile_join.frame import TILE
from metricspace_plugins.algorithms.tile_join.matrix import cell
from metricspace_plugins.algorithms.tile_join.panels import Grid, Panels
from metricspace_plugins.algorithms.tile_join.queries import Search, home, relieve

# Low enough that a lane with it asks for no block.
_IDLE = -1024


class Sweep(NamedTuple):
    grid: Grid
    queries: Panels
    points: Panels
    matrix: np.ndarray
    """The sums of all pairs, or else empty."""


@compiled.inline
def _allowance(threshold: float) -> int:
    return allowance(threshold) if threshold >= 0 else _IDLE


@compiled.jit
def sweep_panels(meter: compiled.Meter, search: Search, tile: int, keep: int) -> None:
    """Fill the lists of a tile's queries: with their `keep` nearest, or for 0 up to their thresholds."""
    (grid, queries, points, matrix), lists, first = search.sweep, search.work.lists, tile * TILE
    allowances, sums = simd.scratch(np.int32, TILE), simd.scratch(np.int32, BLOCK)
    for lane in range(TILE):
        allowances[lane] = _allowance(lists.thresholds[lane])
    nothing, start = simd.splat(_IDLE, np.int32, SLAB), home(search.queries, first)
    for step in range(2 * len(points.words)):
        panel = start ^ step  # outward through the k-d order
        if panel >= len(points.words):
            continue
        wanting = simd.bits(
            simd.convert(simd.load(allowances, 0, TILE), np.float32)
            >= half_box_gap(queries, points, tile, panel)
        )
        compiled.advance(meter, 0)
        for top in range(0, TILE, ROWS):
            lanes = simd.popcount(wanting >> top & (1 << ROWS) - 1)
            compiled.screen(meter, lanes * TILE)
            for column in range(panel * TILE, panel * TILE + TILE if lanes else 0, SLAB):
                upcoming = (start ^ (step + 1)) * TILE + (2 * top & 31)
                if len(matrix):
                    found, stride = matrix[cell(points, first + top, column) :], TILE
                elif block(
                    grid, queries, points, first + top, column, allowances[top:], nothing, sums, upcoming
                ):
                    found, stride = sums, SLAB
                else:
                    continue
                positions = simd.load(SLAB_LANES, 0, SLAB) + column
                for lane in range(top, top + ROWS):
                    keys = simd.maximum(
                        simd.convert(simd.load(found, (lane - top) * stride, SLAB), np.float32) * -2, 0
                    )
                    shortlist.append(
                        lists, lane, simd.where(positions < points.size, keys, np.inf), positions
                    )
                    if lists.counts[lane] >= lists.limits[lane] and lists.thresholds[lane] >= 0:
                        relieve(meter, search, first + lane, keep)
                        allowances[lane] = _allowance(lists.thresholds[lane])
