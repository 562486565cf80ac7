"""Some of the points, in the order in which they were chosen."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from metricspace.results.base import Result, counted


@dataclass(frozen=True, eq=False)
class Selection(Result):
    """A subset of the points."""

    indices: np.ndarray
    """int64, in the order chosen."""
    n: int
    """How many points there were to choose from."""

    point_columns: ClassVar[tuple[str, ...]] = ("row",)

    def __len__(self) -> int:
        return len(self.indices)

    def headline(self) -> str:
        return f"{len(self):,} of {counted(self.n, 'point')}"

    def table(self) -> dict[str, np.ndarray]:
        return {"row": self.indices}


@dataclass(frozen=True, eq=False)
class Permutation(Selection):
    """A greedy permutation, or its first points: each is the farthest from those before it."""

    radii: np.ndarray
    """Each point's distance to those before it. They never increase, and the first is infinite."""

    def table(self) -> dict[str, np.ndarray]:
        return {"row": self.indices, "radius": self.radii}
