"""Finishes the rows one after another: each pair is evaluated or ruled out by the first of its ends.

Rows go by descending radius. So a row's own radius covers the later ends too, and the rows with the most
distances to evaluate become witnesses for all the others. A group of rows is open at once, and each batch
takes a few pairs from every one of them: it is wide, yet each row learns from its last distances.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, estimate, evaluate, lower_bound, wanted
from metricspace_plugins.algorithms.pivot_join.known import WIDTH, Known
from metricspace_plugins.algorithms.pivot_join.tree import Trees, within
from metricspace_plugins.algorithms.pivot_join.witnesses import Witnesses, record, summon, testify

_FEWEST_OPEN, _MOST_OPEN = 32, 128
_ENOUGH_CANDIDATES = 16 * WIDTH
_SLICE = 1024
"""The most rows that one compiled call takes, so that Ctrl-C never waits long."""
_PATIENCE = 2
_ANYBODY = np.iinfo(np.int64).max

_OPEN_ROW = np.dtype([(name, np.int64) for name in ("point", "start", "stop", "near", "far", "patience")])
"""A row's candidates lie from `start` to `stop`, and those from `near` to `far` have not had their turn."""


class Group(NamedTuple):
    """The open rows."""

    rows: np.ndarray
    undecided: np.ndarray
    """For each open row, a flag for each point."""
    candidates: np.ndarray
    """Each row's, by ascending estimate."""
    values: np.ndarray
    """Their estimates, until their turn comes; then their distances, or NaN if they were ruled out."""
    finished: np.ndarray
    """The points whose pairs are all taken care of."""


def sweep(known: Known, bounds: Bounds, trees: Trees, rows: np.ndarray) -> None:
    """Finish `rows`."""
    space, found, n = known.space, known.found, len(known.space)
    if found.indices.shape[1]:
        # Rows of one radius go by their other distances, and copies by descending index: see `_rival`.
        distances = found.distances[rows]
        order = np.lexsort((rows, distances[:, distances.shape[1] // 2], distances[:, -1]))[::-1]
        rows, reaches = rows[order], distances[order, -1]
    else:
        rows, reaches = space.random().permutation(rows), np.full(len(rows), found.radius)
    witnesses = Witnesses.of(known.lists(), n if found.symmetric else 0)
    most = min(_MOST_OPEN, len(rows))
    room = n * min(most, _FEWEST_OPEN) + _ENOUGH_CANDIDATES
    flags, finished = np.zeros((most, n), bool), np.zeros(n, bool)
    group = Group(np.zeros(most, _OPEN_ROW), flags, np.empty(room, np.int64), np.empty(room), finished)
    done, count = 0, 0
    with space.phase("sweep", total=len(rows)):
        while done < len(rows):
            part = slice(done, done + _SLICE)
            taken, count = space.call(
                _open, found, bounds, trees, witnesses, group, count, rows[part], reaches[part]
            )
            done += taken
            if taken < _SLICE or done == len(rows):
                space.call(_finish, found, bounds, witnesses, group, count, known.batch)
                count = 0


@compiled.inline
def _rival(meter: compiled.Meter, found: compiled.Collector, x: int, reach: float) -> int:
    """The index from which neither end wants a pair that is exactly `reach` apart.

    Points at distance 0 form classes, whose lowest indices are everybody's neighbours. So if a copy with a
    lower index needs x, then x needs that copy too, and x may look out for itself alone.
    """
    if not found.symmetric or found.any_ties or (reach == 0 and compiled.slack(meter, 0.0) == 0):
        return compiled.rival_of(found, x)
    return _ANYBODY


@compiled.jit
def _open(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    trees: Trees,
    witnesses: Witnesses,
    group: Group,
    count: int,
    rows: np.ndarray,
    reaches: np.ndarray,
) -> tuple[int, int]:
    """Add rows to the `count` that are open, until the group is full. Returns how many, and the new count."""
    early = witnesses.early
    for taken, x in enumerate(rows):
        start = group.rows[count - 1].stop if count else 0
        if count == len(group.rows) or (count >= _FEWEST_OPEN and start >= _ENOUGH_CANDIDATES):
            return taken, count
        undecided, candidates, reach = group.undecided[count], group.candidates[start:], reaches[taken]
        if found.symmetric:
            group.finished[x] = True
        rival = _rival(meter, found, x, reach)
        listed = within(meter, bounds, trees, x, reach, rival, group.finished, candidates)
        kept = 0
        for y in candidates[:listed]:
            if wanted(found, x, y, lower_bound(meter, bounds, x, y, reach)):
                candidates[kept], undecided[y] = y, True
                kept += 1
        for y in early.points[early.starts[x] : early.starts[x + 1]]:
            undecided[y] = False
        if found.symmetric and kept:
            summon(meter, found, witnesses, x, undecided)
        stop = start
        for y in candidates[:kept]:
            if undecided[y]:
                group.candidates[stop], group.values[stop] = y, estimate(bounds, x, y)
                stop += 1
        if stop > start:
            heap.sort(group.values[start:stop], group.candidates[start:stop])
            row = group.rows[count]
            row.point, row.start, row.stop, row.near, row.far = x, start, stop, start, stop
            row.patience = _PATIENCE
            count += 1
        compiled.advance(meter, 1)
    return len(rows), count


@compiled.inline
def _next_candidate(
    meter: compiled.Meter, found: compiled.Collector, bounds: Bounds, group: Group, slot: int
) -> int:
    """The place of the next candidate that an open row must evaluate, or -1.

    Near candidates go first while they shrink the radius. After that the far ones do, since a long distance
    rules out the points around its other end.
    """
    row, undecided = group.rows[slot], group.undecided[slot]
    while row.near < row.far:
        from_near = row.patience > 0 or not found.symmetric
        at = row.near if from_near else row.far - 1
        row.near, row.far = row.near + from_near, row.far - (not from_near)
        x, y = row.point, group.candidates[at]
        group.values[at] = np.nan
        if undecided[y]:
            undecided[y] = False
            if wanted(found, x, y, lower_bound(meter, bounds, x, y, np.inf)):
                row.patience -= 1
                return at
    return -1


@compiled.jit
def _finish(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    witnesses: Witnesses,
    group: Group,
    count: int,
    batch: compiled.Batch,
) -> None:
    """Evaluate or rule out every candidate of the open rows, and log their distances."""
    slots, places = compiled.simd.scratch(np.int64, WIDTH), compiled.simd.scratch(np.int64, WIDTH)
    slot = 0
    while True:
        size, idle = np.int64(0), 0
        while size < len(batch.i) and idle < count:
            at = _next_candidate(meter, found, bounds, group, slot)
            idle = idle + 1 if at < 0 else 0
            if at >= 0:
                batch.i[size], batch.j[size] = group.rows[slot].point, group.candidates[at]
                slots[size], places[size] = slot, at
                size += 1
            slot = slot + 1 if slot + 1 < count else 0
        if size == 0:
            break
        evaluate(meter, found, bounds, batch, size)
        for t in range(size if found.symmetric else 0):
            x, y, distance = batch.i[t], batch.j[t], batch.out[t]
            group.values[places[t]] = distance
            if distance < compiled.radius_of(found, x) or distance == 0:
                group.rows[slots[t]].patience = 2 * _PATIENCE
            testify(meter, found, witnesses, x, y, distance, group.undecided[slots[t]])
    for slot in range(count if found.symmetric else 0):
        row = group.rows[slot]
        points, distances, size = (
            group.candidates[row.start : row.stop],
            group.values[row.start : row.stop],
            0,
        )
        for t in range(len(points)):
            if distances[t] >= 0:
                points[size], distances[size] = points[t], distances[t]
                size += 1
        heap.sort(distances[:size], points[:size])
        record(witnesses, row.point, points[:size], distances[:size])
