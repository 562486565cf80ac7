"""What measuring a point set, or a sample of it, gives."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from metricspace.results.base import Result


@dataclass(frozen=True, eq=False)
class Radii(Result):
    """The distance from each point or query to its k-th nearest point. A point counts itself."""

    distances: np.ndarray
    k: int

    point_columns: ClassVar[tuple[str, ...]] = ("row",)

    def table(self) -> dict[str, np.ndarray]:
        return {"row": np.arange(len(self.distances)), "radius": self.distances}


@dataclass(frozen=True, eq=False)
class Spread(Result):
    """The k-spread of a point set. For k=2 it is the spread."""

    diameter: float
    smallest: float
    """The least distance from a point to its k-th nearest, counting itself."""
    k: int

    @property
    def ratio(self) -> float:
        """`diameter` over `smallest`: infinite where k points coincide."""
        return self.diameter / self.smallest if self.smallest else math.inf

    def headline(self) -> str:
        return f"a {self.k}-spread of {self.ratio:.6g}"

    def table(self) -> dict[str, np.ndarray]:
        return {name: np.array([getattr(self, name)]) for name in ("k", "diameter", "smallest", "ratio")}


class Estimate(NamedTuple):
    """For each query, a best guess and a bracket that is sure to hold the true value."""

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Verification:
    """The worst ratios of d_{M,j} to d_{P,k}, where 0/0 counts as 1, against the promised bounds."""

    holds: bool
    lowest: float
    highest: float
    bounds: tuple[float, float]
    lowest_at: int
    highest_at: int
    """Rows of the points. The queries follow them, from row n on."""
    hausdorff: float
    """How far a point can be from the sample."""

    def __bool__(self) -> bool:
        return self.holds
