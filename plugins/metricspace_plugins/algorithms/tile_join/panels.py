"""Rounds the points of an L2 frame to 16-bit integers, in the layout that the dense filter reads.

Their products are exact, and a processor makes twice as many at a time as in float32.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.schedule import cut
from metricspace_plugins.algorithms.tile_join.frame import TILE, Placed, Rule

BOXED = 32
"""How many leading coordinates order the points, and have boxes."""

# No row is longer, so that half of any squared distance fits in 32 bits.
_LONGEST = 32_000.0
_OUTLIERS = 16


class Panels(NamedTuple):
    """A panel is a tile of the tree: 32 consecutive positions."""

    words: np.ndarray
    """(panel, pair of coordinates, lane) int32, each two int16."""
    halves: np.ndarray
    """(panel, stage, lane): minus half the squared length of the stage's coordinates."""
    lows: np.ndarray
    highs: np.ndarray
    """(panel, coordinate) int16."""
    margins: np.ndarray
    """By position, in integer units."""
    size: int


class Grid(NamedTuple):
    """What the points' panels share with those of queries."""

    rule: Rule
    """The frame's, with its scale in integer units."""
    units: float
    """Integer units to one of the frame."""
    rounding: float
    """What rounding both ends can add to a distance."""
    stages: np.ndarray
    """After how many pairs of coordinates the filter may give up on a block of pairs."""


def fit_grid(rule: Rule, placed: Placed) -> Grid:
    """The finest grid that holds all points but a few outliers."""
    columns = placed.columns[:, : len(placed.margins)]
    squares = np.einsum("ij,ij->j", columns, columns)
    rank = max(len(squares) - 1 - _OUTLIERS, len(squares) // 2)
    longest = min(float(squares.max()), 16 * float(np.partition(squares, rank)[rank])) ** 0.5
    units, pairs = _LONGEST / max(longest, 1e-10), (len(columns) + 1) // 2
    stages = [stage for stage in (8, 16, 32, 64, 128, 256, 512) if pairs > 16 and stage <= 0.7 * pairs]
    rounding = 1.02 * len(columns) ** 0.5 + 1
    return Grid(rule._replace(scale=rule.scale * units), units, rounding, np.array([0, *stages, pairs]))


def pack(space: ms.Space, grid: Grid, placed: Placed, order: np.ndarray) -> Panels:
    """The points at `order`. One that is too long is pulled in along its ray, which shortens no bound."""
    columns, n = placed.columns, len(order)
    count, pairs = columns.shape[1] // TILE, int(grid.stages[-1])
    sources, (factors, margins) = np.zeros(count * TILE, np.int32), np.zeros((2, count * TILE))
    sources[:n] = order
    _scale(grid, placed, sources[:n], np.empty(n), factors, margins)
    words, halves = (
        compiled.aligned((count, pairs, TILE), np.int32),
        compiled.aligned((count, len(grid.stages) - 1, TILE), np.int32),
    )
    lows, highs = np.zeros((2, count, BOXED), np.int16)
    panels = Panels(words, halves, lows, highs, margins, n)
    brief, step = columns.size < 2**19, max(1, 2**16 // (pairs * TILE))
    runs = cut(pairs, 1 if brief else 4 * space.workers)
    space.map(lambda _, run: _round(columns, sources, factors, words, *run), runs, brief=brief)
    space.map(
        lambda _, at: _measure(grid, panels, at, min(at + step, count)), range(0, count, step), brief=brief
    )
    return panels


@compiled.inline
def pack_first(grid: Grid, placed: Placed, panels: Panels) -> None:
    """`pack` one point again, into its own panel."""
    sources, factors = simd.scratch(np.int32, 1), simd.scratch(np.float64, 1)
    sources[0] = 0
    _scale(grid, placed, sources, simd.scratch(np.float64, 1), factors, panels.margins)
    _round(placed.columns, sources, factors, panels.words, np.int64(0), panels.words.shape[1])
    _measure(grid, panels, np.int64(0), np.int64(1))


@compiled.jit
def _scale(
    grid: Grid,
    placed: Placed,
    sources: np.ndarray,
    squares: np.ndarray,
    factors: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Give each position its factor and its margin. `squares` is scratch."""
    squares.fill(0)
    for column in range(len(placed.columns)):
        values = compiled.row(placed.columns, column)
        for at in range(np.uint64(len(squares))):
            squares[at] += np.float64(values[at]) * values[at]
    for at, source in enumerate(sources):
        factors[at] = _LONGEST / max(np.sqrt(squares[source]), _LONGEST / grid.units)
        margins[at] = placed.margins[source] * grid.units + grid.rounding


@compiled.jit
def _round(
    columns: np.ndarray, sources: np.ndarray, factors: np.ndarray, words: np.ndarray, start: int, stop: int
) -> None:
    for pair in range(start, stop):
        even, odd = (
            compiled.row(columns, 2 * pair),
            compiled.row(columns, min(2 * pair + 1, len(columns) - 1)),
        )
        kept = 0xFFFF if 2 * pair + 1 < len(columns) else 0
        for at in range(len(sources)):
            low, high = simd.item(even, sources[at]) * factors[at], simd.item(odd, sources[at]) * factors[at]
            words[at >> 5, pair, at & 31] = (np.int32(np.rint(low)) & 0xFFFF) | (
                np.int32(np.rint(high)) & kept
            ) << 16


@compiled.jit
def _measure(grid: Grid, panels: Panels, start: int, stop: int) -> None:
    pairs, stages = panels.words.shape[1], len(grid.stages) - 1
    for panel in range(start, stop):
        for stage in range(stages):
            squares = simd.splat(0, np.int32, TILE)
            for pair in range(grid.stages[stage], grid.stages[stage + 1]):
                words = simd.load(panels.words, (panel * pairs + pair) * TILE, TILE)
                squares = simd.add_pair_products(
                    squares, simd.recast(words, np.int16), simd.recast(words, np.int16)
                )
                if pair < BOXED // 2:
                    for column, values in ((2 * pair, words << 16 >> 16), (2 * pair + 1, words >> 16)):
                        panels.lows[panel, column] = simd.smallest(values)
                        panels.highs[panel, column] = simd.largest(values)
            simd.store(panels.halves, (panel * stages + stage) * TILE, 0 - (squares >> 1))
