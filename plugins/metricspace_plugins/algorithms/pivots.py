"""A sketch for a metric that has none: the distances to a few pivots, under the max norm."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace_plugins.algorithms.rows import fill_row

_OUTLYING = 4
_RECENT = 3
_TABLE_CELLS, _ALWAYS_ALLOWED = 2**24, 32


class Pivots(NamedTuple):
    indices: np.ndarray
    sketch: ms.Sketch
    enough: bool
    """Whether more would cost more than they save."""


def choose_pivots(space: ms.Space, start: int, most: int) -> Pivots:
    """The first points of the greedy order, whose rows it needs anyway, and then random ones.

    Each new row shows how many points the earlier pivots would have failed to rule out of a small
    ball. A pivot costs one evaluation a point, so the choice ends when those are no more than the pivots.
    """
    n, random = len(space), space.random().permutation(len(space))
    most, gaps = min(most, max(_ALWAYS_ALLOWED, _TABLE_CELLS // n)), np.full(n, np.inf)
    pivots: list[int] = []
    rows: list[np.ndarray] = []
    wasted: list[int] = []
    with space.phase("pivots"):
        while len(pivots) < most and gaps.any():
            if len(pivots) < _OUTLYING:
                p = int(gaps.argmax()) if pivots else start
            else:
                p = int(random[(gaps[random] > 0).argmax()])
            row, bounds = np.empty(n), np.zeros(n)
            space.call(fill_row, p, p, np.inf, row)
            for earlier in rows:
                np.maximum(bounds, np.abs(earlier - earlier[p]), out=bounds)
            rank = min(8, n - 1)
            radius = np.partition(row, rank)[rank]
            wasted.append(int(np.count_nonzero((bounds < radius) & (row > radius))))
            pivots.append(p)
            rows.append(row)
            gaps = np.minimum(gaps, row)
            if np.median(wasted[-_RECENT:]) <= len(pivots):
                break
    meter = space.meter
    sketch = ms.Sketch(np.column_stack(rows), "max", float(meter["tolerance"]), float(meter["noise"]))
    return Pivots(np.array(pivots), sketch, len(pivots) < most)
