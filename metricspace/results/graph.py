"""The kNN graph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from metricspace.memory import aligned
from metricspace.results.edges import Adjacency, Block, Edges, Layout, by_rows


@dataclass(frozen=True, eq=False)
class Graph(Edges):
    """The k nearest neighbours of each point or query, sorted by (distance, index)."""

    indices: np.ndarray
    """(n, k) int64. A point is never its own neighbour."""
    distances: np.ndarray
    """(n, k) float64."""

    @property
    def k(self) -> int:
        """The number of neighbours in each row."""
        return int(self.indices.shape[1])

    @property
    def size(self) -> int:
        return self.indices.size

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indices), self.index_size or len(self.indices)

    def headline(self) -> str:
        return f"k={self.k:,} for {self._rows_in_words()}"

    def blocks(self, size: int = 2**16) -> Iterator[Block]:
        step = max(1, size // max(1, self.k))
        for start in range(0, len(self.indices), step):
            j, distances = self.indices[start : start + step], self.distances[start : start + step]
            yield Block(np.arange(start, start + len(j)).repeat(self.k), j.ravel(), distances.ravel())

    def to_umap(self) -> tuple[np.ndarray, np.ndarray]:
        """New arrays for umap's `precomputed_knn`. Each point comes first in its row: use n_neighbors=k+1."""
        self._require_one_set("to_umap")
        return self._with_self(np.int64, None)

    def _with_self(
        self, index_type: type[np.signedinteger], workers: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        n = len(self.indices)
        indices, distances = aligned((n, self.k + 1), index_type), aligned((n, self.k + 1), np.float64)

        def copy(_: int, part: slice) -> None:
            indices[part, 1:], distances[part, 1:] = self.indices[part], self.distances[part]
            indices[part, 0], distances[part, 0] = np.arange(*part.indices(n)), 0.0

        by_rows(self.indices, copy, workers)
        return indices, distances

    def _adjacency(self, layout: Layout) -> Adjacency:
        from metricspace.results import mirror

        index_type = self._index_type()
        steps = np.arange(len(self.indices) + 1, dtype=index_type)
        if layout.symmetry == "symmetric":
            lone = ~mirror.reciprocated(self.indices, layout.workers).ravel()
            edges = self.indices.ravel(), self.distances.ravel()
            return mirror.arrange(mirror.Links(steps * self.k, *edges, lone), layout)
        if layout.include_self:
            indices, distances = self._with_self(index_type, layout.workers)
        else:
            indices, distances = self.indices.astype(index_type), self.distances.copy()
        rows = Adjacency(distances.ravel(), indices.ravel(), steps * indices.shape[1])
        if layout.symmetry == "directed":
            return rows
        keep = np.ones(indices.shape, np.bool_)
        keep[:, layout.include_self :] = mirror.reciprocated(self.indices, layout.workers)
        return mirror.kept(rows, keep)
