"""The pairs within a radius."""

from dataclasses import dataclass

import numpy as np

from metricspace.results.base import Result


@dataclass(frozen=True, eq=False)
class Pairs(Result):
    """Each pair at most the radius apart, sorted by (i, j). Within one set i < j; else i is the query."""

    i: np.ndarray
    j: np.ndarray
    distances: np.ndarray

    def __len__(self) -> int:
        return len(self.i)
