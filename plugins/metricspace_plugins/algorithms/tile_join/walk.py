"""Fills the lists of a tile of queries from the tree.

The queries descend together, with one vector test of each box against all their thresholds. In a bottom node
they part, and each scans only the tiles in its own reach.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join import shortlist
from metricspace_plugins.algorithms.tile_join.frame import TILE, accumulate
from metricspace_plugins.algorithms.tile_join.queries import Search, home, relieve
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import Tree, child_keys, least_lane, tile_keys

_DEPTH = 8  # more levels than any tree has
_CHILDREN, _LANES = np.arange(FAN, dtype=np.int32), np.arange(TILE, dtype=np.int32)


class Walk(NamedTuple):
    """The tree, the queries in tiles like its own, and one thread's path."""

    tree: Tree
    tiles: np.ndarray
    points: np.ndarray
    """(lane, coordinate): the current tile of queries, by row."""
    path: np.ndarray
    """The open node of each level."""
    box_keys: np.ndarray
    """(level, child, lane): from each query to each child of those nodes."""
    nearest: np.ndarray
    """(level, child): the least of those keys that is in reach, or infinity once the child is visited."""


def new_walk(tree: Tree, tiles: np.ndarray) -> Walk:
    points, path = np.empty((TILE, tiles.shape[1]), tiles.dtype), np.empty(_DEPTH, np.int64)
    keys = compiled.aligned((_DEPTH, FAN, TILE), tiles.dtype), np.empty((_DEPTH, FAN), tiles.dtype)
    return Walk(tree, tiles, points, path, *keys)


@compiled.inline
def _visit(meter: compiled.Meter, search: Search, position: int, node: int, keep: int) -> None:
    """Scan the tiles of a bottom node that one query can reach."""
    tree, lists, lane = search.walk.tree, search.work.lists, position % TILE
    point = compiled.row(search.walk.points, lane)
    boxes = child_keys(tree, node, point)
    reached = simd.bits(boxes <= lists.thresholds[lane])
    if search.found.symmetric:  # earlier tiles have met this one from their side
        reached &= -1 << max(0, position // TILE - node * FAN)
    scanned = 0
    while reached:
        child = simd.lowest_bit(reached)
        if lists.counts[lane] < keep:  # nearest first, until there is a threshold
            child = least_lane(boxes)
            boxes = simd.where(simd.load(_CHILDREN, 0, FAN) == child, np.inf, boxes)
        reached &= ~(1 << child)
        tile, scanned = node * FAN + child, scanned + TILE
        shortlist.append(lists, lane, tile_keys(tree, tile, point), simd.load(_LANES, 0, TILE) + tile * TILE)
        if lists.counts[lane] >= lists.limits[lane]:
            relieve(meter, search, position, keep)
            reached &= simd.bits(boxes <= lists.thresholds[lane])
    compiled.screen(meter, scanned)


@compiled.inline
def _open(walk: Walk, thresholds: np.ndarray, tile: int, level: int, node: int) -> None:
    """Put a node on the path, and measure its children."""
    tree, dimension, limits = walk.tree, walk.tiles.shape[1], simd.load(thresholds, 0, TILE)
    walk.path[level] = node
    simd.store(walk.nearest, level * FAN, simd.splat(np.inf, walk.nearest, FAN))
    for child in range(min(FAN, tree.levels[level] - tree.levels[level - 1] - node * FAN)):
        keys = simd.splat(0.0, tree.tiles, TILE)
        for column in range(dimension):
            at = ((tree.levels[level] + node) * dimension + column) * FAN + child
            values = simd.load(walk.tiles, (tile * dimension + column) * TILE, TILE)
            inside = simd.maximum(simd.minimum(values, simd.item(tree.highs, at)), simd.item(tree.lows, at))
            keys = accumulate(tree.rule.norm, keys, inside - values)
        if simd.bits(keys <= limits):
            simd.store(walk.box_keys, (level * FAN + child) * TILE, keys)
            walk.nearest[level, child] = simd.smallest(simd.where(keys <= limits, keys, np.inf))


@compiled.inline
def _next_child(walk: Walk, thresholds: np.ndarray, level: int, first_tile: int) -> tuple[int, int]:
    """The nearest unvisited child of a level's open node, and the lanes that still reach it: 0 for none."""
    keys = simd.load(walk.nearest, level * FAN, FAN)
    while simd.bits(keys < np.inf):
        child = least_lane(keys)
        keys = simd.where(simd.load(_CHILDREN, 0, FAN) == child, np.inf, keys)
        simd.store(walk.nearest, level * FAN, keys)
        node, boxes = (
            walk.path[level] * FAN + child,
            simd.load(walk.box_keys, (level * FAN + child) * TILE, TILE),
        )
        lanes = simd.bits(boxes <= simd.load(thresholds, 0, TILE))
        if lanes and (node + 1) << (4 * level) > first_tile:
            return node, lanes
    return 0, 0


@compiled.jit
def walk_tree(meter: compiled.Meter, search: Search, tile: int, keep: int) -> None:
    """Fill the lists of a tile's queries: with their `keep` nearest, or for 0 up to their thresholds."""
    walk, thresholds = search.walk, search.work.lists.thresholds
    for column in range(walk.tiles.shape[1]):
        for lane in range(TILE):
            walk.points[lane, column] = walk.tiles[tile, column, lane]
    level = top = len(walk.tree.levels) - 1
    node, lanes = -1, simd.bits(simd.load(thresholds, 0, TILE) >= 0)  # first each query visits its home
    while lanes:
        while lanes:
            position, lanes = tile * TILE + simd.lowest_bit(lanes), lanes & (lanes - 1)
            start = home(search.queries, position) // FAN
            if node != start:
                _visit(meter, search, position, start if node < 0 else node, keep)
        compiled.advance(meter, 0)
        opening, node = node < 0, 0
        while 0 < level <= top and not lanes:  # on to the next bottom node in reach
            if opening:
                _open(walk, thresholds, tile, level, node)
            node, lanes = _next_child(walk, thresholds, level, tile if search.found.symmetric else 0)
            opening = lanes != 0 and level > 1
            if opening:
                level, lanes = level - 1, 0
            elif not lanes:
                level += 1
