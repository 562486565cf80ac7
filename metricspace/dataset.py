"""The contract of a dataset plugin."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from metricspace.plugin import Plugin

if TYPE_CHECKING:
    from metricspace.metrics import Metric


@dataclass(frozen=True)
class Data:
    """The points that a dataset holds."""

    points: Any
    """An array with a row for each point, or any sequence of objects."""
    ids: Any = None
    """The user's own name for each point, as text. Without them, outputs use row numbers."""
    columns: Any = None
    """The input's own columns, for outputs to repeat: an Arrow table, or a mapping from names to columns."""
    unused: tuple[str, ...] = ()
    """The names of those `columns` that are no part of the points."""
    metric: Any = "euclidean"
    """The metric that suits these points, for a run that names none."""
    summary: str = ""
    """What was read, and what was decided on the way, for the user to check."""
    place: Callable[[int], str] | None = None
    """Where the user finds a row, such as "words.txt, line 3"."""


class Dataset(Plugin):
    """A source of points."""

    extensions: ClassVar[tuple[str, ...]] = ()
    """A file whose name ends in one of these, such as ".csv", is read by this dataset, as its `path`."""

    @abstractmethod
    def load(self) -> Data:
        """Read or make the points."""

    def load_for(self, metric: Metric) -> Data:
        """Optional: `load`, where what the metric `reads` settles what the file leaves open."""
        return self.load()
