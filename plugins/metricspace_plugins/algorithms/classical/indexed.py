"""What the classical indexes share: they are built first, and then each row is one search of its own."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.classical.shortlist import report, shortlist
from metricspace_plugins.algorithms.schedule import cut


@dataclass
class Built(ms.Searcher):
    """A finished index."""

    structure: Any
    """A named tuple of arrays."""
    search_rows: Callable[..., None]
    """A `function(meter, found, waiting, structure, first, last)`, which solves those rows."""

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        def task(meter: compiled.Meter, rows: tuple[int, int]) -> None:
            self.search_rows(meter, answer.collector(), shortlist(), self.structure, *rows)

        with space.phase("search", total=space.rows):
            space.map(task, cut(space.rows, min(8 * space.workers, 1 + space.rows // 64)))


class IndexedMethod(ms.NeighbourMethod):
    """A method that is charged its build, and then a search for each point."""

    @abstractmethod
    def build(self, space: ms.Space) -> Built:
        """Make the index, on one point or more."""

    def index(self, space: ms.Space) -> ms.Searcher:
        with space.phase("build"):
            return self.build(space)

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        self.index(space).search(space, answer)


@compiled.inline
def visit(meter: compiled.Meter, found: compiled.Collector, row: int, point: int) -> float:
    """Report, and return, the exact distance to a point that guides the search."""
    if found.symmetric and point == row:
        return 0.0
    distance = compiled.evaluate_one(meter, row, point, np.inf)
    report(found, row, point, distance)
    return distance


@compiled.inline
def gap(meter: compiled.Meter, far: float, near: float) -> float:
    """The least distance between a point at least `far` from some centre and one at most `near` from it."""
    return far - near - compiled.slack(meter, far + near)
