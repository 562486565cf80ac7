"""Answers tiles of queries in two passes of a filter.

For k neighbours, the first lists each query's nearest by the sketch alone, and those are evaluated. If the
true radius then reaches past what was listed, as it does where the sketch is loose, a second pass finds the
rest. A radius search is that second pass alone.
"""

from typing import Any

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join import shortlist
from metricspace_plugins.algorithms.tile_join.frame import TILE, distance_of, key_of, narrow, widen
from metricspace_plugins.algorithms.tile_join.queries import (
    Search,
    itself,
    pass_on,
    reachable_key,
    refine_waiting,
    slot,
)
from metricspace_plugins.algorithms.tile_join.refine import check, refresh
from metricspace_plugins.algorithms.tile_join.sweep import sweep_panels
from metricspace_plugins.algorithms.tile_join.walk import walk_tree


@compiled.inline
def _filter(meter: compiled.Meter, search: Search, walk: Any, sweep: Any, tile: int, keep: int) -> None:
    # numba compiles neither branch whose argument is None.
    if walk is not None:
        walk_tree(meter, search, tile, keep)
    if sweep is not None:
        sweep_panels(meter, search, tile, keep)


@compiled.inline
def _add_pairs(meter: compiled.Meter, search: Search, position: int, keep: int, size: int) -> Any:
    """Add a query's `keep` nearest, and their near ties, to a batch of `size` pairs. Returns the new size."""
    work, lists, lane = search.work, search.work.lists, position % TILE
    margin, i = search.queries.margins[position], search.queries.side.order[position]
    if lists.counts[lane] > keep + 24 and lists.thresholds[lane] >= 0:
        shortlist.tighten(meter, search.rule, lists, lane, keep, margin)
    shortlist.rank(lists, lane)
    keys, others, ranked = (
        compiled.row(lists.keys, lane),
        compiled.row(lists.positions, lane),
        compiled.row(lists.ranks, 0),
    )
    # Stored first, so that it is rounded as keys are, and both passes draw the line at the same place.
    loosened = shortlist.loosen(meter, search.rule, keys[ranked[keep - 1]], margin)
    work.listed[slot(work, position)] = min(lists.thresholds[lane], loosened)
    take, own, at = keep, itself(search.queries, position), np.uint64(size)
    while take < lists.counts[lane] and keys[ranked[take]] <= work.listed[slot(work, position)]:
        take += 1
    for place in range(take):
        entry = np.uint64(ranked[place])
        work.batch.i[at], work.batch.j[at] = i, simd.item(search.order, others[entry])
        work.batch.bounds[at], work.candidates.floors[at] = np.inf, keys[entry]
        at += np.uint64(others[entry] != own)
    work.ends[slot(work, position)] = at
    return np.int64(at)


@compiled.inline
def _open_first_pass(search: Search, tile: int, keep: int) -> None:
    lists, count = search.work.lists, len(search.queries.margins) - tile * TILE
    for lane in range(TILE):
        lists.counts[lane], lists.limits[lane] = 0, keep
        lists.thresholds[lane] = key_of(search.rule, np.inf) if lane < count else -1


@compiled.inline
def _add_tile(meter: compiled.Meter, search: Search, tile: int, keep: int, size: int) -> int:
    """`_add_pairs` for each query of a tile, while their rows are fetched from memory."""
    found, k = search.found, search.found.indices.shape[1]
    for position in range(tile * TILE, min(tile * TILE + TILE, len(search.queries.margins))):
        start = np.int64(search.queries.side.order[position]) * k
        for offset in (start, start + k // 2, start + k - 1):
            simd.prefetch(found.indices, offset)
            simd.prefetch(found.distances, offset)
        size = _add_pairs(meter, search, position, keep, size)
    return size


@compiled.inline
def _write_row(meter: compiled.Meter, search: Search, position: int) -> None:
    """Give a query the evaluated pairs of its first pass."""
    found, rule, queries, work = search.found, search.rule, search.queries, search.work
    place, k, i = slot(work, position), found.indices.shape[1], np.int64(queries.side.order[position])
    start, stop, others, distances = (
        work.ends[place - 1] if place else 0,
        work.ends[place],
        work.batch.j,
        work.batch.out,
    )
    for t in range(k):
        compiled.settle(found, i, t, simd.item(others, start + t), simd.item(distances, start + t))
    for t in range(start + k, stop):
        compiled.offer(found, i, others[t], distances[t])
    # A compiled metric's sketch is checked once a row, which shows a false one as surely.
    for t in range(stop - 1 if meter.kernel else start, stop):
        floor = narrow(rule, distance_of(rule, work.candidates.floors[t]), queries.margins[position])
        check(meter, i, others[t], distances[t], floor)
    if work.listed[place] < 0:  # the list overflowed: start afresh, with only the radius
        radius = np.nextafter(compiled.radius_of(found, i), np.inf)
        for t in range(k):
            found.distances[i, t], found.indices[i, t] = radius, len(search.order)


@compiled.inline
def _open_second_pass(meter: compiled.Meter, search: Search, tile: int) -> int:
    """Returns a bit for each lane that needs one."""
    found, rule, queries, work = search.found, search.rule, search.queries, search.work
    lists, first, lanes = work.lists, tile * TILE, 0
    simd.store(lists.thresholds, 0, simd.splat(-1.0, lists.thresholds, TILE))
    for position in range(first, min(first + TILE, len(queries.margins))):
        reach = compiled.reach_of(meter, compiled.radius_of(found, queries.side.order[position]))
        if key_of(rule, widen(rule, reach, queries.margins[position])) > work.listed[slot(work, position)]:
            refresh(meter, found, queries.side, position)
            lane = position - first
            lists.counts[lane], lists.limits[lane] = 0, 2 * TILE
            lists.thresholds[lane] = reachable_key(rule, queries, position)
            lanes |= 1 << lane
    return lanes


@compiled.jit
def search_tiles(meter: compiled.Meter, table: compiled.Table, start: int, stop: int) -> None:
    """Answer some tiles of a `Search`. `start` is a multiple of the group that its `Work` was made for."""
    search = compiled.contents(table)
    work, n, group = search.work, len(search.queries.margins), len(search.work.listed) // TILE
    k = search.found.indices.shape[1]
    for first in range(start, stop, group):
        last = min(first + group, stop)
        if k:
            size, keep = np.int64(0), k + (itself(search.queries, first) >= 0)
            for tile in range(first, last):
                _open_first_pass(search, tile, keep)
                _filter(meter, search, search.walk, search.sweep, tile, keep)
                size = _add_tile(meter, search, tile, keep, size)
            compiled.evaluate(meter, work.batch.i[:size], work.batch.j, work.batch.bounds, work.batch.out)
            for position in range(first * TILE, min(last * TILE, n)):
                _write_row(meter, search, position)
        for tile in range(first, last):
            lanes = _open_second_pass(meter, search, tile)
            if lanes:
                _filter(meter, search, search.walk, search.sweep, tile, np.int64(0))
            while lanes:
                pass_on(meter, search, tile * TILE + simd.lowest_bit(lanes))
                lanes &= lanes - 1
        if work.waiting[0]:
            refine_waiting(meter, search)
        compiled.advance(meter, min(last * TILE, n) - first * TILE)
