"""Runs the two passes on all cores, for the points themselves or for new queries."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.schedule import FEW_QUERIES
from metricspace_plugins.algorithms.tile_join.frame import TILE, Frame, Placed
from metricspace_plugins.algorithms.tile_join.panels import Grid, Panels, pack
from metricspace_plugins.algorithms.tile_join.passes import search_tiles
from metricspace_plugins.algorithms.tile_join.queries import Queries, Search, new_work
from metricspace_plugins.algorithms.tile_join.refine import new_side
from metricspace_plugins.algorithms.tile_join.single import one_at_a_time
from metricspace_plugins.algorithms.tile_join.sweep import Sweep
from metricspace_plugins.algorithms.tile_join.tree import Tree, nearest_tile
from metricspace_plugins.algorithms.tile_join.walk import new_walk

_NOTHING = np.empty(0, np.int32)
_ROUTED = 2**14
_ONE_TASK, _BRIEF = 10**5, 10**7


@dataclass
class ListSearch(ms.Searcher):
    """A tree, and the frame that brings new queries to it. With `panels`, the tree only orders the points."""

    frame: Frame
    tree: Tree
    grid: Grid | None = None
    panels: Panels | None = None
    matrix: np.ndarray | None = None
    """The panels' sums with each other, if there will be no new queries."""
    pivots: np.ndarray | None = None
    """The points whose distances are the sketch, if the metric has none."""

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        plan = partial(self._blocks, *self._arrange(space))
        with space.phase("search", total=space.rows):
            ms.run_blocks(space, answer, plan)

    def _blocks(
        self, queries: Queries, layout: Any, space: ms.Space, answer: ms.Answer, cores: int
    ) -> ms.Blocks:
        """A block is a run of tiles of queries."""
        tiles, threads = -(-space.rows // TILE), threading.local()
        group = 1 << (int(space.meter["batch"]) // (TILE * max(answer.k, 8))).bit_length()
        cells = (answer.k or 1000) * len(self.frame.centre) + (len(space) // 100 if self.panels else 0)
        # A loose sketch leaves any number of pairs to a kernel of unknown speed.
        bounded = space.kernel and (self.frame.tight or space.rows <= FEW_QUERIES)
        load = space.rows * cells if bounded else np.inf
        step = tiles if load <= _ONE_TASK else group * max(1, min(256, tiles // (16 * cores)) // group)
        answer.will_overwrite()

        def task(meter: compiled.Meter, start: int) -> None:
            if not hasattr(threads, "search"):
                threads.search = compiled.Table(self._new_search(meter, answer, queries, layout, group))
            search_tiles(meter, threads.search, start, min(start + step, tiles))

        def positions(starts: Any) -> np.ndarray:
            return np.concatenate(
                [np.arange(at * TILE, min((at + step) * TILE, space.rows)) for at in starts]
            )

        return ms.Blocks(
            [range(0, tiles, step)], task, queries.side.order, positions, layout=step, brief=load <= _BRIEF
        )

    def single(self, space: ms.Space, answer: ms.Answer) -> Callable[[], None] | None:
        if not space.sketch:
            return None
        answer.will_overwrite()
        search = self._new_search(space.meter, answer, *self._arrange(space), 1)
        return one_at_a_time(space, self.frame, self.tree, search)

    def _new_search(
        self, meter: compiled.Meter, answer: ms.Answer, queries: Queries, layout: Any, group: int
    ) -> Search:
        found, rule = answer.collector(), (self.grid or self.tree).rule
        if answer.k:  # each row finds its own neighbours, so that no two threads write to one
            found = found._replace(symmetric=0)
        work = new_work(answer.k * (3 if rule.looseness else 1), self.frame.dtype, meter["batch"], group)
        if self.grid and self.panels:
            sweep = Sweep(self.grid, layout, self.panels, _NOTHING if self.matrix is None else self.matrix)
            return Search(found, rule, self.tree.order, queries, work, None, sweep)
        return Search(found, rule, self.tree.order, queries, work, new_walk(self.tree, layout), None)

    def _arrange(self, space: ms.Space) -> tuple[Queries, Any]:
        """The queries, and their tiles or panels. New ones are sorted by home, so that a tile's are close."""
        if space.queries is None:
            queries = Queries(
                (self.panels or self.tree).margins[: len(space)], _NOTHING, new_side(self.tree.order)
            )
            return queries, self.panels or self.tree.tiles
        n, sketch = space.rows, space.sketch
        if sketch is None:
            with space.phase("pivots"):
                sketch = ms.Sketch(space.distances(np.arange(n)[:, None], self.pivots), "max")
        placed, rows = self.frame.place(space, sketch)
        homes = np.empty(n, np.int32)
        space.map(
            lambda _, at: _route(self.tree, placed, homes[at : at + _ROUTED], at),
            range(0, n, _ROUTED),
            brief=n < 2048,
        )
        order = np.argsort(homes).astype(np.int32)
        if self.grid:
            panels = pack(space, self.grid, rows, order)
            return Queries(panels.margins[:n], homes[order], new_side(order)), panels
        columns = placed.columns
        columns[:, :n] = columns.take(order, axis=1)
        tiles = compiled.aligned((columns.shape[1] // TILE, len(columns), TILE), columns.dtype)
        tiles[:] = columns.reshape(len(columns), -1, TILE).swapaxes(0, 1)
        return Queries(placed.margins[order], homes[order], new_side(order)), tiles


@compiled.allocating
def _route(tree: Tree, placed: Placed, homes: np.ndarray, start: int) -> None:
    point = np.empty(tree.tiles.shape[1], tree.tiles.dtype)
    for query in range(len(homes)):
        for column in range(len(point)):
            point[column] = placed.columns[column, start + query]
        homes[query] = nearest_tile(tree, point)
