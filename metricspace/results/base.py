"""What every result has: its cost, and how it was made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes


def counted(number: int | np.integer, noun: str, plural: str = "") -> str:
    """A number and its noun, such as "1 pair" or "1,200 pairs"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@dataclass(frozen=True)
class Cost:
    """The work that a result took."""

    evaluations: int = 0
    """The pairs handed to the metric."""
    screened: int = 0
    """The pairs tested against a cheaper bound."""
    phases: Mapping[str, int] = field(default_factory=dict)
    """The evaluations of each phase of the method."""
    n: int = 0
    """The number of points, or of queries."""
    pairs: int = 0
    """What brute force evaluates: n(n−1)/2, or queries times points."""
    seconds: float = field(default=0.0, compare=False)
    reused: int = 0
    """The distances that came from a ledger. They are not among the evaluations."""
    worker_bytes: Mapping[str, int] = field(default_factory=dict, compare=False)
    """For a compiled search on processes or Dask: the most memory that each worker was seen to hold."""

    @property
    def per_element(self) -> float:
        """Evaluations for each point."""
        return self.evaluations / max(self.n, 1)

    @property
    def share(self) -> float:
        """Evaluations as a share of brute force's."""
        return self.evaluations / max(self.pairs, 1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """An algorithm fills in the arrays and any details. The core adds the rest."""

    cost: Cost = Cost()
    method: str = ""
    """The method that did the work."""
    reason: str = ""
    """Why that method was chosen, if it was not asked for by name."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the method reports, such as its supports: arrays, and values that JSON can hold."""
    ids: Any = None
    """The user's own name for each point, where the dataset has them."""

    point_columns: ClassVar[tuple[str, ...]] = ()
    """The columns of `table` that hold row numbers. A file has the user's ids in their place."""

    def __init_subclass__(cls) -> None:
        # `dataclass` would give each subclass a repr that prints every array, unless it finds one there.
        if "__repr__" not in vars(cls):
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def table(self) -> dict[str, np.ndarray]:
        """The columns of the result's CSV file. By default, its flat arrays, if they are alike in length."""
        arrays = {name: value for name, value in self.stored().items() if getattr(value, "ndim", 0) == 1}
        arrays.pop("ids", None)
        return arrays if len(set(map(len, arrays.values()))) == 1 else {}

    def advice(self) -> str:
        """What a user should be told of this result, if anything."""
        return ""

    def stored(self) -> dict[str, Any]:
        """What `save` keeps: arrays, dataclasses, and values that JSON can hold."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name[0] != "_"}

    @classmethod
    def restored(cls, values: dict[str, Any]) -> Self:
        """The result whose `stored` gave these values."""
        return cls(**values)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a new folder that `load` opens. `overwrite` allows it to replace an earlier result."""
        from metricspace.runs.storage import save

        save(self, folder, overwrite=overwrite)

    def headline(self) -> str:
        """What the result holds, in a few words."""
        return counted(self.cost.n, "point")

    def plot(self, points: Any = None, *, metric: Any = None, ax: Axes | None = None) -> Axes:
        """Draw the distances or, given the `points`, the edges or the sample over them.

        `metric` places points that are not vectors. Without `ax`, pyplot makes a new figure.
        """
        from metricspace.display import charts

        return charts.plot(self, points, metric, ax)

    def _repr_html_(self) -> str:
        from metricspace.display import notebook

        return notebook.html(self)

    def __repr__(self) -> str:
        how = f", by {self.method}" if self.method else ""
        return (
            f"<{type(self).__name__}: {self.headline()}{how}, {counted(self.cost.evaluations, 'evaluation')}>"
        )
