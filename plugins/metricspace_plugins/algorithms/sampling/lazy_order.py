"""The greedy order where bounds prune little: in high dimension, on words, or for a bare function.

The heap holds stale gaps, which are too large, and a gap is refreshed only when it comes to the top. Once a
point has a chosen one among its nearest neighbours, its gap is read from the kNN graph. Until then it is
measured against the sample. Nothing here uses the triangle inequality.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.rows import LONGEST_LIST, fill_row, ranked
from metricspace_plugins.algorithms.sampling.rule import Rule
from metricspace_plugins.algorithms.sampling.tournament import GONE, Tournament, enter, shrink, tournament

_BATCH = 32
_SHORTEST_LIST = 64
_RANK_STEP = 1.2


class Known(NamedTuple):
    """A kNN graph, perhaps of no columns, and a bracket of each point's radius."""

    neighbours: np.ndarray
    distances: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Progress(NamedTuple):
    sample: np.ndarray
    sample_gaps: np.ndarray
    chosen: np.ndarray
    """Whether each point is in the sample."""
    measured: np.ndarray
    """How many of the sample each point has been measured against."""
    nearest: np.ndarray
    copies: np.ndarray
    """The j − 1 smallest of those distances, and how many of them all were 0."""
    row: np.ndarray


@compiled.inline
def _from_graph(known: Known, progress: Progress, rule: Rule, p: int, stale: float) -> tuple[float, int]:
    """The gap of p and its copies in the sample, or GONE if its neighbours do not tell."""
    found = 0
    for t in range(known.neighbours.shape[1]):
        distance = known.distances[p, t]
        if distance > 0 and found == rule.neighbour - 1:
            return 0.0, found
        if distance >= stale > 0:
            return stale, 0
        if progress.chosen[known.neighbours[p, t]]:
            found += 1
            if found == rule.neighbour or (distance > 0 and found == rule.neighbour - 1):
                return distance, found * (distance == 0)
    return GONE, 0


@compiled.jit
def _measure(meter: compiled.Meter, progress: Progress, rule: Rule, p: int, size: int, stale: float) -> float:
    """Go on through the sample until the gap of p is under `stale`, or is final. Returns it."""
    sources, bounds = simd.scratch(np.int64, _BATCH), simd.scratch(np.float64, _BATCH)
    distances, nearest = simd.scratch(np.float64, _BATCH), compiled.row(progress.nearest, p)
    gap = nearest[rule.neighbour - 2]
    while progress.measured[p] < size and gap >= stale and progress.copies[p] < rule.neighbour:
        start = progress.measured[p]
        count = min(_BATCH, size - start)
        for t in range(count):
            sources[t], bounds[t] = p, gap
        compiled.evaluate(meter, sources[:count], progress.sample[start:], bounds, distances)
        for distance in distances[:count]:
            progress.copies[p] += distance == 0
            if distance < gap:
                gap = shrink(nearest, distance)
        progress.measured[p] += count
    return gap


@compiled.inline
def _holds_k(meter: compiled.Meter, known: Known, row: np.ndarray, k: int, p: int, radius: float) -> bool:
    if radius >= known.upper[p]:
        return True
    fill_row(meter, p, p, radius, row)
    count = 0
    for distance in row:
        count += distance <= radius
    return count >= k


@compiled.jit
def _order(meter: compiled.Meter, known: Known, progress: Progress, heap: Tournament, rule: Rule) -> np.int64:
    for p in range(len(progress.chosen)):
        enter(heap, p, np.inf, p)
    p, size = rule.start, np.int64(0)
    while heap.gaps[1] > rule.floor and size < rule.limit:
        stale = heap.gaps[1]
        gap, copies = _from_graph(known, progress, rule, p, stale)
        if gap == GONE:
            gap = _measure(meter, progress, rule, p, size, stale)
            copies = progress.copies[p]
        if copies >= rule.neighbour or rule.factor * gap < known.lower[p]:
            gap = GONE
        elif gap == stale:
            if _holds_k(meter, known, progress.row, rule.k, p, rule.factor * gap):
                progress.sample[size], progress.sample_gaps[size], progress.chosen[p] = p, gap, True
                size += 1
            gap = GONE
        compiled.advance(meter, np.int64(gap == GONE))
        enter(heap, p, gap, p)
        p = heap.tags[1]
    return size


class LazyOrder:
    """Keeps the graph and the radii from one run to the next."""

    def __init__(self, space: ms.Space) -> None:
        self.space = space
        self._graph = np.empty((len(space), 0), np.int64), np.empty((len(space), 0))
        self._ladder: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The chosen points and their gaps."""
        n = len(self.space)
        if rule.k > 1:
            return self._run(rule, *self._radii(rule.k))
        # The graph pays only for a long permutation, and only if it is cheaper than brute force.
        short = (
            rule._replace(limit=min(rule.limit, max(1024, n // 16))) if self.space.metric.declared else rule
        )
        sample, gaps = self._run(short, np.zeros(n), np.zeros(n))
        if len(sample) < short.limit or short == rule:
            return sample, gaps
        self._find_neighbours(_SHORTEST_LIST)
        return self._run(rule, np.zeros(n), np.zeros(n))

    def _find_neighbours(self, count: int) -> None:
        count = min(max(count, _SHORTEST_LIST), len(self.space) - 1)
        if self._graph[0].shape[1] < count:
            graph = self.space.solve("all_knn", k=count)
            self._graph = graph.indices, graph.distances

    def _radii(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """For a large k, one pass over the rows brackets the radii for every k that `size` may try."""
        if self._ladder is None:
            if k <= LONGEST_LIST:
                self._find_neighbours(k - 1)
                return (self._graph[1][:, k - 2].copy(),) * 2
            n = len(self.space)
            steps = np.geomspace(1, n, 2 + int(np.log(n) / np.log(_RANK_STEP)))
            ranks = np.unique(np.r_[steps, n + 1 - steps, k].round().astype(np.int64))
            self._ladder = ranks, ranked(self.space, ranks)
        ranks, radii = self._ladder
        below, above = np.searchsorted(ranks, k, "right") - 1, np.searchsorted(ranks, k)
        return radii[:, below].copy(), radii[:, above].copy()

    def _run(self, rule: Rule, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n = len(self.space)
        sample, measured, copies = np.zeros((3, n), np.int64)
        nearest = np.full((n, rule.neighbour - 1), np.inf)
        progress = Progress(sample, np.empty(n), np.zeros(n, bool), measured, nearest, copies, np.empty(n))
        with self.space.phase("sample", total=rule.limit):
            size = self.space.call(_order, Known(*self._graph, lower, upper), progress, tournament(n), rule)
        return sample[:size].copy(), progress.sample_gaps[:size].copy()
