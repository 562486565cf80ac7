"""The answer to a neighbour question while it is being found, and its last step into a result."""

import threading
from typing import Any

import numpy as np

from metricspace.compiled.collector import NOBODY, Collector
from metricspace.compiled.decorators import jit
from metricspace.limits import BYTES_A_PAIR, require_room, result_bytes
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.space import Space

_BUFFER = 2**14
_GAPS = (1_000_003, 181_787, 44_842, 19_930, 8_858, 3_937, 1_750, 701, 301, 132, 57, 23, 10, 4, 1)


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
        self._chunks: list[tuple[np.ndarray, np.ndarray]] = []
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
        space, rows, brief = self.space, self.space.rows, self._pairs < 20_000
        cursors = np.zeros(rows + 1, np.int64)
        for ends, _ in self._chunks:
            _count_rows(ends, cursors[1:])
        starts = np.cumsum(cursors)
        cursors[:] = starts
        i, j, distances = (
            np.empty(self._pairs, np.int64),
            np.empty(self._pairs, np.int64),
            np.empty(self._pairs),
        )
        shares = max(space.workers, self._pairs >> 25)
        cuts = [0, *np.searchsorted(starts, np.arange(1, shares) * self._pairs // shares).tolist(), rows]

        def arrange(_: Any, share: int) -> None:
            for chunk in self._chunks:
                _deal(*chunk, cuts[share], cuts[share + 1], cursors, j, distances)
            _sort_rows(starts, cuts[share], cuts[share + 1], i, j, distances)

        space.map(arrange, range(shares), brief=brief)
        self._chunks.clear()
        return Pairs(i, j, distances, rows=rows, **fields)


@jit
def _count_rows(ends: np.ndarray, counts: np.ndarray) -> None:
    for pair in ends:
        counts[pair >> 32] += 1


@jit
def _deal(
    ends: np.ndarray,
    found: np.ndarray,
    first: int,
    last: int,
    cursors: np.ndarray,
    j: np.ndarray,
    distances: np.ndarray,
) -> None:
    for t in range(len(ends)):
        row = ends[t] >> 32
        if first <= row < last:
            at = cursors[row]
            cursors[row] = at + 1
            j[at], distances[at] = ends[t] & 0xFFFFFFFF, found[t]


@jit
def _sort_rows(
    starts: np.ndarray, first: int, last: int, i: np.ndarray, j: np.ndarray, distances: np.ndarray
) -> None:
    """Shell's sort of each row by j: a plain insertion sort for the short rows that are usual."""
    for row in range(first, last):
        start, stop = starts[row], starts[row + 1]
        for t in range(start, stop):
            i[t] = row
        for step in range(0 if stop - start > 24 else len(_GAPS) - 1, len(_GAPS)):
            gap = _GAPS[step]
            for t in range(start + gap, stop):
                other, distance, at = j[t], distances[t], t
                while at - gap >= start and j[at - gap] > other:
                    j[at], distances[at] = j[at - gap], distances[at - gap]
                    at -= gap
                j[at], distances[at] = other, distance
