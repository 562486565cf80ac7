"""The scan of rows of bits: four left points against a group, with one right point in each lane."""

from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.overlap import ratios
from metricspace_plugins.metrics.overlap.ratios import ENOUGH_PAIRS, GROUPS, LANES, TILE, Sorted

_ROWS = 4
_TILE_BYTES = 2**17
# Bits are counted by the byte, which is much the faster on some processors. A byte holds this many counts.
_RUN = 31


class Panels(NamedTuple):
    """What the scan reads."""

    points: Sorted
    words: np.ndarray
    """By (group, plane, word, lane)."""
    unlisted: np.ndarray
    """By position, the members of a query that no point has, and that so have no bit."""


def arrange(rows: np.ndarray, words: int, *, sizes: np.ndarray | None = None) -> ms.Tiles:
    """The tiles of rows that hold planes of `words` words. `sizes` are by default the places not 0."""
    planes = rows.reshape(len(rows), -1, words)
    listed = np.bitwise_count(np.bitwise_or.reduce(planes, axis=1)).sum(axis=1, dtype=np.int32)
    points = ratios.by_size(listed if sizes is None else sizes, most=_TILE_BYTES // rows[0].nbytes)
    panels = compiled.aligned((len(points.order) // LANES, *planes.shape[1:], LANES), np.uint32)
    panels[:] = planes[points.order.reshape(-1, LANES)].transpose(0, 2, 3, 1)
    return ms.Tiles(*ratios.tile_fields(points), Panels(points, panels, points.sizes - listed[points.order]))


@compiled.inline
def _differing(left: np.ndarray, at: int, theirs: Any) -> tuple[Any, Any, Any, Any]:
    return (
        theirs ^ simd.item(left, at),
        theirs ^ simd.item(left, at + 1),
        theirs ^ simd.item(left, at + 2),
        theirs ^ simd.item(left, at + 3),
    )


@compiled.inline
def _ones(words: Any) -> Any:
    return simd.popcount(simd.recast(words, np.uint8))


@compiled.inline
def _total(counts: Any) -> Any:
    """The sum of the four bytes of each lane."""
    words = simd.recast(counts, np.int32)
    halves = (words & 0x00FF00FF) + ((words >> 8) & 0x00FF00FF)
    return (halves + (halves >> 16)) & 0xFFFF


@compiled.inline
def _count_run(
    left: np.ndarray, position: int, right: np.ndarray, group: int, start: int
) -> tuple[Any, Any, Any, Any]:
    """For four left points, how many places differ in any plane, in one run of words."""
    plane = right.shape[2] * LANES
    ours, theirs = left.shape[1] * plane, right.shape[1] * plane
    here, there = position // LANES * ours + position % LANES, group * theirs
    zero = simd.splat(0, np.uint32, LANES)
    first = second = third = fourth = simd.recast(zero, np.uint8)
    for word in range(start, min(start + _RUN, right.shape[2])):
        at = word * LANES
        a, b, c, d = _differing(left, here + at, simd.load(right, there + at, LANES))
        for _ in range(1, left.shape[1]):
            at += plane
            more = _differing(left, here + at, simd.load(right, there + at, LANES) if at < theirs else zero)
            a, b, c, d = a | more[0], b | more[1], c | more[2], d | more[3]
        first, second, third, fourth = (
            first + _ones(a),
            second + _ones(b),
            third + _ones(c),
            fourth + _ones(d),
        )
    return _total(first), _total(second), _total(third), _total(fourth)


@compiled.inline
def _count(left: np.ndarray, position: int, right: np.ndarray, group: int, out: np.ndarray) -> Any:
    """Put in `out`, by (row, lane), how many places differ in any plane. Returns the least of each lane."""
    a = b = c = d = simd.splat(0, np.int32, LANES)
    for start in range(0, right.shape[2], _RUN):
        more = _count_run(left, position, right, group, start)
        a, b, c, d = a + more[0], b + more[1], c + more[2], d + more[3]
    simd.store(out, 0, a)
    simd.store(out, LANES, b)
    simd.store(out, 2 * LANES, c)
    simd.store(out, 3 * LANES, d)
    return simd.minimum(simd.minimum(a, b), simd.minimum(c, d))


@compiled.scan
def scan(left: Panels, right: Panels, divisor: int, meeting: compiled.Meeting) -> None:
    """Answer a meeting."""
    room = (
        simd.scratch(np.float64, TILE),
        simd.scratch(np.float32, TILE),
        simd.scratch(np.float32, GROUPS),
        simd.scratch(np.int64, TILE),
    )
    wants, counts = ratios.wants_of(right.points, meeting, room), simd.scratch(np.int32, TILE)
    start, stop = left.points.starts[meeting.left_tile], left.points.starts[meeting.left_tile + 1]
    position, evaluated = start + meeting.counts[3], 0
    while position < stop and meeting.counts[0] < ENOUGH_PAIRS:
        end, radius = min(position + _ROWS, stop), -1.0
        for row in range(position, end):
            radius = max(radius, meeting.left_radii[row])
        smallest, largest = left.points.sizes[position], left.points.sizes[end - 1]
        for place in range((position - start) // LANES * LANES if meeting.same else 0, wants.size, LANES):
            if not ratios.in_reach(smallest, largest, radius, right.points, wants, place, divisor):
                continue
            least = _count(left.words, position, right.words, (wants.first + place) // LANES, counts)
            if meeting.same or place + LANES > wants.size:
                for row in range(position, end):
                    evaluated += ratios.pairs_of(row, wants, place, meeting.same)
            else:
                evaluated += (end - position) * LANES
            if ratios.may_want(largest, radius, right.points, wants, place, least, divisor):
                for row in range(position, end):
                    differences = simd.load(counts, (row - position) * LANES, LANES) + simd.item(
                        left.unlisted, row
                    )
                    ratios.report(left.points, row, right.points, wants, place, differences, divisor, meeting)
        position = end
    meeting.counts[1] = evaluated
    compiled.bookmark(meeting, position - start, stop - start, wants.size)
