"""Both ends of a scan whose distances are ratios: tiles by size, and the report of the wanted pairs.

Two points differ in at least as many places as their sizes do, so tiles of far sizes need not be compared.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.overlap.bits import UNION

LANES = 32
TILE = 1024
GROUPS = TILE // LANES
ENOUGH_PAIRS = 768
"""After this many, a scan pauses for smaller radii."""

_FEWEST_TILES = 8
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
# Covers the few roundings of the test in float32.
_SLACK = 1 + 1e-6


class Sorted(NamedTuple):
    """Points in order of size. The last is repeated to fill its group of `LANES`."""

    starts: np.ndarray
    order: np.ndarray
    sizes: np.ndarray


def by_size(sizes: np.ndarray, *, most: int = TILE) -> Sorted:
    """Sort the points into tiles of about `most`, or fewer to give every thread some."""
    count = len(sizes)
    step = max(1, min(TILE, most, max(TILE // 2, count // _FEWEST_TILES)) // LANES) * LANES
    order = np.argsort(sizes, kind="stable").take(np.arange(count + -count % LANES), mode="clip")
    return Sorted(np.append(np.arange(0, count, step), count), order, sizes[order].astype(np.int32))


def tile_fields(points: Sorted) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order, starts and centres of `Tiles`."""
    middles = (points.starts[:-1] + points.starts[1:]) // 2
    return points.order[: points.starts[-1]], points.starts, points.sizes[middles, None].astype(float)


class Wants(NamedTuple):
    """What the points of the right tile want, by their place in it, filled up to whole groups."""

    first: int
    size: int
    radii: np.ndarray
    loose_radii: np.ndarray
    group_radii: np.ndarray
    rivals: np.ndarray


@compiled.inline
def wants_of(right: Sorted, meeting: compiled.Meeting, room: Any) -> Wants:
    """`room` is scratch for the four arrays."""
    first = right.starts[meeting.right_tile]
    wants = Wants(first, right.starts[meeting.right_tile + 1] - first, room[0], room[1], room[2], room[3])
    last = (wants.size - 1) // LANES * LANES
    simd.store(wants.radii, last, simd.splat(-1.0, np.float64, LANES))
    simd.store(wants.rivals, last, simd.splat(-1, np.int64, LANES))
    for place in range(wants.size):
        wants.radii[place] = simd.item(meeting.right_radii, first + place)
        wants.rivals[place] = simd.item(meeting.right_rivals, first + place)
    for place in range(0, wants.size, LANES):
        loose = simd.convert(simd.load(wants.radii, place, LANES) * _SLACK, np.float32)
        simd.store(wants.loose_radii, place, loose)
        wants.group_radii[place // LANES] = simd.largest(loose)
    return wants


@compiled.inline
def in_reach(
    smallest: int, largest: int, radius: float, right: Sorted, wants: Wants, place: int, divisor: int
) -> bool:
    """Whether left points of these sizes, and at most this radius, may have a partner in a group."""
    low, high = (
        simd.item(right.sizes, wants.first + place),
        simd.item(right.sizes, wants.first + place + LANES - 1),
    )
    gap, larger = (low - largest, low) if low > largest else (smallest - high, smallest)
    radius = max(radius * _SLACK, simd.item(wants.group_radii, place // LANES))
    return gap <= radius * (max(larger, 1) if divisor == UNION else divisor)


@compiled.inline
def _divisors(size: int, right: Sorted, first: int, differences: Any, divisor: int) -> Any:
    if divisor != UNION:
        return simd.splat(divisor, np.int32, LANES)
    return simd.maximum((simd.load(right.sizes, first, LANES) + size + differences + 1) >> 1, 1)


@compiled.inline
def may_want(
    size: int, radius: float, right: Sorted, wants: Wants, place: int, differences: Any, divisor: int
) -> bool:
    """A quick test of a group, given the left points' largest size and radius and least differences."""
    divisors = simd.convert(_divisors(size, right, wants.first + place, differences, divisor), np.float32)
    loose = simd.maximum(simd.load(wants.loose_radii, place, LANES), radius * _SLACK)
    return simd.bits(simd.convert(differences, np.float32) <= loose * divisors) != 0


@compiled.inline
def report(
    left: Sorted,
    position: int,
    right: Sorted,
    wants: Wants,
    place: int,
    differences: Any,
    divisor: int,
    meeting: compiled.Meeting,
) -> None:
    """Report the wanted pairs of one left point and one group, given how many places differ."""
    first, radius = wants.first + place, simd.item(meeting.left_radii, position)
    size = simd.item(left.sizes, position)
    if not may_want(size, radius, right, wants, place, differences, divisor):
        return
    divisors = _divisors(size, right, first, differences, divisor)
    distances = simd.convert(differences, np.float64) / simd.convert(divisors, np.float64)
    radii, places = simd.load(wants.radii, place, LANES), simd.load(_LANE_NUMBERS, 0, LANES) + first
    they_win = simd.load(right.order, first, LANES) < simd.item(meeting.left_rivals, position)
    we_win = simd.item(left.order, position) < simd.load(wants.rivals, place, LANES)
    wanted = simd.bits(
        (
            (distances < radius)
            | ((distances == radius) & they_win)
            | (distances < radii)
            | ((distances == radii) & we_win)
        )
        & (places > (position if meeting.same else -1))
        & (places < wants.first + wants.size)
    )
    values = simd.scratch(np.float64, LANES)
    simd.store(values, 0, distances)
    while wanted:
        lane, at = simd.lowest_bit(wanted), np.uint64(meeting.counts[0])
        meeting.left_found[at], meeting.right_found[at] = position, first + lane
        meeting.distances[at] = simd.item(values, lane)
        meeting.counts[0] += 1
        wanted &= wanted - 1


@compiled.inline
def pairs_of(position: int, wants: Wants, place: int, same: int) -> int:
    """How many pairs one left point makes with one group."""
    start = max(place, position + 1 - wants.first) if same else place
    return max(0, min(place + LANES, wants.size) - start)
