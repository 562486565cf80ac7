"""Picks the filter for a sketch from the shape of the data, by rough counts of processor cycles a point."""

import numpy as np

import metricspace as ms
from metricspace_plugins.algorithms.tile_join.dense import dense_join
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame
from metricspace_plugins.algorithms.tile_join.list_search import ListSearch
from metricspace_plugins.algorithms.tile_join.matrix import MOST_POINTS, all_sums
from metricspace_plugins.algorithms.tile_join.panels import BOXED, Panels, fit_grid, pack
from metricspace_plugins.algorithms.tile_join.principal import principal_axes
from metricspace_plugins.algorithms.tile_join.tree import Tree, build, is_blurred, plant, tiles_reached

LOW = 9
"""Up to this dimension the tree wins on any data."""
# Fewer points than this are swept in less time than it takes to study them.
_FEW = 1200
# From this width on, the sum of a pair is sooner stored than computed again.
_WIDE = 320


def searcher_for(space: ms.Space, sketch: ms.Sketch, k: int, *, for_queries: bool) -> ms.Searcher:
    """What should find k neighbours soonest, or for k=0 the pairs within a radius."""
    n, dimension = sketch.coordinates.shape
    if sketch.norm != "l2" or dimension <= LOW:
        return ListSearch(*plant(space, sketch))
    study = n >= _FEW or space.kernel is None
    turn = principal_axes(sketch.coordinates, k) if study else None
    frame = Frame.fit(sketch, np.float32, turn.axes if turn else None, columns=BOXED)
    placed, rows = frame.place(space, sketch)
    tree, width = build(space, frame.rule, placed), len(frame.ranking)

    # On principal axes, the dense kernel gives up on most blocks early.
    scan = n * ((min(width, 48 + width * (1 / 8 + turn.depth)) if turn else width) + 6) / 56
    by_sweep = scan + k * 400 if k or for_queries else np.inf
    by_join = np.inf if for_queries else scan / 2 + k * (900 + 14 * k + dimension)
    by_tree = 0 if width <= LOW else _by_tree(tree, k or 10) if width <= BOXED and study else np.inf
    grid = fit_grid(frame.rule, rows) if min(by_sweep, by_join) < by_tree else None
    if grid is None or _is_coarse(panels := pack(space, grid, rows, tree.order)):
        usable = width <= BOXED and not is_blurred(tree)
        return ListSearch(frame, tree) if usable else ListSearch(*plant(space, sketch))
    # The matrix skips no block, so it suits only points that do not fall into distant clusters.
    few_and_wide = k and not for_queries and _FEW // 2 < n <= MOST_POINTS and width >= _WIDE
    if few_and_wide and not (study and tiles_reached(tree, k) < len(tree.tiles) / 2):
        return ListSearch(frame, tree, grid, panels, all_sums(space, grid, panels))
    rounds = min(2500 + 40 * dimension, 9000)
    if by_sweep < by_join + rounds:
        return ListSearch(frame, tree, grid, panels)
    return dense_join(grid, panels, tree.order)


def _is_coarse(panels: Panels) -> bool:
    """Whether many tiles are so small that rounding to the grid would let all their pairs pass."""
    count = panels.size // TILE
    if count < 32:
        return False
    tiles = np.arange(0, count, count // 32)
    points = np.ascontiguousarray(panels.words[tiles[:, None], :, [0, 10, 21, 31]]).view(np.int16)
    spans = np.linalg.norm(points - points[:, :1].astype(np.float32), axis=2).max(axis=1)
    return bool(np.mean(spans < 20 * panels.margins[tiles * TILE]) > 0.07)


def _by_tree(tree: Tree, k: int) -> float:
    return tiles_reached(tree, k) * (36 + 3.2 * tree.tiles.shape[1]) + 250 * k
