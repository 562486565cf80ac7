"""Shrinks every radius before the sweep, with near pairs that no bound could have ruled out anyway."""

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, estimate, lower_bound, wanted
from metricspace_plugins.algorithms.pivot_join.known import Known, Lists
from metricspace_plugins.algorithms.pivot_join.tree import Tree, nearest

_SLICE = 512
"""How many rows one compiled call takes, so that Ctrl-C never waits long."""
_SEEDS, _PROPOSALS = 1.5, 0.5
"""About how many points a row tries for each of its k places: at first, and in each round of the descent."""
_EXTRA = 6
"""A few more, which matter where k is small."""
_FAN = 8
"""How many of a row's neighbours propose their own."""
_MOST_ROUNDS = 12
_SETTLED = 0.05
"""The descent ends when a round improves no more than this share of the rows."""


def seed(known: Known, bounds: Bounds, tree: Tree, rows: np.ndarray) -> None:
    """Evaluate each row against the points that look nearest, in a tree over the sketch."""
    k = known.found.indices.shape[1]
    keys, shortlists = heap.shortlists(len(rows), min(int(_SEEDS * k) + _EXTRA, len(tree.points)))
    for start in range(0, len(rows), _SLICE):
        part = slice(start, start + _SLICE)
        nearest(tree, bounds.left.sketch, rows[part], keys[part], shortlists[part])
    known.offer(bounds, rows, shortlists)


def descend(known: Known, bounds: Bounds, rows: np.ndarray) -> None:
    """Evaluate the likeliest neighbours of neighbours, until that seldom improves a row."""
    found, space = known.found, known.space
    k, seen_by = found.indices.shape[1], np.empty(len(space), np.int64)
    for _ in range(_MOST_ROUNDS):
        lists, before = known.lists(), found.indices[:, -1].copy()
        keys, shortlists = heap.shortlists(len(rows), int(_PROPOSALS * k) + _EXTRA // 2)
        seen_by[:] = -1
        for start in range(0, len(rows), _SLICE):
            part = slice(start, start + _SLICE)
            _shortlist(space.meter, found, bounds, lists, seen_by, rows[part], keys[part], shortlists[part])
        known.offer(bounds, rows, shortlists)
        improved = np.count_nonzero(found.indices[:, -1] != before)
        if improved <= _SETTLED * len(rows):
            break


@compiled.jit
def _shortlist(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    lists: Lists,
    seen_by: np.ndarray,
    rows: np.ndarray,
    keys: np.ndarray,
    shortlists: np.ndarray,
) -> None:
    """Shortlist, for each row, the partners of its nearest partners that it does not know and could want."""
    reach = found.indices.shape[1] + _EXTRA
    for place, x in enumerate(rows):
        partners = lists.points[lists.starts[x] : lists.starts[x + 1]]
        seen_by[x] = x
        for z in partners:
            seen_by[z] = x
        for z in partners[:_FAN]:
            for y in lists.points[lists.starts[z] : min(lists.starts[z] + reach, lists.starts[z + 1])]:
                if seen_by[y] != x:
                    seen_by[y] = x
                    key = estimate(bounds, x, y)
                    if key <= keys[place, 0]:
                        compiled.screen(meter, 1)
                        radius = compiled.bound_for(found, x, y)
                        if wanted(found, x, y, lower_bound(meter, bounds, x, y, radius)):
                            heap.keep_least(keys[place], shortlists[place], key, y)
        heap.sort(keys[place], shortlists[place])
