"""Picks the filter for a sketch from the shape of the data, by rough counts of processor cycles a point."""

import numpy as np

import metricspace as ms
from metricspace_plugins.algorithms.tile_join.dense import dense_join
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame
from metricspace_plugins.algorithms.tile_join.list_search import ListSearch
from metricspace_plugins.algorithms.tile_join.panels import BOXED, Panels, fit_grid, pack
from metricspace_plugins.algorithms.tile_join.principal import principal_axes
from metricspace_plugins.algorithms.tile_join.tree import Tree, build, is_blurred, plant, tiles_reached

LOW = 9
"""Up to this dimension the tree wins on any data."""
# Fewer points than this are swept in less time than it takes to study them.
_FEW = 1200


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
    if min(by_sweep, by_join) < by_tree:
        grid = fit_grid(frame.rule, rows)
        panels = pack(space, grid, rows, tree.order)
        if not _is_coarse(panels):
            sweeps = by_sweep < by_join + min(
                2500 + 40 * dimension, 9000
            )  # the join also pays for its rounds
            return ListSearch(frame, tree, grid, panels) if sweeps else dense_join(grid, panels, tree.order)
    usable = width <= BOXED and not is_blurred(tree)
    return ListSearch(frame, tree) if usable else ListSearch(*plant(space, sketch))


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
