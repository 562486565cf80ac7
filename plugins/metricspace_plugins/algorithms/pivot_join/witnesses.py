"""Known distances as bounds: a point z whose distances to x and y are known is a witness for that pair.

Each point's known distances are kept sorted. Given d(x, z), only the two ends of z's list can differ from it
by more than a radius, so a witness costs no more time than the pairs that it rules out.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join.bounds import wanted
from metricspace_plugins.algorithms.pivot_join.known import Lists

MOST_PAIRS = 2**25
"""How many of the sweep's distances are kept, at 20 bytes each. Later ones serve their own ends alone."""
_STEPS = 32
"""The most of one list that is read for each candidate. An outlier's list, or that of a crowd's first copy,
holds nearly every point, and reading it for every row would take quadratic time."""


class Witnesses(NamedTuple):
    """The pairs from before the sweep, and a log of the sweep's own."""

    early: Lists
    spans: np.ndarray
    """Where each finished row's distances start and stop in the log."""
    points: np.ndarray
    distances: np.ndarray
    owners: np.ndarray
    """The row that evaluated each entry."""
    latest: np.ndarray
    earlier: np.ndarray
    """These two chain the entries that name one point, from its latest back to -1."""
    size: np.ndarray

    @classmethod
    def of(cls, early: Lists, n: int, *, logging: bool) -> "Witnesses":
        """Witnesses among n points. The log's memory is touched only as it fills."""
        room = min(MOST_PAIRS, n * (n - 1) // 2) if logging else 0
        points, owners, earlier = (np.empty(room, np.int32) for _ in range(3))
        spans, size = np.zeros((n, 2), np.int64), np.zeros(1, np.int64)
        return cls(early, spans, points, np.empty(room), owners, np.full(n, -1, np.int32), earlier, size)


@compiled.jit
def record(witnesses: Witnesses, x: int, points: np.ndarray, distances: np.ndarray) -> None:
    """Log the sorted distances of a finished row, if there is room."""
    start = witnesses.size[0]
    if start + len(points) > len(witnesses.points):
        return
    for t, y in enumerate(points):
        at = start + t
        witnesses.points[at], witnesses.distances[at], witnesses.owners[at] = y, distances[t], x
        witnesses.earlier[at], witnesses.latest[y] = witnesses.latest[y], at
    witnesses.size[0] = start + len(points)
    witnesses.spans[x, 0], witnesses.spans[x, 1] = start, start + len(points)


class Case(NamedTuple):
    """A row whose candidates are before the witnesses."""

    row: int
    undecided: np.ndarray
    """A flag for each point."""
    size: int
    """How many flags were set at first."""


@compiled.inline
def _rule_out(
    meter: compiled.Meter,
    found: compiled.Collector,
    points: np.ndarray,
    distances: np.ndarray,
    case: Case,
    distance: float,
) -> None:
    x, undecided, last = case.row, case.undecided, len(points) - 1
    radius = compiled.radius_of(found, x)
    for sign in (1, -1):
        for step in range(min(len(points), _STEPS * case.size)):
            at = np.uint64(step if sign == 1 else last - step)
            if (distance - distances[at]) * sign < radius:
                break
            y = points[at]
            if undecided[np.uint64(y)]:
                bound = compiled.lower_bound(meter, distance, distances[at])
                undecided[y] = wanted(found, x, np.int64(y), bound)


@compiled.inline
def testify(
    meter: compiled.Meter,
    found: compiled.Collector,
    witnesses: Witnesses,
    case: Case,
    z: int,
    distance: float,
) -> None:
    """Clear the flags of the candidates that z, at this distance from the row, rules out."""
    early = witnesses.early
    start, stop = early.starts[z], early.starts[z + 1]
    _rule_out(meter, found, early.points[start:stop], early.distances[start:stop], case, distance)
    start, stop = witnesses.spans[z, 0], witnesses.spans[z, 1]
    _rule_out(meter, found, witnesses.points[start:stop], witnesses.distances[start:stop], case, distance)


@compiled.jit
def summon(meter: compiled.Meter, found: compiled.Collector, witnesses: Witnesses, case: Case) -> None:
    """Let every point whose distance to the row is known testify."""
    early = witnesses.early
    for at in range(early.starts[case.row], early.starts[case.row + 1]):
        testify(meter, found, witnesses, case, early.points[at], early.distances[at])
    at = witnesses.latest[case.row]
    while at >= 0:
        testify(meter, found, witnesses, case, np.int64(witnesses.owners[at]), witnesses.distances[at])
        at = witnesses.earlier[at]
