"""Evaluates the pairs that a filter let through, and keeps each point's radius up to date for the filter."""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

_MANY = 2000


class Side(NamedTuple):
    """What the points on one side of a join want, by position. See `compiled.Meeting`."""

    order: np.ndarray
    radii: np.ndarray
    """For a sketch, in the sketch's own units."""
    rivals: np.ndarray


class Candidates(NamedTuple):
    """Pairs of positions, with a lower bound on each one's distance."""

    left: np.ndarray
    right: np.ndarray
    floors: np.ndarray


def new_side(order: np.ndarray) -> Side:
    """A side that is yet to be refreshed."""
    return Side(order, np.empty(len(order)), np.empty(len(order), np.int64))


def new_candidates(size: int) -> Candidates:
    return Candidates(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))


def new_batch(size: int) -> compiled.Batch:
    return compiled.Batch(
        np.empty(size, np.int64), np.empty(size, np.int64), np.full(size, np.inf), np.empty(size)
    )


@compiled.inline
def refresh(meter: compiled.Meter, found: compiled.Collector, side: Side, position: int) -> None:
    """Read what one point wants from its row."""
    side.radii[position] = compiled.reach_of(meter, compiled.radius_of(found, side.order[position]))
    side.rivals[position] = compiled.rival_of(found, side.order[position])


@compiled.inline
def wants(side: Side, position: int, floor: float, other: int) -> bool:
    """Whether a position could want the point `other`, which is at least `floor` away."""
    radius = side.radii[position]
    return (floor < radius) | ((floor == radius) & (other < side.rivals[position]))


@compiled.inline
def accept(
    meter: compiled.Meter, found: compiled.Collector, left: Side, right: Side, a: int, b: int, distance: float
) -> None:
    """Hand over the distance of two positions."""
    i, j = np.int64(left.order[a]), np.int64(right.order[b])
    if found.indices.shape[1] == 0:
        compiled.collect(found, i, j, distance)
        return
    if compiled.offer(found, i, j, distance):
        refresh(meter, found, left, a)
    if found.symmetric and compiled.offer(found, j, i, distance):
        refresh(meter, found, right, b)


@compiled.inline
def check(meter: compiled.Meter, i: int, j: int, distance: float, floor: float) -> None:
    """Stop the run if a distance is below the bound that its sketch gave."""
    if floor > 0 and floor > compiled.reach_of(meter, distance):
        compiled.refute(meter, i, j, -1, distance, floor)


@compiled.inline
def _lowest_first(candidates: Candidates, count: int) -> None:
    """Bring about the lowest eighth of the floors to the front: they shrink radii, and so spare the rest."""
    floors, sample = candidates.floors, simd.scratch(np.float64, 32)
    for at in range(32):
        sample[at] = floors[at * (count - 1) // 31]
    rest, pivot = simd.load(sample, 0, 32), 0.0
    for _ in range(4):
        pivot = simd.smallest(rest)
        rest = simd.where(rest > pivot, rest, np.inf)
    front = np.uint64(0)
    for t in range(np.uint64(count)):
        low = floors[t] <= pivot
        floors[front], floors[t] = floors[t], floors[front]
        for ends in (candidates.left, candidates.right):
            ends[front], ends[t] = ends[t], ends[front]
        front += np.uint64(low)


@compiled.jit
def refine(
    meter: compiled.Meter,
    found: compiled.Collector,
    left: Side,
    right: Side,
    candidates: Candidates,
    count: int,
    batch: compiled.Batch,
) -> None:
    """Evaluate the first `count` candidates, in small batches, as far as an end still wants them."""
    if count >= _MANY and found.indices.shape[1]:
        _lowest_first(candidates, count)
    t = 0
    while t < count:
        first, size = t, 0
        while t < count and size < meter.batch:
            a, b, floor = np.uint64(candidates.left[t]), np.uint64(candidates.right[t]), candidates.floors[t]
            i, j = left.order[a], right.order[b]
            candidates.left[first + size], candidates.right[first + size], candidates.floors[first + size] = (
                a,
                b,
                floor,
            )
            batch.i[size], batch.j[size] = i, j
            size += wants(left, a, floor, j) | (found.symmetric != 0 and wants(right, b, floor, i))
            t += 1
        for s in range(size):
            batch.bounds[s] = compiled.bound_for(found, batch.i[s], batch.j[s])
        compiled.evaluate(meter, batch.i[:size], batch.j, batch.bounds, batch.out)
        for s in range(size):
            if batch.out[s] <= batch.bounds[s]:
                check(meter, batch.i[s], batch.j[s], batch.out[s], candidates.floors[first + s])
                accept(
                    meter,
                    found,
                    left,
                    right,
                    candidates.left[first + s],
                    candidates.right[first + s],
                    batch.out[s],
                )
