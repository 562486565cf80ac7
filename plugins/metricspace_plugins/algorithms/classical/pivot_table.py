"""The generic pivot index of Chávez, Navarro, Baeza-Yates and Marroquín, "Searching in metric spaces"."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.classical.indexed import Built, IndexedMethod, visit
from metricspace_plugins.algorithms.classical.shortlist import Shortlist, consider, flush, in_reach, report

# This many rows share one pass over the table, a row in each lane.
_LANES = 16
_GRADES = 1024


class _Table(NamedTuple):
    pivots: np.ndarray
    others: np.ndarray
    distances: np.ndarray
    """A row for each point, and a column for each pivot."""


class _Block(NamedTuple):
    """The bounds of `_LANES` rows."""

    to_pivots: np.ndarray
    margins: np.ndarray
    """By pivot and lane, as is `to_pivots`: what rounding may take off a bound."""
    bounds: np.ndarray
    witnesses: np.ndarray
    """By lane and position in `others`, as is `bounds`."""
    order: np.ndarray
    starts: np.ndarray


class PivotTable(IndexedMethod):
    """A table of every point's distance to a few pivots, which bound all other distances."""

    pivots: ms.Count = Field(32, ge=1)
    """How many pivots there are, at most n. Each takes 8 bytes for each point."""
    choice: Literal["random", "farthest"] = "random"
    """Whether the next pivot is any point, or the farthest from its nearest pivot."""

    def build(self, space: ms.Space) -> Built:
        n = len(space)
        count = min(self.pivots, n)
        ms.require_room(8 * n * count, f"a table of {count:,} pivots for {n:,} points", "lower pivots")
        pivots, distances = space.random().choice(n, count, replace=False), np.zeros((n, count))
        others, to_nearest = np.arange(n), np.full(n, np.inf)
        for column in range(count):
            if self.choice == "farthest" and column:
                pivots[column] = others[to_nearest[others].argmax()]
            pivot = pivots[column]
            others = others[others != pivot]
            distances[others, column] = space.distances(pivot, others)
            distances[pivots[:column], column] = distances[pivot, :column]
            np.minimum(to_nearest, distances[:, column], out=to_nearest)
        return Built(_Table(pivots, others, distances), _search_rows)


def _search_rows(
    meter: compiled.Meter, found: compiled.Collector, waiting: Shortlist, table: _Table, first: int, last: int
) -> None:
    to_pivots, margins = np.zeros((2, len(table.pivots), _LANES))
    shape = min(_LANES, last - first), len(table.others)
    order, starts = np.empty(shape[1], np.int32), np.empty(_GRADES + 2, np.int32)
    block = _Block(to_pivots, margins, np.empty(shape), np.empty(shape, np.int32), order, starts)
    _search(meter, found, waiting, table, block, first, last)


@compiled.jit
def _search(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    table: _Table,
    block: _Block,
    first: int,
    last: int,
) -> None:
    for start in range(first, last, _LANES):
        lanes = min(_LANES, last - start)
        for lane in range(lanes):
            _visit_pivots(meter, found, table, block, start + lane, lane)
        _bound_others(meter, table, block, lanes)
        for lane in range(lanes):
            row, bounds, witnesses = start + lane, block.bounds[lane], block.witnesses[lane]
            count = _grade(bounds, compiled.radius_of(found, row), block.order, block.starts)
            for t in range(count):
                at = np.uint64(block.order[t])
                if in_reach(found, row, bounds[at]):
                    consider(meter, found, waiting, row, table.others[at], bounds[at], witnesses[at])
            flush(meter, found, waiting, row)
        compiled.screen(meter, lanes * len(table.others))
        compiled.advance(meter, lanes)


@compiled.inline
def _visit_pivots(
    meter: compiled.Meter, found: compiled.Collector, table: _Table, block: _Block, row: int, lane: int
) -> None:
    for column in range(len(table.pivots)):
        if found.symmetric:
            distance = table.distances[row, column]
            report(found, row, table.pivots[column], distance)
        else:
            distance = visit(meter, found, row, table.pivots[column])
        # With the slack that `_bound_others` takes at its end, this covers that of `compiled.lower_bound`.
        block.to_pivots[column, lane] = distance
        block.margins[column, lane] = compiled.slack(meter, 3 * distance)


@compiled.inline
def _bound_others(meter: compiled.Meter, table: _Table, block: _Block, lanes: int) -> None:
    """For each point, the largest |d(row, pivot) − d(point, pivot)|, and the pivot that gives it."""
    count = len(table.pivots)
    bounds, witnesses = simd.scratch(np.float64, _LANES), simd.scratch(np.int64, _LANES)
    for at in range(len(table.others)):
        largest, witness = simd.splat(0.0, np.float64, _LANES), simd.splat(0, np.int64, _LANES)
        offset = table.others[at] * count
        for column in range(count):
            to_pivot = simd.load(block.to_pivots, column * _LANES, _LANES)
            gaps = simd.absolute(to_pivot - simd.item(table.distances, offset + column))
            gaps -= simd.load(block.margins, column * _LANES, _LANES)
            witness = simd.where(gaps > largest, simd.item(table.pivots, column), witness)
            largest = simd.maximum(gaps, largest)
        simd.store(bounds, 0, simd.maximum(largest - compiled.slack(meter, largest), 0.0))
        simd.store(witnesses, 0, witness)
        for lane in range(lanes):
            block.bounds[lane, at], block.witnesses[lane, at] = bounds[lane], witnesses[lane]


@compiled.jit
def _grade(bounds: np.ndarray, radius: float, order: np.ndarray, starts: np.ndarray) -> int:
    """List the positions of the bounds within `radius`, ascending to a thousandth: a counting sort."""
    top = 0.0
    for bound in bounds:
        top = max(top, bound)
    top = max(min(top, radius), 1e-300)
    for grade in range(len(starts)):
        starts[grade] = 0
    for bound in bounds:
        if bound <= radius:
            starts[np.uint64(bound * (_GRADES / top)) + np.uint64(1)] += 1
    for grade in range(1, len(starts)):
        starts[grade] += starts[grade - 1]
    count = starts[_GRADES + 1]
    for at in range(len(bounds)):
        if bounds[at] <= radius:
            own = np.uint64(bounds[at] * (_GRADES / top))
            order[starts[own]] = at
            starts[own] += 1
    return count
