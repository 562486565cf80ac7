"""An algorithm in plain Python. It works on indices, so it serves every metric, and the core counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import metricspace as ms


@dataclass(frozen=True, eq=False)
class Centre(ms.Result):
    """The medoid, as a table of one row. The core saves, loads and exports it."""

    row: np.ndarray
    mean_distance: np.ndarray

    point_columns: ClassVar[tuple[str, ...]] = ("row",)


class Medoid(ms.Algorithm):
    """The point whose mean distance to all points is least."""

    def run(self, space: ms.Space) -> Centre:
        self.require_metric(space)
        if not len(space):
            raise ms.InputError("a medoid needs at least one point")
        everyone, floors, best = np.arange(len(space)), np.zeros(len(space)), (np.inf, 0)
        tolerance, noise = space.meter["tolerance"], space.meter["noise"]
        with space.phase("search"):
            for row in space.random().permutation(everyone).tolist():
                if floors[row] <= best[0]:
                    distances = space.distances(row, everyone)
                    mean = distances.mean()
                    best = min(best, (mean, row))
                    # By the triangle inequality, two points' means add up to at least their distance,
                    # and differ by at most that.
                    slack = 3 * ((tolerance + 1e-12) * (mean + distances) + noise)
                    floors = np.maximum(floors, np.abs(mean - distances) - slack)
        return Centre(np.array([best[1]]), np.array([best[0]]))
