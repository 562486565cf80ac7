"""The spread and the k-spread of Section 2."""

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled

_CENTRAL_TURNS = 16


@compiled.jit
def _slack(meter: compiled.Meter, size: float) -> float:
    return compiled.slack(meter, size)


def _diameter(space: ms.Space) -> float:
    """Bounds each point's farthest distance by those of the points measured, and drops the hopeless."""
    first = ms.first_copies(space.points)
    left = np.arange(len(space)) if first is None else np.flatnonzero(first == np.arange(len(space)))
    lower, upper = np.zeros(len(left)), np.full(len(left), np.inf)
    diameter, turn = 0.0, 0
    while len(left) > 1:
        # Outlying points raise the diameter, and central ones give the tightest bounds.
        at = int(lower.argmin() if turn % 2 and turn < _CENTRAL_TURNS else upper.argmax())
        p, turn = left[at], turn + 1
        left, lower, upper = (np.delete(array, at) for array in (left, lower, upper))
        row = space.distances(p, left)
        farthest = float(row.max())
        diameter = max(diameter, farthest)
        if space.metric.declared:
            lower, upper = (
                np.maximum(lower, np.maximum(row, farthest - row)),
                np.minimum(upper, row + farthest),
            )
            hopeful = upper + _slack(space.meter, diameter) > diameter
            left, lower, upper = left[hopeful], lower[hopeful], upper[hopeful]
    return diameter


class Spread(ms.Algorithm):
    """The diameter over the smallest distance to a k-th nearest point. With k=2 it is the spread."""

    k: ms.Count = Field(2, ge=2)
    """Which nearest point. The point itself is the first."""

    def run(self, space: ms.Space) -> ms.Spread:
        smallest = float(space.solve("kth_distance", k=self.k).distances.min())
        with space.phase("diameter"):
            return ms.Spread(_diameter(space), smallest, self.k)
