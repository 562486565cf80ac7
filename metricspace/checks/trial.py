"""A few of the user's points with all their distances, on which a metric is tried."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from metricspace.checks.report import Broken
from metricspace.lazy import cached_property
from metricspace.points import describe
from metricspace.space import Space


class Trial:
    """`space` holds the sample. `shown` are the same points as the user gave them."""

    def __init__(self, space: Space, shown: Sequence[Any]) -> None:
        self.space = space
        self.metric = space.metric
        self.points = list(space.points)
        self.shown = shown
        self.tolerance: float = space.metric.tolerance
        """The relative error allowed to `table`."""
        self.table = np.zeros((len(space), len(space)))
        """What `distance` gives, once `measure` has run."""
        self._lengths = np.array([len(repr(point)) for point in shown])

    def measure(self) -> None:
        """Fill the table, with the plainest points first so that a failure shows those."""
        order, whole = np.argsort(self._lengths, kind="stable").tolist(), True
        for place, i in enumerate(order):
            for j in order[: place + 1]:
                for pair in {(j, i): None, (i, j): None}:
                    self.table[pair] = value = self.distance(*pair)
                    whole &= isinstance(value, int)
        if whole and self.table.max() < 2**53:
            self.tolerance = 0.0

    def distance(self, i: int, j: int) -> float:
        """One call of the definition."""
        try:
            value = self.metric.distance(self.points[i], self.points[j])
        except Exception as error:
            raise self.broken(f"`distance` raised {type(error).__name__}: {error}", i, j) from error
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if (
            isinstance(value, np.ndarray | complex)
            or not hasattr(value, "__float__")
            or not 0 <= value < np.inf
        ):
            raise self.broken(f"`distance` returned {describe(value)}, not a finite number from 0 up", i, j)
        return value if isinstance(value, int) else float(value)

    @cached_property
    def used(self) -> np.ndarray:
        """The table that algorithms see: that of the kernel or the batch, if there is one."""
        return self.space.distances(*np.indices(self.table.shape)) if self.space.vectorised else self.table

    @property
    def used_tolerance(self) -> float:
        """The relative error that algorithms allow to `used`."""
        return self.space.kernel.tolerance if self.space.kernel else self.tolerance

    @cached_property
    def noise(self) -> float:
        """The absolute error that a kernel allows itself."""
        try:
            return self.space.kernel.noise if self.space.kernel else 0.0
        except Exception:  # the check of the kernel reports it
            return 0.0

    def require(self, holds: np.ndarray, explain: Callable[..., str]) -> None:
        """Fail unless `holds` is true for every point, pair or triple. Show the one that is plainest."""
        if not holds.all():
            cases = np.argwhere(~holds)
            case = cases[self._lengths[cases].sum(axis=1).argmin()].tolist()
            raise self.broken(explain(*case), *case)

    def broken(self, problem: str, *case: int) -> Broken:
        """A failure that lists its points as a, b, c and so on."""
        assert self.space.numbers is not None
        rows = self.space.numbers[list(case)].tolist()
        names = "abcdefghijklmnopqrstuvwxyz"
        lines = [
            f"\n          {name} = row {row}: {describe(self.shown[i])}"
            for name, row, i in zip(names, rows, case, strict=False)
        ]
        return Broken(problem + "".join(lines), tuple(rows))
