"""A k-d tree whose leaves are tiles of 32 points, and whose nodes hold the boxes of 16 children.

Both are stored by coordinate, so that one point is tested against a whole tile, or all of a node's children,
in a few vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame, Placed, Rule, accumulate
from metricspace_plugins.algorithms.tile_join.split import FAN, split

_CELLS_A_RUN, _BRIEF = 2**15, 2**20
_PROBES = 12


class Tree(NamedTuple):
    """Position p is lane p % TILE of tile p // TILE. Child c of node v is node (or tile) FAN * v + c."""

    tiles: np.ndarray
    """(tile, coordinate, lane). The last tile is padded with infinity."""
    order: np.ndarray
    """The point at each position."""
    margins: np.ndarray
    """By position."""
    lows: np.ndarray
    highs: np.ndarray
    """(node, coordinate, child), level after level from the bottom. A missing child lies at infinity."""
    levels: np.ndarray
    """The first node of each level. The last level has only the root."""
    rule: Rule


def build(space: ms.Space, rule: Rule, placed: Placed) -> Tree:
    """The tree of points in a frame. It reorders `placed.columns` to match."""
    columns, n = placed.columns, len(placed.margins)
    dimension, padded = columns.shape
    order, brief = np.arange(padded, dtype=np.int32), columns.size <= _BRIEF

    def cut(levels: int) -> list[int]:
        return space.map(lambda meter, run: split(meter, columns, order, n, *run, levels), runs, brief=brief)

    runs = [(0, padded)]
    wanted = min(4 * space.workers, columns.size / _CELLS_A_RUN)
    while len(runs) < wanted and all(stop - start > TILE for start, stop in runs):
        runs = [half for (a, b), c in zip(runs, cut(1), strict=True) for half in ((a, c), (c, b))]
    runs.sort(key=lambda run: run[0] - run[1])
    cut(64)

    sizes = [-(-padded // (TILE * FAN))]
    while sizes[-1] > 1:
        sizes.append(-(-sizes[-1] // FAN))
    lows, highs = np.full((2, sum(sizes), dimension, FAN), np.inf, columns.dtype)
    tiles = compiled.aligned((padded // TILE, dimension, TILE), columns.dtype)
    levels = np.array([sum(sizes[:level]) for level in range(len(sizes))])
    tree = Tree(tiles, order[:n], np.empty_like(placed.margins), lows, highs, levels, rule)
    space.map(lambda _, run: _fill_tiles(tree, placed, *run), runs, brief=brief)
    _fill_levels(tree)
    return tree


def plant(space: ms.Space, sketch: ms.Sketch) -> tuple[Frame, Tree]:
    """A frame for a sketch, and the tree in it: in float32, unless that blurs too many points together."""
    for dtype in (np.float32, np.float64):
        frame = Frame.fit(sketch, dtype)
        tree = build(space, frame.rule, frame.place(space, sketch)[0])
        if sketch.error > 2**-24 or not is_blurred(tree):
            break
    return frame, tree


@compiled.inline
def tile_keys(tree: Tree, tile: int, point: np.ndarray) -> Any:
    """The key from a point to each lane of a tile."""
    keys, at = simd.splat(0.0, point, TILE), tile * len(point) * TILE
    for column in range(len(point)):
        keys = accumulate(
            tree.rule.norm, keys, simd.load(tree.tiles, at + column * TILE, TILE) - point[column]
        )
    return keys


@compiled.inline
def child_keys(tree: Tree, node: int, point: np.ndarray) -> Any:
    """The key from a point to the box of each child of a node, which counts from the first of all levels."""
    keys = simd.splat(0.0, point, FAN)
    for column in range(len(point)):
        at = (node * len(point) + column) * FAN
        low, high = simd.load(tree.lows, at, FAN), simd.load(tree.highs, at, FAN)
        keys = accumulate(
            tree.rule.norm, keys, simd.maximum(low, simd.minimum(high, point[column])) - point[column]
        )
    return keys


@compiled.inline
def least_lane(keys: Any) -> int:
    return simd.lowest_bit(simd.bits(keys == simd.smallest(keys)))


@compiled.inline
def nearest_tile(tree: Tree, point: np.ndarray) -> int:
    """The tile that a greedy descent from the root ends in."""
    node = 0
    for level in range(len(tree.levels) - 1, -1, -1):
        node = node * FAN + least_lane(child_keys(tree, tree.levels[level] + node, point))
    return node


@compiled.jit
def _fill_tiles(tree: Tree, placed: Placed, start: int, stop: int) -> None:
    dimension = len(placed.columns)
    for tile in range(start // TILE, stop // TILE):
        for column in range(dimension):
            values = simd.load(compiled.row(placed.columns, column), tile * TILE, TILE)
            simd.store(tree.tiles, (tile * dimension + column) * TILE, values)
            tree.lows[tile // FAN, column, tile % FAN] = simd.smallest(values)
            tree.highs[tile // FAN, column, tile % FAN] = simd.largest(
                simd.where(values < np.inf, values, -np.inf)
            )
    for position in range(start, min(stop, len(tree.order))):
        tree.margins[position] = placed.margins[tree.order[position]]


@compiled.jit
def _fill_levels(tree: Tree) -> None:
    dimension = tree.tiles.shape[1]
    for level in range(len(tree.levels) - 1):
        for child in range(tree.levels[level + 1] - tree.levels[level]):
            parent = tree.levels[level + 1] + child // FAN
            for column in range(dimension):
                at = ((tree.levels[level] + child) * dimension + column) * FAN
                highs = simd.load(tree.highs, at, FAN)
                tree.lows[parent, column, child % FAN] = simd.smallest(simd.load(tree.lows, at, FAN))
                tree.highs[parent, column, child % FAN] = simd.largest(
                    simd.where(highs < np.inf, highs, -np.inf)
                )


@compiled.jit
def is_blurred(tree: Tree) -> bool:
    """Whether many tiles are too small, beside their margins, to be filtered."""
    count, dimension = 0, tree.tiles.shape[1]
    for tile in range(len(tree.tiles)):
        square = 0.0
        for column in range(dimension):
            square += (
                tree.highs[tile // FAN, column, tile % FAN] - tree.lows[tile // FAN, column, tile % FAN]
            ) ** 2
        # Distinct points that float32 made one look like true copies, so those count too.
        count += np.sqrt(square) < (4 + dimension) * tree.margins[tile * TILE]
    return (TILE * count) ** 2 > 100 * len(tree.order) + 10**6  # at worst their points all meet each other


def tiles_reached(tree: Tree, k: int) -> float:
    """How many tiles a point's search for k neighbours must open, judged from a few points."""
    n, tiles, dtype = len(tree.order), len(tree.tiles), tree.tiles.dtype
    boxes, reached = np.empty(-(-tiles // FAN) * FAN, dtype), 0
    count = min(tiles, 16 + k)
    keys, rank = np.empty(count * TILE, dtype), min(k, count * TILE - 1)
    for position in range(0, n, -(-n // _PROBES)):
        point = tree.tiles[position // TILE, :, position % TILE].copy()
        _box_keys(tree, point, boxes)
        _point_keys(tree, point, boxes.argpartition(count - 1)[:count], keys)
        keys.partition(rank)
        reached += int(np.count_nonzero(boxes <= min(keys[rank], 1e38)))
    return reached / _PROBES


@compiled.jit
def _box_keys(tree: Tree, point: np.ndarray, keys: np.ndarray) -> None:
    for node in range(len(keys) // FAN):
        simd.store(keys, node * FAN, child_keys(tree, node, point))


@compiled.jit
def _point_keys(tree: Tree, point: np.ndarray, tiles: np.ndarray, keys: np.ndarray) -> None:
    for at in range(len(tiles)):
        simd.store(keys, at * TILE, tile_keys(tree, tiles[at], point))
