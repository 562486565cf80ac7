"""Runs the tree's walks on all cores, for its own points or for new queries."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame, Placed, Rule, move
from metricspace_plugins.algorithms.tile_join.refine import new_batch, new_candidates, new_side
from metricspace_plugins.algorithms.tile_join.shortlist import new_shortlists
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import Tree, child_keys, least_lane
from metricspace_plugins.algorithms.tile_join.walk import DEPTH, Queries, Search, Work, search_tiles

_NO_HOMES = np.empty(0, np.int32)


@dataclass
class TreeSearch(ms.Searcher):
    """A tree, and the frame that brings new queries to it."""

    frame: Frame
    tree: Tree

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        queries = own_queries(self.tree) if space.queries is None else self._arrange(space)
        tiles, threads, batch = len(queries.tiles), threading.local(), int(space.meter["batch"])
        group = 1 << (batch // (TILE * max(answer.k, 8))).bit_length()
        step = group * max(1, min(256, tiles // (16 * space.workers)) // group)
        answer.will_overwrite()

        def task(meter: compiled.Meter, start: int) -> None:
            if not hasattr(threads, "search"):
                found = answer.collector()
                # Each row finds its own neighbours, so that no two threads write to one.
                found = found._replace(symmetric=0 if answer.k else found.symmetric)
                threads.search = Search(
                    found, self.tree, queries, new_work(self.tree, answer.k, batch, group)
                )
            search_tiles(meter, threads.search, start, min(start + step, tiles))

        with space.phase("search", total=space.rows):
            if space.rows * (answer.k or 1000) * self.tree.tiles.shape[1] <= 20_000 and space.kernel:
                step = tiles
            space.map(
                task, range(0, tiles, step), brief=step == tiles and bool(answer.k) and bool(space.kernel)
            )

    def single(self, space: ms.Space, answer: ms.Answer) -> Callable[[], None] | None:
        if self.frame.axes is not None or not space.sketch:
            return None
        meter, sketch, frame = space.meter, space.sketch, self.frame
        answer.will_overwrite()
        work = new_work(self.tree, answer.k, meter["batch"], 1)
        search = Search(answer.collector(), self.tree, self._arrange(space), work)
        coordinates = sketch.coordinates.astype(np.float64, copy=False)
        table = compiled.Table((search, frame.centre, coordinates))
        if coordinates is space.queries and not sketch.noise:
            return partial(_search_one, meter, table, frame.rule.absolute)

        def ask() -> None:
            fresh = space.metric.sketch(space.queries)
            fresh = fresh if isinstance(fresh, ms.Sketch) else ms.Sketch(np.asarray(fresh))
            coordinates[:] = fresh.coordinates
            _search_one(meter, table, frame.rule_for(fresh).absolute)

        return ask

    def _arrange(self, space: ms.Space) -> Queries:
        """Queries in the order of the tiles that they fall in, so that those of a tile walk together."""
        assert space.sketch
        placed, n = self.frame.place(space, space.sketch), space.rows
        nearest_tiles = np.empty(n, np.int32)
        step = 2**14
        space.map(
            lambda _, at: _route(self.tree, placed, nearest_tiles[at : at + step], at),
            range(0, n, step),
            brief=n < 2048,
        )
        order = np.argsort(nearest_tiles).astype(np.int32)
        columns = placed.columns
        columns[:, :n] = columns.take(order, axis=1)
        tiles = compiled.aligned((columns.shape[1] // TILE, len(columns), TILE), columns.dtype)
        tiles[:] = columns.reshape(len(columns), -1, TILE).swapaxes(0, 1)
        return Queries(tiles, placed.margins[order], nearest_tiles[order] // FAN, new_side(order))


def own_queries(tree: Tree) -> Queries:
    return Queries(tree.tiles, tree.margins, _NO_HOMES, new_side(tree.order))


def new_work(tree: Tree, k: int, batch: int, group: int) -> Work:
    """Scratch for searches of k neighbours that evaluate `group` tiles of queries at once."""
    dtype, dimension = tree.tiles.dtype, tree.tiles.shape[1]
    lists = new_shortlists(k + 1, dtype)
    room = max(group * lists.keys.size, batch + lists.keys.shape[1])
    points, box_keys = np.empty((TILE, dimension), dtype), compiled.aligned((DEPTH, FAN, TILE), dtype)
    listed, ends = np.full(group * TILE, -1.0, dtype), np.empty(group * TILE, np.int64)
    return Work(
        lists, points, box_keys, listed, ends, new_candidates(room), np.zeros(1, np.int64), new_batch(room)
    )


@compiled.inline
def nearest_tile(tree: Tree, point: np.ndarray) -> int:
    """The tile that a greedy descent from the root ends in."""
    node = 0
    for level in range(len(tree.levels) - 1, -1, -1):
        node = node * FAN + least_lane(child_keys(tree, tree.levels[level] + node, point))
    return node


@compiled.allocating
def _route(tree: Tree, placed: Placed, tiles: np.ndarray, start: int) -> None:
    point = np.empty(len(placed.columns), placed.columns.dtype)
    for query in range(len(tiles)):
        for column in range(len(point)):
            point[column] = placed.columns[column, start + query]
        tiles[query] = nearest_tile(tree, point)


@compiled.jit
def _search_one(meter: compiled.Meter, table: compiled.Table, absolute: float) -> None:
    search, centre, coordinates = compiled.contents(table)
    rule, queries, points = search.tree.rule, search.queries, search.work.points
    rule = Rule(rule.norm, rule.scale, rule.growth, rule.relative, absolute, rule.clip)
    move(rule, centre, coordinates, points, queries.margins)
    for column in range(len(centre)):
        queries.tiles[0, column, 0] = points[0, column]
    queries.homes[0] = nearest_tile(search.tree, compiled.row(points, 0)) // FAN
    search_tiles(meter, search, np.int64(0), np.int64(1))
