"""Rounds the points of an L2 frame to 16-bit integers, in the layout that the dense filter reads.

Their products are exact, and a processor makes twice as many at a time as in float32.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE, Rows, Rule

BOXED = 32
"""How many leading coordinates order the points, and have boxes."""

# No row is longer, so that half of any squared distance fits in 32 bits.
_LONGEST = 32_000.0
_OUTLIERS = 16
_LANES = 16
_AHEAD = 3
_WORDS_A_TASK = 2**17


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


class Room(NamedTuple):
    """Scratch for one row, before and after it is rounded."""

    values: np.ndarray
    integers: np.ndarray


def fit_grid(rule: Rule, rows: Rows) -> Grid:
    """The finest grid that holds all points but a few outliers. A row's margin tells its length."""
    margins, width = rows.margins, len(rows.ranking)
    rank = max(len(margins) - 1 - _OUTLIERS, len(margins) // 2)
    widest, usual = (
        min((float(margin) / 1.001 - rule.absolute) / rule.relative, rule.clip)
        for margin in (margins.max(), np.partition(margins, rank)[rank])
    )
    units, pairs = _LONGEST / max(min(widest, 4 * usual), 1e-10), (width + 1) // 2
    stages = [stage for stage in (8, 16, 32, 64, 128, 256, 512) if pairs > 16 and stage <= 0.7 * pairs]
    rounding = 1.02 * width**0.5 + 1
    return Grid(rule._replace(scale=rule.scale * units), units, rounding, np.array([0, *stages, pairs]))


def new_room(rows: Rows) -> Room:
    width = len(rows.ranking)
    return Room(np.zeros(width + _LANES), np.zeros(width + _LANES, np.uint16))


def pack(space: ms.Space, grid: Grid, rows: Rows, order: np.ndarray) -> Panels:
    """The points at `order`."""
    count, pairs = -(-len(order) // TILE), int(grid.stages[-1])
    words, halves = (
        compiled.aligned((count, pairs, TILE), np.int32),
        compiled.aligned((count, len(grid.stages) - 1, TILE), np.int32),
    )
    lows, highs = np.zeros((2, count, BOXED), np.int16)
    panels = Panels(words, halves, lows, highs, np.zeros(count * TILE), len(order))
    step = max(1, _WORDS_A_TASK // (pairs * TILE))

    def task(_: compiled.Meter, start: int) -> None:
        fill_panels(grid, rows, order, new_room(rows), panels, start, min(start + step, count))

    space.map(task, range(0, count, step), brief=True)
    return panels


@compiled.inline
def _read(grid: Grid, rows: Rows, source: int, ahead: int, values: np.ndarray) -> float:
    """Put a row's coordinates in `values`, and return its length. Meanwhile it fetches the row `ahead`."""
    row, clip, squares = compiled.row(rows.values, source), grid.rule.clip, simd.splat(0.0, values, _LANES)
    whole = len(row) // _LANES * _LANES
    for at in range(0, whole, _LANES):
        gaps = simd.convert(simd.load(row, at, _LANES), np.float64) - simd.load(rows.centre, at, _LANES)
        vector = simd.maximum(simd.minimum(gaps * rows.scale, clip), -clip)
        simd.store(values, at, vector)
        squares = simd.multiply_add(vector, vector, squares)
        simd.prefetch(rows.values, ahead * len(row) + at)
        simd.prefetch(rows.values, ahead * len(row) + at + _LANES // 2)
    square = simd.total(squares)
    simd.prefetch(rows.values, ahead * len(row) + whole)
    for at in range(np.uint64(whole), np.uint64(len(row))):
        values[at] = value = max(min((np.float64(row[at]) - rows.centre[at]) * rows.scale, clip), -clip)
        square += value * value
    return np.sqrt(square)


@compiled.inline
def _round(grid: Grid, rows: Rows, room: Room, length: float, words: np.ndarray, lane: int) -> None:
    """Store a row in a lane. One that is too long is pulled in along its ray, which shortens no bound."""
    factor, width = _LONGEST / max(length, _LONGEST / grid.units), len(rows.ranking)
    for at in range(0, width, _LANES):
        integers = simd.convert(simd.rint(simd.load(room.values, at, _LANES) * factor), np.int32)
        simd.store(room.integers, at, simd.convert(integers, np.uint16))
    for pair in range(width // 2):
        low = simd.item(room.integers, simd.item(rows.ranking, 2 * pair))
        high = simd.item(room.integers, simd.item(rows.ranking, 2 * pair + 1))
        words[np.uint64(pair), np.uint64(lane)] = np.int64(low) | np.int64(high) << 16
    if width % 2:
        words[width // 2, lane] = room.integers[rows.ranking[width - 1]]


@compiled.jit
def fill_panels(
    grid: Grid, rows: Rows, order: np.ndarray, room: Room, panels: Panels, start: int, stop: int
) -> None:
    """Fill some panels with their points. Lanes that are left over get zeros."""
    for panel in range(start, stop):
        words, first = panels.words[panel], panel * TILE
        for pair in range(len(words)):
            simd.store(words, pair * TILE, simd.splat(0, np.int32, TILE))
        for position in range(first, min(first + TILE, len(order))):
            source, ahead = order[position], order[min(position + _AHEAD, len(order) - 1)]
            _round(grid, rows, room, _read(grid, rows, source, ahead, room.values), words, position - first)
            panels.margins[position] = rows.margins[source] * grid.units + grid.rounding
        _measure(grid, panels, panel)


@compiled.inline
def _measure(grid: Grid, panels: Panels, panel: int) -> None:
    pairs, stages = panels.words.shape[1], len(grid.stages) - 1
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
