"""Picks the filter for a sketch, the tree or the dense one, from the shape of the data."""

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.dense import DenseSearch, leading
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame
from metricspace_plugins.algorithms.tile_join.panels import BOXED, fit_grid
from metricspace_plugins.algorithms.tile_join.principal import principal_axes
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import (
    Tree,
    build,
    child_keys,
    is_blurred,
    plant,
    tile_keys,
)
from metricspace_plugins.algorithms.tile_join.tree_search import TreeSearch

# Up to this dimension the tree wins on any data.
_LOW = 10
_PROBES = 16


def searcher_for(space: ms.Space, sketch: ms.Sketch, k: int) -> ms.Searcher:
    """The filter that should find k neighbours soonest."""
    if sketch.norm != "l2" or sketch.coordinates.shape[1] <= _LOW:
        return TreeSearch(*plant(space, sketch))
    axes = principal_axes(sketch.coordinates)
    frame = Frame.fit(sketch, np.float32, axes)
    placed = frame.place(space, sketch)
    tree, whole = build(space, frame.rule, leading(placed)), len(placed.columns) <= BOXED
    if is_blurred(tree, 0.0):
        return TreeSearch(*plant(space, sketch))
    if whole and (len(placed.columns) <= _LOW or _tree_is_faster(tree, k)):
        return TreeSearch(frame, tree)
    grid = fit_grid(frame.rule, placed)
    if is_blurred(tree, grid.rounding / grid.units):
        return TreeSearch(frame, tree if whole else build(space, frame.rule, placed))
    return DenseSearch(space, frame, grid, placed, tree.order)


def _tree_is_faster(tree: Tree, k: int) -> bool:
    """Compare rough counts of cycles a point, from how many tiles a few points would reach."""
    n, (tiles, dimension, _) = len(tree.order), tree.tiles.shape
    boxes, reached = np.empty(-(-tiles // FAN) * FAN, np.float32), 0
    for position in np.linspace(0, n - 1, _PROBES).astype(int):
        point = tree.tiles[position // TILE, :, position % TILE].copy()
        _box_keys(tree, point, boxes)
        count = min(tiles, 16 + k)
        keys = np.empty(count * TILE, np.float32)
        _point_keys(tree, point, np.argpartition(boxes, count - 1)[:count], keys)
        rank = min(k, len(keys) - 1)
        reached += np.count_nonzero(boxes <= min(np.partition(keys, rank)[rank], 1e38))
    by_tree = reached / _PROBES * (30 + 2.2 * dimension) + 150 * k
    return by_tree < n / 2 * (dimension + 6) / 56 + 1000 * k


@compiled.jit
def _box_keys(tree: Tree, point: np.ndarray, keys: np.ndarray) -> None:
    for node in range(len(keys) // FAN):
        simd.store(keys, node * FAN, child_keys(tree, node, point))


@compiled.jit
def _point_keys(tree: Tree, point: np.ndarray, tiles: np.ndarray, keys: np.ndarray) -> None:
    for at in range(len(tiles)):
        simd.store(keys, at * TILE, tile_keys(tree, tiles[at], point))
