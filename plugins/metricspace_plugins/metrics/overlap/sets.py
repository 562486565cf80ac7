"""Jaccard's distance between sets of codes from a large alphabet, where rows of bits would be mostly 0."""

from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.overlap import ratios
from metricspace_plugins.metrics.overlap.bits import UNION
from metricspace_plugins.metrics.overlap.ratios import ENOUGH_PAIRS, GROUPS, LANES, TILE, Sorted

_ENOUGH_STEPS = 2**24


def in_order(sets: compiled.Ragged) -> compiled.Ragged:
    """The sets with their members sorted."""
    owners = np.repeat(np.arange(len(sets.offsets) - 1), np.diff(sets.offsets))
    return compiled.Ragged(np.sort(owners << 32 | sets.values).astype(np.uint32), sets.offsets)


@compiled.distance
def distance(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    """The distance of two sorted sets."""
    i = j = common = 0
    while i < len(a) and j < len(b):
        x, y = simd.item(a, i), simd.item(b, j)
        i, j, common = i + (x <= y), j + (y <= x), common + (x == y)
    union = len(a) + len(b) - common
    return (union - common) / max(union, 1)


@compiled.allocating
def as_bits(sets: compiled.Ragged, words: int) -> np.ndarray:
    """A row of bits for each set. The code 0, of a member that no point has, gets none."""
    rows = np.zeros((len(sets.offsets) - 1, words), np.uint32)
    for index in range(len(rows)):
        for member in compiled.row(sets, index):
            if member:
                rows[index, (member - 1) // 32] |= 1 << (member - 1) % 32
    return rows


class Postings(NamedTuple):
    """For each tile, a hash table from a member to the places of the sets that hold it."""

    points: Sorted
    sets: compiled.Ragged
    tables: np.ndarray
    """The first bucket of each tile. Each has a power of two."""
    buckets: np.ndarray
    """The first entry of each bucket."""
    members: np.ndarray
    places: np.ndarray


def arrange(sets: compiled.Ragged) -> ms.Tiles:
    """The tiles of sets, with their postings."""
    points, entries = ratios.by_size(np.diff(sets.offsets)), len(sets.values)
    loads = np.add.reduceat(points.sizes[: points.starts[-1]], points.starts[:-1], dtype=np.int64)
    tables = np.cumsum([0, *(1 << (load // 2).bit_length() for load in loads.tolist())])
    buckets = np.zeros(tables[-1] + 1, np.int64)
    postings = Postings(
        points, sets, tables, buckets, np.empty(entries, np.uint32), np.empty(entries, np.uint16)
    )
    _post(postings)
    return ms.Tiles(*ratios.tile_fields(points), postings)


@compiled.inline
def _bucket(postings: Postings, tile: int, member: int) -> int:
    # Codes go by frequency, so the common members never share a bucket with each other.
    first = simd.item(postings.tables, tile)
    return first + (member & (simd.item(postings.tables, tile + 1) - first - 1))


@compiled.jit
def _post(postings: Postings) -> None:
    """A counting sort of the entries by bucket."""
    points, buckets = postings.points, postings.buckets
    for tile in range(len(points.starts) - 1):
        for position in range(points.starts[tile], points.starts[tile + 1]):
            for member in compiled.row(postings.sets, points.order[position]):
                buckets[_bucket(postings, tile, member)] += 1
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for tile in range(len(points.starts) - 1):
        for position in range(points.starts[tile], points.starts[tile + 1]):
            for member in compiled.row(postings.sets, points.order[position]):
                bucket = _bucket(postings, tile, member)
                buckets[bucket] -= 1
                postings.members[buckets[bucket]] = member
                postings.places[buckets[bucket]] = position - points.starts[tile]


@compiled.inline
def _count_common(members: np.ndarray, right: Postings, tile: int, common: np.ndarray) -> int:
    """Add to `common`, by place, how many of the members each set of a tile holds. Returns the steps."""
    steps = len(members)
    for member in members:
        bucket = _bucket(right, tile, member)
        start, stop = simd.item(right.buckets, bucket), simd.item(right.buckets, bucket + 1)
        for entry in range(start, stop):
            common[simd.item(right.places, entry)] += simd.item(right.members, entry) == member
        steps += stop - start
    return steps


@compiled.scan
def scan(left: Postings, right: Postings, parameters: Any, meeting: compiled.Meeting) -> None:
    """Answer a meeting."""
    room = (
        simd.scratch(np.float64, TILE),
        simd.scratch(np.float32, TILE),
        simd.scratch(np.float32, GROUPS),
        simd.scratch(np.int64, TILE),
    )
    wants, common = ratios.wants_of(right.points, meeting, room), simd.scratch(np.int32, TILE)
    start, stop = left.points.starts[meeting.left_tile], left.points.starts[meeting.left_tile + 1]
    position, evaluated, steps = start + meeting.counts[3], 0, 0
    while position < stop and meeting.counts[0] < ENOUGH_PAIRS and steps < _ENOUGH_STEPS:
        members, radius = compiled.row(left.sets, left.points.order[position]), meeting.left_radii[position]
        near = False
        for place in range(0, wants.size, LANES):
            simd.store(common, place, simd.splat(0, common, LANES))
            near = near or ratios.in_reach(
                len(members), len(members), radius, right.points, wants, place, UNION
            )
        if near:
            steps += _count_common(members, right, meeting.right_tile, common)
            for place in range(0, wants.size, LANES):
                sizes = simd.load(right.points.sizes, wants.first + place, LANES) + len(members)
                differences = sizes - 2 * simd.load(common, place, LANES)
                ratios.report(left.points, position, right.points, wants, place, differences, UNION, meeting)
                evaluated += ratios.pairs_of(position, wants, place, meeting.same)
        position += 1
    meeting.counts[1] = evaluated
    compiled.bookmark(meeting, position - start, stop - start, wants.size)
