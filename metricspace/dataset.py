"""The contract of a dataset plugin."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from metricspace.plugin import Plugin


@dataclass(frozen=True)
class Data:
    """The points that a dataset holds."""

    points: Any
    """An array with a row for each point, or any sequence of objects."""
    ids: Any = None
    """The user's own name for each point, as text. Without them, outputs use row numbers."""


class Dataset(Plugin):
    """A source of points."""

    @abstractmethod
    def load(self) -> Data:
        """Read or make the points."""
