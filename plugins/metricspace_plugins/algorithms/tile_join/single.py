"""Takes one new vector from its sketch to its neighbours in a single compiled call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import Frame, Rows, Rule, move
from metricspace_plugins.algorithms.tile_join.panels import Room, fill_panels, new_room
from metricspace_plugins.algorithms.tile_join.passes import search_tiles
from metricspace_plugins.algorithms.tile_join.queries import Search
from metricspace_plugins.algorithms.tile_join.tree import Tree, nearest_tile

_LANES = 16


class _Route(NamedTuple):
    """The parts of the frame, and the query after each step."""

    tree: Tree
    centre: np.ndarray
    axes: np.ndarray | None
    ranking: np.ndarray
    sketched: np.ndarray
    moved: np.ndarray
    turned: Rows
    room: Room


def one_at_a_time(space: ms.Space, frame: Frame, tree: Tree, search: Search) -> Callable[[], None]:
    """What `Searcher.single` returns. `search` is that of the space's one query."""
    sketch: Any = space.sketch
    sketched = sketch.coordinates.astype(np.float64, copy=False)
    turned = Rows.plain(np.empty((1, len(frame.ranking)), frame.dtype), np.empty(1, frame.dtype))
    steps = sketched, np.empty(sketched.shape, frame.dtype), turned, new_room(turned)
    route = _Route(tree, frame.centre, frame.axes, frame.ranking, *steps)
    run = partial(_search_one, space.meter, compiled.Table(search), compiled.Table(route))
    if sketched is space.queries and not sketch.noise:
        rule = frame.rule_for(sketch)
        return partial(run, rule.relative, rule.absolute)

    def ask() -> None:
        fresh = space.metric.sketch(space.queries)
        fresh = fresh if isinstance(fresh, ms.Sketch) else ms.Sketch(np.asarray(fresh))
        sketched[:] = fresh.coordinates
        rule = frame.rule_for(fresh)
        run(rule.relative, rule.absolute)

    return ask


@compiled.inline
def _turn(route: _Route, axes: Any, point: np.ndarray) -> None:
    moved, whole = compiled.row(route.moved, 0), len(route.centre) // _LANES * _LANES
    if axes is None:
        for column in range(len(moved)):
            point[column] = moved[route.ranking[column]]
        return
    for place in range(len(axes)):
        axis, sums = compiled.row(axes, place), simd.splat(0.0, moved, _LANES)
        for at in range(0, whole, _LANES):
            sums = simd.multiply_add(simd.load(axis, at, _LANES), simd.load(moved, at, _LANES), sums)
        point[place] = simd.total(sums)
        for at in range(whole, len(moved)):
            point[place] += axis[at] * moved[at]


@compiled.inline
def _lay_out(route: _Route, search: Search, walk: Any, sweep: Any) -> None:
    turned = route.turned
    if walk is not None:
        search.queries.margins[0] = turned.margins[0]
        for column in range(turned.values.shape[1]):
            walk.tiles[0, column, 0] = turned.values[0, column]
    if sweep is not None:
        order = search.queries.side.order
        fill_panels(sweep.grid, turned, order, route.room, sweep.queries, np.int64(0), np.int64(1))


@compiled.jit
def _search_one(
    meter: compiled.Meter, table: compiled.Table, steps: compiled.Table, relative: float, absolute: float
) -> None:
    search, route = compiled.contents(table), compiled.contents(steps)
    rule = route.tree.rule
    rule = Rule(rule.norm, rule.scale, rule.growth, relative, absolute, rule.clip, rule.looseness)
    move(rule, route.centre, route.sketched, route.moved, route.turned.margins)
    point = compiled.row(route.turned.values, 0)
    _turn(route, route.axes, point)
    _lay_out(route, search, search.walk, search.sweep)
    search.queries.homes[0] = nearest_tile(route.tree, point[: route.tree.tiles.shape[1]])
    search_tiles(meter, table, np.int64(0), np.int64(1))
