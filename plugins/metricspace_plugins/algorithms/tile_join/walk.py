"""Searches the tree for a tile of queries at a time.

For k neighbours, a first walk lists each query's nearest by the sketch alone, and those are evaluated. If the
true radius then reaches past what was listed, as it does where the sketch is loose, a second walk finds the
rest. A radius search is that second walk alone.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join import shortlist
from metricspace_plugins.algorithms.tile_join.frame import (
    TILE,
    accumulate,
    distance_of,
    key_of,
    narrow,
    widen,
)
from metricspace_plugins.algorithms.tile_join.refine import Candidates, Side, check, refine, refresh
from metricspace_plugins.algorithms.tile_join.shortlist import Shortlists
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import Tree, child_keys, least_lane, tile_keys

DEPTH = 8
"""More levels than any tree has."""

_PATH_CHILDREN = DEPTH * FAN


class Queries(NamedTuple):
    """Queries in tiles, as a tree has its points."""

    tiles: np.ndarray
    margins: np.ndarray
    homes: np.ndarray
    """The bottom node at which each starts. Empty if the queries are the tree's own points."""
    side: Side


class Work(NamedTuple):
    """One thread's scratch."""

    lists: Shortlists
    points: np.ndarray
    """(lane, coordinate): the tile of queries, by row."""
    box_keys: np.ndarray
    """(level, child, lane): for the nodes on the current path."""
    listed: np.ndarray
    """For each query of a group of tiles: the key up to which its first walk evaluated everything."""
    ends: np.ndarray
    """Likewise: where its pairs end in the batch."""
    candidates: Candidates
    waiting: np.ndarray
    """How many candidates there are."""
    batch: compiled.Batch


class Search(NamedTuple):
    """All that stays the same during one thread's walks."""

    found: compiled.Collector
    tree: Tree
    queries: Queries
    work: Work


@compiled.inline
def _is_join(search: Search) -> bool:
    return len(search.queries.homes) == 0


@compiled.inline
def _home(search: Search, position: int) -> int:
    return position // (TILE * FAN) if _is_join(search) else search.queries.homes[position]


@compiled.inline
def _slot(search: Search, position: int) -> int:
    """A query's place in its group of tiles, whose size is a power of two."""
    return position & (len(search.work.listed) - 1)


@compiled.inline
def _reachable_key(search: Search, position: int) -> float:
    rule, queries = search.tree.rule, search.queries
    return key_of(rule, widen(rule, queries.side.radii[position], queries.margins[position]))


@compiled.jit
def _refine(meter: compiled.Meter, search: Search) -> None:
    work, side = search.work, search.queries.side
    right = Side(search.tree.order, side.radii, side.rivals)
    refine(meter, search.found, side, right, work.candidates, work.waiting[0], work.batch)
    work.waiting[0] = 0


@compiled.jit
def _pass_on(meter: compiled.Meter, search: Search, position: int) -> None:
    """Empty a query's list into the candidates, less itself and what it has met already."""
    work, lane, rule = search.work, position % TILE, search.tree.rule
    keys, others = compiled.row(work.lists.keys, lane), compiled.row(work.lists.positions, lane)
    listed, margin, count = (
        work.listed[_slot(search, position)],
        search.queries.margins[position],
        work.waiting[0],
    )
    itself = position if _is_join(search) else -1
    first = position if search.found.symmetric else 0
    for entry in range(work.lists.counts[lane]):
        work.candidates.left[count], work.candidates.right[count] = position, others[entry]
        work.candidates.floors[count] = narrow(rule, distance_of(rule, keys[entry]), margin)
        count += (keys[entry] > listed) & (others[entry] != itself) & (others[entry] >= first)
    work.lists.counts[lane], work.waiting[0] = 0, count
    if count >= meter.batch:
        _refine(meter, search)
    work.lists.thresholds[lane] = _reachable_key(search, position)


@compiled.inline
def _visit(meter: compiled.Meter, search: Search, position: int, node: int, keep: int) -> None:
    """Scan the tiles of a bottom node that one query can reach."""
    tree, lists, lane = search.tree, search.work.lists, position % TILE
    point = compiled.row(search.work.points, lane)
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
        shortlist.append(lists, lane, tile_keys(tree, tile, point), tile * TILE)
        if lists.counts[lane] >= lists.limits[lane]:
            if keep:
                shortlist.tighten(meter, tree.rule, lists, lane, keep, search.queries.margins[position])
            else:
                _pass_on(meter, search, position)
            reached &= simd.bits(boxes <= lists.thresholds[lane])
    compiled.screen(meter, scanned)


_CHILDREN = np.arange(FAN, dtype=np.int32)


@compiled.inline
def _open(search: Search, tile: int, level: int, node: int, nearest: np.ndarray) -> None:
    """Note the key from each query to each child of a node, and each child's least that is in reach."""
    tree, dimension = search.tree, search.tree.tiles.shape[1]
    thresholds = simd.load(search.work.lists.thresholds, 0, TILE)
    children = min(FAN, tree.levels[level] - tree.levels[level - 1] - node * FAN)
    simd.store(nearest, level * FAN, simd.splat(np.inf, nearest, FAN))
    for child in range(children):
        keys = simd.splat(0.0, tree.tiles, TILE)
        for column in range(dimension):
            at = ((tree.levels[level] + node) * dimension + column) * FAN + child
            values = simd.load(search.queries.tiles, (tile * dimension + column) * TILE, TILE)
            inside = simd.maximum(simd.minimum(values, simd.item(tree.highs, at)), simd.item(tree.lows, at))
            keys = accumulate(tree.rule.norm, keys, inside - values)
        if simd.bits(keys <= thresholds):
            simd.store(search.work.box_keys, (level * FAN + child) * TILE, keys)
            nearest[level * FAN + child] = simd.smallest(simd.where(keys <= thresholds, keys, np.inf))


@compiled.jit
def _walk(meter: compiled.Meter, search: Search, tile: int, keep: int) -> None:
    """Fill the lists of a tile's queries: with their `keep` nearest, or for 0 up to their thresholds."""
    tree, work, first = search.tree, search.work, tile * TILE
    for column in range(tree.tiles.shape[1]):
        for lane in range(TILE):
            work.points[lane, column] = search.queries.tiles[tile, column, lane]
    nearest, path = simd.scratch(tree.tiles, _PATH_CHILDREN), simd.scratch(np.int64, DEPTH)
    top = len(tree.levels) - 1
    level, node, lanes = top + 1, -1, simd.bits(simd.load(work.lists.thresholds, 0, TILE) >= 0)
    while True:
        while lanes:  # first each query's home, and then the bottom nodes that the descent finds
            position, lanes = first + simd.lowest_bit(lanes), lanes & (lanes - 1)
            home = _home(search, position)
            if node != home:
                _visit(meter, search, position, home if node < 0 else node, keep)
        if node < 0:
            if top == 0:
                return
            level, node = top + 1, 0
        else:
            compiled.advance(meter, 0)
            node = _next_child(search, tile, level, path, nearest)
            while node < 0 and level < top:
                level += 1
                node = _next_child(search, tile, level, path, nearest)
            if node < 0:
                return
        if level > 1:
            level -= 1
            path[level] = node
            _open(search, tile, level, node, nearest)
        else:
            lanes = _lanes_in_reach(work, level, node % FAN)


@compiled.inline
def _lanes_in_reach(work: Work, level: int, child: int) -> int:
    keys = simd.load(work.box_keys, (level * FAN + child) * TILE, TILE)
    return simd.bits(keys <= simd.load(work.lists.thresholds, 0, TILE))


@compiled.jit
def _next_child(search: Search, tile: int, level: int, path: np.ndarray, nearest: np.ndarray) -> int:
    """The nearest child of the path's node at a level that is unvisited and still in reach, or -1."""
    keys = simd.load(nearest, level * FAN, FAN)
    while simd.bits(keys < np.inf):
        child = least_lane(keys)
        keys = simd.where(simd.load(_CHILDREN, 0, FAN) == child, np.inf, keys)
        simd.store(nearest, level * FAN, keys)
        node = path[level] * FAN + child
        met = search.found.symmetric and (node + 1) * FAN**level <= tile
        if not met and _lanes_in_reach(search.work, level, child):
            return node
    return -1


@compiled.inline
def _list_nearest(meter: compiled.Meter, search: Search, tile: int, size: int) -> int:
    """The first walk. It adds the pairs to a batch of `size` so far, and returns the new size."""
    found, tree, queries, work = search
    lists, rule, k = work.lists, tree.rule, found.indices.shape[1]
    keep, first, last = k + _is_join(search), tile * TILE, min(tile * TILE + TILE, len(queries.margins))
    for lane in range(TILE):
        lists.counts[lane], lists.limits[lane] = 0, keep
        lists.thresholds[lane] = key_of(rule, np.inf) if first + lane < last else -1
    _walk(meter, search, tile, keep)
    for position in range(first, last):
        lane, i = position - first, np.int64(queries.side.order[position])
        for offset in (i * k, i * k + k // 2, i * k + k - 1):
            simd.prefetch(found.indices, offset)
            simd.prefetch(found.distances, offset)
        if lists.counts[lane] > keep + 24 and lists.thresholds[lane] >= 0:
            shortlist.tighten(meter, rule, lists, lane, keep, queries.margins[position])
        shortlist.rank(lists, lane)
        keys, others, ranked = (
            compiled.row(lists.keys, lane),
            compiled.row(lists.positions, lane),
            compiled.row(lists.ranks, 0),
        )
        listed = min(lists.thresholds[lane], _loosen_kth(meter, search, position, keys[ranked[keep - 1]]))
        take = keep
        while take < lists.counts[lane] and keys[ranked[take]] <= listed:
            take += 1
        itself = position if _is_join(search) else -1
        for place in range(take):
            entry = np.uint64(ranked[place])
            work.batch.i[size], work.batch.j[size] = i, simd.item(tree.order, others[entry])
            work.batch.bounds[size], work.candidates.floors[size] = np.inf, keys[entry]
            size += others[entry] != itself
        work.listed[_slot(search, position)], work.ends[_slot(search, position)] = listed, size
    return size


@compiled.inline
def _loosen_kth(meter: compiled.Meter, search: Search, position: int, key: float) -> Any:
    """Rounded as the lists' keys are, so that both walks draw the line at the same place."""
    rounded = simd.splat(
        shortlist.loosen(meter, search.tree.rule, key, search.queries.margins[position]), search.tree.tiles, 1
    )
    return simd.lane(rounded, 0)


@compiled.inline
def _write_row(meter: compiled.Meter, search: Search, position: int) -> None:
    """Give a query the evaluated pairs of its first walk."""
    found, tree, queries, work = search
    slot, k, i = _slot(search, position), found.indices.shape[1], np.int64(queries.side.order[position])
    start, stop = work.ends[slot - 1] if slot else 0, work.ends[slot]
    for place in range(k):
        compiled.settle(
            found, i, place, simd.item(work.batch.j, start + place), simd.item(work.batch.out, start + place)
        )
    for t in range(start + k, stop):
        compiled.offer(found, i, work.batch.j[t], work.batch.out[t])
    # A compiled sketch is checked once a row, which shows a false one as surely.
    for t in range(stop - 1 if meter.kernel else start, stop):
        floor = narrow(
            tree.rule, distance_of(tree.rule, work.candidates.floors[t]), queries.margins[position]
        )
        check(meter, i, work.batch.j[t], work.batch.out[t], floor)
    if work.listed[slot] < 0:  # start afresh, with only the radius
        radius = np.nextafter(compiled.radius_of(found, i), np.inf)
        for place in range(k):
            found.distances[i, place], found.indices[i, place] = radius, len(tree.order)


@compiled.inline
def _find_rest(meter: compiled.Meter, search: Search, tile: int) -> None:
    """The second walk, for the queries whose radius reaches past what they have met."""
    found, tree, queries, work = search
    lists, first, last = work.lists, tile * TILE, min(tile * TILE + TILE, len(queries.margins))
    simd.store(lists.thresholds, 0, simd.splat(-1.0, lists.thresholds, TILE))
    lanes = 0
    for position in range(first, last):
        lane, reach = (
            position - first,
            compiled.reach_of(meter, compiled.radius_of(found, queries.side.order[position])),
        )
        if (
            key_of(tree.rule, widen(tree.rule, reach, queries.margins[position]))
            > work.listed[_slot(search, position)]
        ):
            refresh(meter, found, queries.side, position)
            lists.counts[lane], lists.limits[lane] = 0, 2 * TILE
            lists.thresholds[lane] = _reachable_key(search, position)
            lanes |= 1 << lane
    if lanes:
        _walk(meter, search, tile, np.int64(0))
    while lanes:
        _pass_on(meter, search, first + simd.lowest_bit(lanes))
        lanes &= lanes - 1


@compiled.jit
def search_tiles(meter: compiled.Meter, search: Search, start: int, stop: int) -> None:
    """Answer the queries of some tiles. `start` is a multiple of the group that `Work` was made for."""
    work, n, group = search.work, len(search.queries.margins), len(search.work.listed) // TILE
    for first in range(start, stop, group):
        last = min(first + group, stop)
        if search.found.indices.shape[1]:
            size = np.int64(0)
            for tile in range(first, last):
                size = _list_nearest(meter, search, tile, size)
            compiled.evaluate(meter, work.batch.i[:size], work.batch.j, work.batch.bounds, work.batch.out)
            for position in range(first * TILE, min(last * TILE, n)):
                _write_row(meter, search, position)
        for tile in range(first, last):
            _find_rest(meter, search, tile)
        if work.waiting[0]:
            _refine(meter, search)
        compiled.advance(meter, min(last * TILE, n) - first * TILE)
