"""Finishes the rows one after another: each pair is evaluated or ruled out by the first of its ends.

Rows go by descending radius. So a row's own radius covers the later ends too, and the rows with the most
distances to evaluate become witnesses for all the others. Many rows are open at once, and a batch takes one
pair from each: it is wide, yet every row learns from its last distance.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, estimate, evaluate, lower_bound, wanted
from metricspace_plugins.algorithms.pivot_join.known import WIDEST, Known
from metricspace_plugins.algorithms.pivot_join.tree import Trees, within
from metricspace_plugins.algorithms.pivot_join.witnesses import Case, Witnesses, record, summon, testify

_FEWEST_OPEN = 16
_OPEN_CELLS = 2**24
"""Limits the open rows times the points, at 17 bytes each if nothing is ruled out."""
_SLICE = 1024
"""How many rows one compiled call opens, so that Ctrl-C never waits long."""
_PATIENCE = 2
"""How many near candidates in a row may fail to shrink the radius."""
_ANYBODY = np.iinfo(np.int64).max

_SLOT = np.dtype([(name, np.int64) for name in ("row", "count", "near", "far", "patience")])
"""Of an open row's `count` candidates, those from `near` to `far` have not had their turn."""


class Slots(NamedTuple):
    """The open rows. The three matrices have a line for each."""

    states: np.ndarray
    candidates: np.ndarray
    """By ascending estimate."""
    values: np.ndarray
    """Their estimates, until their turn comes; then their distances, or NaN if they were ruled out."""
    undecided: np.ndarray
    """A flag for each point."""
    opened: np.ndarray
    """The points that have been opened, and so take care of all their remaining pairs."""


def sweep(known: Known, bounds: Bounds, trees: Trees, rows: np.ndarray) -> None:
    """Finish `rows`."""
    space, found, n = known.space, known.found, len(known.space)
    if found.indices.shape[1]:
        # Rows of one radius go by their other distances, and copies by descending index: see `_rival`.
        radii, middles = found.distances[rows, -1], found.distances[rows, found.indices.shape[1] // 2]
        order = np.lexsort((rows, middles, radii))[::-1]
        rows, reaches = rows[order], radii[order]
    else:
        rows, reaches = space.random().permutation(rows), np.full(len(rows), found.radius)
    witnesses = Witnesses.of(known.lists(), n, logging=bool(found.symmetric))
    shape = min(len(rows), max(_FEWEST_OPEN, min(len(known.batch.i), n // 16, _OPEN_CELLS // n))), n
    matrices = np.empty(shape, np.int64), np.empty(shape), np.zeros(shape, bool)
    slots = Slots(np.zeros(shape[0], _SLOT), *matrices, np.zeros(n, bool))
    with space.phase("sweep", total=len(rows)):
        for start in range(0, len(rows), _SLICE):
            part, last = slice(start, start + _SLICE), start + _SLICE >= len(rows)
            space.call(
                _run, found, bounds, trees, witnesses, slots, known.batch, rows[part], reaches[part], last
            )


@compiled.jit
def _run(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    trees: Trees,
    witnesses: Witnesses,
    slots: Slots,
    batch: compiled.Batch,
    rows: np.ndarray,
    reaches: np.ndarray,
    last: bool,
) -> None:
    """Evaluate batches until each of `rows` has been opened. After the `last` rows, until all are finished.

    The open rows give a candidate in turn. A row that has none left makes way for the next.
    """
    owners, places = simd.scratch(np.int64, WIDEST), simd.scratch(np.int64, WIDEST)
    taken, size, count = 0, np.int64(1), len(slots.states)
    while taken < len(rows) or (last and size):
        size, idle, turn = np.int64(0), 0, 0
        while size < len(batch.i) and idle < count:
            slot = turn % count
            at = _next_candidate(meter, found, bounds, slots, slot)
            if at < 0 and turn < count and (taken < len(rows) or slots.states[slot].count):
                _close(found, witnesses, slots, slot)
                if taken < len(rows):
                    _open(meter, found, bounds, trees, witnesses, slots, slot, rows[taken], reaches[taken])
                    taken += 1
                continue
            idle, turn = idle + 1 if at < 0 else 0, turn + 1
            if at >= 0:
                batch.i[size], batch.j[size] = slots.states[slot].row, slots.candidates[slot, at]
                owners[size], places[size] = slot, at
                size += 1
        evaluate(meter, found, bounds, batch, size)
        for t in range(size if found.symmetric else 0):
            x, y, distance, slot = batch.i[t], batch.j[t], batch.out[t], owners[t]
            state = slots.states[slot]
            slots.values[slot, places[t]] = distance
            if distance < compiled.radius_of(found, x):
                state.patience = 2 * _PATIENCE
            testify(meter, found, witnesses, Case(x, slots.undecided[slot], state.count), y, distance)


@compiled.inline
def _rival(meter: compiled.Meter, found: compiled.Collector, x: int, reach: float) -> int:
    """The index from which neither end wants a pair that is exactly `reach` apart.

    Points at distance 0 form classes, whose lowest indices are everybody's neighbours. So if a copy with a
    lower index needs x, then x needs that copy too, and x may look out for itself alone.
    """
    if not found.symmetric or found.any_ties or (reach == 0 and compiled.slack(meter, 0.0) == 0):
        return compiled.rival_of(found, x)
    return _ANYBODY


@compiled.inline
def _open(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    trees: Trees,
    witnesses: Witnesses,
    slots: Slots,
    slot: int,
    x: int,
    reach: float,
) -> None:
    """List the candidates of x that are not known, and that neither pivots nor witnesses rule out."""
    candidates, values, undecided = slots.candidates[slot], slots.values[slot], slots.undecided[slot]
    if found.symmetric:
        slots.opened[x] = True
    listed = within(meter, bounds, trees, x, reach, _rival(meter, found, x, reach), slots.opened, candidates)
    for y in candidates[:listed]:
        undecided[y] = True
    early = witnesses.early
    for y in early.points[early.starts[x] : early.starts[x + 1]]:
        undecided[y] = False
    if found.symmetric and listed:
        summon(meter, found, witnesses, Case(x, undecided, listed))
    count = 0
    for y in candidates[:listed]:
        undecided[y] = undecided[y] and wanted(found, x, y, lower_bound(meter, bounds, x, y, reach))
        if undecided[y]:
            candidates[count], values[count] = y, estimate(bounds, x, y)
            count += 1
    heap.sort(values[:count], candidates[:count])
    state = slots.states[slot]
    state.row, state.count, state.near, state.far, state.patience = x, count, 0, count, _PATIENCE
    compiled.advance(meter, 1)


@compiled.inline
def _next_candidate(
    meter: compiled.Meter, found: compiled.Collector, bounds: Bounds, slots: Slots, slot: int
) -> int:
    """The place of the next candidate that an open row must evaluate, or -1.

    Near candidates go first while they shrink the radius. After that the far ones do, since a long distance
    rules out the points around its other end.
    """
    state, undecided = slots.states[slot], slots.undecided[slot]
    while state.near < state.far:
        from_near = state.patience > 0 or not found.symmetric
        at = state.near if from_near else state.far - 1
        state.near, state.far = state.near + from_near, state.far - (not from_near)
        x, y = state.row, slots.candidates[slot, at]
        slots.values[slot, at] = np.nan
        if undecided[y]:
            undecided[y] = False
            if wanted(found, x, y, lower_bound(meter, bounds, x, y, np.inf)):
                state.patience -= 1
                return at
    return -1


@compiled.inline
def _close(found: compiled.Collector, witnesses: Witnesses, slots: Slots, slot: int) -> None:
    """Free a slot, and log the distances of its row."""
    state, points, distances, count = slots.states[slot], slots.candidates[slot], slots.values[slot], 0
    for t in range(state.count):
        if distances[t] >= 0:
            points[count], distances[count] = points[t], distances[t]
            count += 1
    if found.symmetric and count:
        heap.sort(distances[:count], points[:count])
        record(witnesses, state.row, points[:count], distances[:count])
    state.count = 0
