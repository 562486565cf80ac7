"""The pairs within a radius."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from metricspace.results.base import counted
from metricspace.results.edges import Adjacency, Block, Edges, Layout


@dataclass(frozen=True, eq=False)
class Pairs(Edges):
    """Each pair at most the radius apart, sorted by (i, j). Within one set i < j; else i is the query."""

    i: np.ndarray
    j: np.ndarray
    distances: np.ndarray
    rows: int = field(default=0, kw_only=True)
    """The number of points, or of queries, counting those that are in no pair."""

    def __len__(self) -> int:
        return len(self.i)

    @property
    def size(self) -> int:
        return len(self.i)

    @property
    def shape(self) -> tuple[int, int]:
        rows = self.rows or self.cost.n or int(self.j.max(initial=-1)) + 1
        return rows, self.index_size or rows

    @property
    def directed(self) -> bool:
        return bool(self.index_size)

    def headline(self) -> str:
        return f"{counted(len(self), 'pair')} for {self._rows_in_words()}"

    def blocks(self, size: int = 2**16) -> Iterator[Block]:
        for start in range(0, len(self), size):
            part = slice(start, start + size)
            yield Block(self.i[part], self.j[part], self.distances[part])

    def _adjacency(self, layout: Layout) -> Adjacency:
        from metricspace.results import mirror

        firsts = np.zeros(self.shape[0] + 1, self._index_type())
        np.cumsum(np.bincount(self.i, minlength=self.shape[0]), out=firsts[1:])
        mirrored = np.full(len(self), not self.directed)
        edges = np.ascontiguousarray(self.j), np.ascontiguousarray(self.distances)
        return mirror.arrange(mirror.Links(firsts, *edges, mirrored), layout)
