"""The answer to a neighbour question while it is being found, and its last step into a result."""

import threading
from typing import Any

import numpy as np

from metricspace.compiled.collector import NOBODY, Collector
from metricspace.limits import BYTES_A_PAIR, require_room, result_bytes
from metricspace.ordering import Chunk, in_order
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.space import Space

_BUFFER = 2**14


class Answer:
    """Each row's `k` nearest, or with k=0 the pairs within `radius`. Methods fill it through collectors."""

    def __init__(self, space: Space, *, k: int = 0, radius: float = np.inf, any_ties: bool = False) -> None:
        require_room(16 * space.rows * k, f"{k:,} neighbours for each of {space.rows:,} points", "lower k")
        self.space = space
        self.k = k
        self.radius = float(radius)
        self.any_ties = any_ties
        self.distances = np.empty((space.rows, k))
        self.indices = np.empty((space.rows, k), np.int64)
        self._blank = True
        self._collectors: dict[int, tuple[Collector, Any]] = {}
        self._chunks: list[Chunk] = []
        self._pairs = 0
        self._lock = threading.Lock()

    def will_overwrite(self) -> None:
        """Promise to write every row whole, with `settle`, so that the lists need not start empty."""
        self._blank = False

    def collector(self) -> Collector:
        """The calling thread's collector."""
        with self._lock:
            if self._blank:
                self.distances[:], self.indices[:], self._blank = np.inf, NOBODY, False
            if (thread := threading.get_ident()) not in self._collectors:
                size = 1 if self.k else _BUFFER
                buffers = np.empty(size, np.int64), np.empty(size), np.zeros(16, np.int64)

                def spill(_: int = 0) -> float:
                    self._keep(*buffers)
                    return 0.0

                rule = self.radius, int(self.space.queries is None), int(self.any_ties)
                self._collectors[thread] = (
                    Collector(self.distances, self.indices, *rule, *buffers, id(spill)),
                    spill,
                )
            return self._collectors[thread][0]

    def _keep(self, ends: np.ndarray, distances: np.ndarray, count: np.ndarray) -> None:
        size, count[0] = count[0], 0
        self.keep_pairs(ends[:size], distances[:size])

    def keep_pairs(self, ends: np.ndarray, distances: np.ndarray) -> None:
        """Add pairs within the radius, each as i << 32 | j."""
        with self._lock:
            self._pairs += len(ends)
            self._chunks.append((ends.copy(), distances.copy()))
        self.require_room(self._pairs)

    def pairs(self, *, forget: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The pairs so far, as `keep_pairs` takes them. No thread may be collecting."""
        self.collector()
        for _, spill in self._collectors.values():
            spill()
        ends, distances = map(np.concatenate, zip(*self._chunks, strict=True))
        self._chunks, self._pairs = ([], 0) if forget else ([(ends, distances)], len(ends))
        return ends, distances

    @property
    def most_pairs(self) -> int:
        """How many pairs memory has room for."""
        return result_bytes() // BYTES_A_PAIR

    def require_room(self, pairs: float) -> None:
        """Refuse an answer of this many pairs if it is too large for memory."""
        what = f"the pairs within radius {self.radius:g}, of which there are {pairs:,.0f} or more,"
        require_room(BYTES_A_PAIR * pairs, what, "lower the radius, or ask for k neighbours")

    def take_row(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted partners and distances of a single query within the radius. It empties the answer."""
        found = self.collector()
        count, found.pair_count[0] = found.pair_count[0], 0
        j, distances = found.pair_ends[:count], found.pair_distances[:count]
        if self._chunks:
            j, distances = map(np.concatenate, zip(*self._chunks, (j, distances), strict=True))
            self._chunks, self._pairs = [], 0
        order = j.argsort()
        return j[order], distances[order]

    def result(self, **fields: Any) -> Graph | Pairs:
        """The finished answer."""
        collectors, self._collectors = self._collectors, {}
        fields["index_size"] = 0 if self.space.queries is None else len(self.space)
        if self.k:
            return Graph(self.indices, self.distances, **fields)
        for _, spill in collectors.values():
            spill()
        pairs = in_order(self.space, self._chunks)
        self._chunks.clear()
        return Pairs(*pairs, rows=self.space.rows, **fields)


def nearest_points(space: Space, k: int, *, any_ties: bool = False) -> Graph:
    """The `k` nearest points of each query of `space`, by the method that suits the metric."""
    answer: Any = Answer(space, k=k, any_ties=any_ties)
    if space.rows:
        points = space.without_queries()
        space.execution.options.plugins.create("algorithm", "all_knn").searcher(points).search(space, answer)
    return answer.result()
