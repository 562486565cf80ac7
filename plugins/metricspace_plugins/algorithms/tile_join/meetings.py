"""Lets every pair of tiles meet once in a `Scan`: near tiles first, so that radii shrink early.

The order of each tile's meetings is fixed in advance, so counts do not depend on the threads.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.schedule import FEW_QUERIES, cut, rounds
from metricspace_plugins.algorithms.tile_join.inboxes import deliver, new_inboxes, post
from metricspace_plugins.algorithms.tile_join.refine import (
    Candidates,
    Side,
    new_batch,
    new_candidates,
    new_side,
    refine,
    refresh,
    wants,
)

_BLOCKS = 32
_NEAR = 12
_FEW_BYTES = 2**18
_PART = 128


class Join(NamedTuple):
    """All that stays the same during one thread's meetings."""

    found: compiled.Collector
    entry: int
    tables: tuple[int, int, int]
    exact: bool
    left: Side
    right: Side
    candidates: Candidates
    batch: compiled.Batch
    inboxes: Any
    """`Inboxes`, or None."""


class ScanSearch(ms.Searcher):
    """The tiles of the points, and the scan that compares tiles."""

    def __init__(
        self, scan: ms.Scan, tiles: ms.Tiles, remake: Callable[[], "ScanSearch"] | None = None
    ) -> None:
        """`remake` makes this again on a worker, unless the scan is the metric's own."""
        self._remake = remake
        self.scan = scan
        self.tiles = tiles
        self._table, self._parameters = compiled.Table(tiles.data), compiled.Table(scan.parameters)

    @ms.cached_property
    def _passive(self) -> Side:
        """The points as a side that wants nothing, for queries to meet."""
        order = np.ascontiguousarray(self.tiles.order, np.int64)
        return Side(order, np.full(len(order), -1.0), np.full(len(order), -1))

    def arrange(self, space: ms.Space) -> ms.Tiles:
        """The tiles of new queries."""
        return self.scan.arrange(space.queries)

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        own = space.queries is None
        tiles = self.tiles if own else self.arrange(space)
        count, others = len(tiles.starts) - 1, len(self.tiles.starts) - 1
        with space.phase("search", total=count * (count + 1) // 2 if own else count * others):
            ms.run_blocks(
                space, answer, partial(self._blocks, tiles), on_workers=partial(_again, self._remake)
            )

    def _blocks(self, tiles: ms.Tiles, space: ms.Space, answer: ms.Answer, cores: int) -> ms.Blocks:
        """A block is a tile with all its partners or, in a join for k, near pairs or two runs of tiles."""
        own = space.queries is None
        table = self._table if own else compiled.Table(tiles.data)
        entry = self.scan.function.address(table, self._table, self._parameters)
        left = new_side(np.ascontiguousarray(tiles.order, np.int64))
        right = left if own else self._passive
        read_rows = partial(_start, space.meter, answer.collector(), left, self.scan.exact)
        read_rows(np.arange(space.rows))
        room = int(np.diff(tiles.starts).max() * np.diff(self.tiles.starts).max()) + 64
        threads = threading.local()
        inboxes = new_inboxes(answer.collector()) if self.scan.exact else None

        def task(meter: compiled.Meter, block: Any) -> None:
            if not hasattr(threads, "join"):
                # Named here, so that the queries' table lives as long as the task that reads it by address.
                tables = table.address, self._table.address, self._parameters.address
                scratch = new_candidates(room), new_batch(meter["batch"]), inboxes
                join = Join(answer.collector(), entry, tables, self.scan.exact, left, right, *scratch)
                threads.join = compiled.Table(join)
            pairs = pairs_of(block)
            # Brief work runs on the caller's thread, which can take a Ctrl-C only between compiled calls.
            for at in range(0, len(pairs), _PART):
                _meet(meter, threads.join, pairs[at : at + _PART])
            for tile in np.unique(pairs if own else block).tolist() if inboxes else ():
                _deliver_all(threads.join, tiles.starts[tile], tiles.starts[tile + 1])

        def pairs_of(block: Any) -> np.ndarray:
            if not own:
                return self._nearest_first(tiles, block)
            if not answer.k:  # no row is shared, and no radius shrinks
                return _pairs((block, block + 1), (block, count), _NONE)
            return _pairs(runs[block[0]], runs[block[1]], near) if isinstance(block, tuple) else block

        def positions(blocks: Any) -> np.ndarray:
            met = np.zeros(count, bool)
            for block in blocks:
                met[pairs_of(block) if own else block] = True
            return np.flatnonzero(np.repeat(met, np.diff(tiles.starts)))

        count = len(tiles.starts) - 1
        schedule: Any = [range(count)]
        near = _NONE
        if own and answer.k:
            near = _near_tiles(np.ascontiguousarray(tiles.centres, np.float32))
            runs = cut(count, max(_BLOCKS, 2 << (count // 128).bit_length()))
            first = (np.array_split(pairs, min(len(pairs), 4 * cores)) for pairs in _near_rounds(near))
            schedule = chain(first, rounds(len(runs)) if count > _NEAR + 1 else ())
        brief = self.scan.exact and table.nbytes <= _FEW_BYTES if own else space.rows <= FEW_QUERIES
        return ms.Blocks(schedule, task, left.order, positions, read_rows, (tiles.starts, near), brief)

    def _nearest_first(self, queries: ms.Tiles, tile: int) -> np.ndarray:
        gaps = np.asarray(self.tiles.centres, np.float64) - queries.centres[tile]
        others = np.argsort(np.einsum("ij,ij->i", gaps, gaps), kind="stable")
        return np.column_stack([np.full(len(others), tile), others])


def _again(remake: Any, space: ms.Space, answer: ms.Answer, cores: int) -> ms.Blocks:
    """A worker's plan. Compiled code cannot be sent, so it makes its own scan."""
    scan: Any = space.scan
    search = remake() if remake else ScanSearch(scan, scan.arrange(space.points))
    return search._blocks(
        search.tiles if space.queries is None else search.arrange(space), space, answer, cores
    )


_NONE = np.empty((0, 0), np.int64)


@compiled.allocating
def _near_tiles(centres: np.ndarray) -> np.ndarray:
    """For each tile, itself and then the others of nearest centre."""
    count = len(centres)
    near, gaps = np.empty((count, min(count, _NEAR + 1)), np.int64), np.empty(_NEAR + 2)
    for a in range(count):
        size = 0
        for b in range(count):
            gap = -1.0 if a == b else 0.0
            for column in range(centres.shape[1]):
                gap += (centres[a, column] - centres[b, column]) ** 2
            if size < near.shape[1] or gap < gaps[size - 1]:
                size = min(size + 1, near.shape[1])
                at = size - 1
                while at and gaps[at - 1] > gap:
                    gaps[at], near[a, at] = gaps[at - 1], near[a, at - 1]
                    at -= 1
                gaps[at], near[a, at] = gap, b
    return near


def _near_rounds(near: np.ndarray) -> Iterator[np.ndarray]:
    """The pairs of near tiles, each in the first round that has both its tiles free."""
    planned: list[list[tuple[int, int]]] = []
    busy = [0] * len(near)
    pairs = ((min(a, b), max(a, b)) for column in near.T.tolist() for a, b in enumerate(column))
    for a, b in dict.fromkeys(pairs):
        taken = busy[a] | busy[b]
        free = ~taken & (taken + 1)
        busy[a] |= free
        busy[b] |= free
        if free.bit_length() > len(planned):
            planned.append([])
        planned[free.bit_length() - 1].append((a, b))
    return map(np.array, planned)


@compiled.inline
def _lists(near: np.ndarray, a: int, b: int) -> bool:
    listed = False
    for place in range(near.shape[1]):
        listed |= near[a, place] == b
    return listed


@compiled.allocating
def _pairs(first: tuple[int, int], second: tuple[int, int], near: np.ndarray) -> np.ndarray:
    """The pairs a ≤ b of two runs of tiles, less those that have met for being near."""
    pairs, count = np.empty(((first[1] - first[0]) * (second[1] - second[0]), 2), np.int64), 0
    for a in range(first[0], first[1]):
        for b in range(max(a, second[0]), second[1]):
            if not (_lists(near, a, b) or _lists(near, b, a)):
                pairs[count, 0], pairs[count, 1] = a, b
                count += 1
    return pairs[:count]


@compiled.inline
def _read(found: compiled.Collector, side: Side, position: int) -> None:
    """`refresh` for an exact scan, which needs no slack and so can drop the ties that lose."""
    row = simd.item(side.order, position)
    side.radii[position], side.rivals[position] = (
        compiled.radius_of(found, row),
        compiled.rival_of(found, row),
    )


@compiled.jit
def _start(
    meter: compiled.Meter, found: compiled.Collector, side: Side, exact: bool, positions: np.ndarray
) -> None:
    for position in positions:
        if exact:
            _read(found, side, position)
        else:
            refresh(meter, found, side, position)


@compiled.inline
def _give(
    found: compiled.Collector, inboxes: Any, side: Side, position: int, other: int, distance: float
) -> None:
    # The radius lies beside those of its tile, while the row is seldom in the cache.
    if not wants(side, position, distance, other):
        return
    row = simd.item(side.order, position)
    if inboxes is None:
        compiled.offer(found, row, other, distance)
    elif post(inboxes, position, other, distance):
        deliver(inboxes, position, found, row)
    else:
        return
    _read(found, side, position)


@compiled.jit
def _deliver_all(table: compiled.Table, start: int, stop: int) -> None:
    join = compiled.contents(table)
    inboxes = join.inboxes
    for position in range(start, stop):
        if inboxes.counts[position]:
            deliver(inboxes, position, join.found, join.left.order[position])
            _read(join.found, join.left, position)


@compiled.inline
def _accept(join: Join, count: int) -> None:
    """Hand over the distances that an exact scan reported."""
    found, left, right, reported = join.found, join.left, join.right, join.candidates
    for t in range(count):
        a, b, distance = (
            simd.item(reported.left, t),
            simd.item(reported.right, t),
            simd.item(reported.floors, t),
        )
        i, j = simd.item(left.order, a), simd.item(right.order, b)
        if found.indices.shape[1]:
            _give(found, join.inboxes, left, a, j, distance)
            _give(found, join.inboxes, right, b, i, distance)
        else:
            compiled.collect(found, i, j, distance)


@compiled.jit
def _meet(meter: compiled.Meter, table: compiled.Table, pairs: np.ndarray) -> None:
    join = compiled.contents(table)
    found, left, right, reported = join.found, join.left, join.right, join.candidates
    counts = simd.scratch(np.int64, 4)
    for t in range(len(pairs)):
        a, b = pairs[t, 0], pairs[t, 1]
        same = int(found.symmetric and a == b)
        meeting = compiled.Meeting(
            a,
            b,
            same,
            left.radii,
            right.radii,
            left.rivals,
            right.rivals,
            reported.left,
            reported.right,
            reported.floors,
            counts,
        )
        counts[3] = 0
        while True:
            count = compiled.run_scan(
                meter, join.entry, join.tables[0], join.tables[1], join.tables[2], meeting
            )
            if join.exact:
                _accept(join, count)
            else:
                refine(meter, found, left, right, reported, count, join.batch)
            if counts[3] == 0:
                break
            compiled.advance(meter, 0)
        compiled.advance(meter, 1)
