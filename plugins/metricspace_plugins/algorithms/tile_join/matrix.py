"""The dense kernel's sums for every pair of a few long vectors, each pair computed once.

A sweep that reads them has the join's symmetry, yet evaluates little more than k pairs a point.
"""

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.blocks import BLOCK, ROWS, SLAB, allowance, block
from metricspace_plugins.algorithms.tile_join.frame import TILE
from metricspace_plugins.algorithms.tile_join.panels import Grid, Panels

MOST_POINTS = 4096
"""Their matrix takes 64 MiB."""


def all_sums(space: ms.Space, grid: Grid, panels: Panels) -> np.ndarray:
    """A flat array, to be read at `cell`."""
    count = len(panels.words)
    matrix = compiled.aligned(((count * TILE) ** 2,), np.int32)
    table = compiled.Table((grid, panels, matrix))
    space.map(lambda _, panel: _fill(table, panel), range(count), brief=True)
    return matrix


@compiled.inline
def cell(panels: Panels, row: int, column: int) -> int:
    """Where the sum of two positions lies. That of the next row lies `TILE` further."""
    return (((row >> 5) * len(panels.words) + (column >> 5)) * TILE + (row & 31)) * TILE + (column & 31)


@compiled.jit
def _fill(table: compiled.Table, panel: int) -> None:
    """The sums of a panel with itself and every later one, both ways round."""
    grid, panels, matrix = compiled.contents(table)
    sums, allowances, first = simd.scratch(np.int32, BLOCK), simd.scratch(np.int32, ROWS), panel * TILE
    allowances.fill(allowance(np.inf))
    nothing = simd.splat(0, np.int32, SLAB)
    for column in range(first, len(panels.words) * TILE, SLAB):
        for row in range(first, first + TILE, ROWS):
            upcoming = (column | 31) + 1 + (2 * row & 31)
            block(grid, panels, panels, row, column, allowances, nothing, sums, upcoming)
            at, mirrored = cell(panels, row, column), np.uint64(cell(panels, column, row))
            for place in range(ROWS):
                simd.store(matrix, at + place * TILE, simd.load(sums, place * SLAB, SLAB))
            for lane in range(SLAB):
                for place in range(ROWS):
                    matrix[mirrored + np.uint64(lane * TILE + place)] = simd.item(sums, place * SLAB + lane)
