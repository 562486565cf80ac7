"""The greedy order where bounds prune little: in high dimension, on words, or for a bare function.

The heap holds stale gaps, which are too large, and a gap is refreshed only when it comes to the top. Once a
point has a chosen one among its nearest neighbours, its gap is read from the kNN graph. Until then it is
measured against the sample. Nothing here uses the triangle inequality.

Where the metric has a fast filter, all such points now and then catch up with the sample in one neighbour
search. That happens when measuring them one by one has cost as much as the search will.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.rows import LONGEST_LIST, fill_row, ranked
from metricspace_plugins.algorithms.sampling.rule import Rule
from metricspace_plugins.algorithms.sampling.tournament import (
    GONE,
    Tournament,
    enter,
    gap_in,
    shrink,
    tournament,
)

_BATCH = 32
_SHORTEST_LIST = 64
_RANK_STEP = 1.2
# What catching up costs, in evaluations: to begin, for each point, and for each pair.
_SEARCH, _A_POINT, _A_PAIR = 30_000, 10, 1 / 64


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


class Price(NamedTuple):
    """What catching up costs, in evaluations, once the sample has grown past the size `since`."""

    since: int
    fixed: float
    each: float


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


@compiled.inline
def _note(progress: Progress, p: int, distance: float) -> float:
    """Take in the distance from p to a point of the sample. Returns the gap of p."""
    nearest = compiled.row(progress.nearest, p)
    progress.copies[p] += distance == 0
    return shrink(nearest, distance) if distance < nearest[-1] else nearest[-1]


@compiled.jit
def _measure(meter: compiled.Meter, progress: Progress, rule: Rule, p: int, size: int, stale: float) -> float:
    """Go on through the sample until the gap of p is under `stale`, or is final. Returns it."""
    sources, bounds = simd.scratch(np.int64, _BATCH), simd.scratch(np.float64, _BATCH)
    distances, gap = simd.scratch(np.float64, _BATCH), progress.nearest[p, rule.neighbour - 2]
    while progress.measured[p] < size and gap >= stale and progress.copies[p] < rule.neighbour:
        start = progress.measured[p]
        count = min(_BATCH, size - start)
        for t in range(count):
            sources[t], bounds[t] = p, gap
        compiled.evaluate(meter, sources[:count], progress.sample[start:], bounds, distances)
        for distance in distances[:count]:
            gap = _note(progress, p, distance)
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
def _enter_all(heap: Tournament, n: int) -> None:
    for p in range(n):
        enter(heap, p, np.inf, p)


@compiled.jit
def _order(
    meter: compiled.Meter,
    known: Known,
    progress: Progress,
    heap: Tournament,
    rule: Rule,
    size: int,
    price: Price,
) -> int:
    """Go on from a sample of `size` until the end, or until it is time to catch up. Returns the new size."""
    p, spent = heap.tags[1] if size else rule.start, 0
    while heap.gaps[1] > rule.floor and size < rule.limit:
        if size > price.since and spent > price.fixed + price.each * (size - price.since):
            break
        stale = heap.gaps[1]
        gap, copies = _from_graph(known, progress, rule, p, stale)
        if gap == GONE:
            before = progress.measured[p]
            gap = _measure(meter, progress, rule, p, size, stale)
            copies, spent = progress.copies[p], spent + progress.measured[p] - before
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


@compiled.jit
def _keep_behind(known: Known, progress: Progress, heap: Tournament, rule: Rule, points: np.ndarray) -> int:
    """Bring to the front the points that are unvisited and have no gap in the graph. Returns their count."""
    count = 0
    for p in points:
        stale, points[count] = gap_in(heap, p), p
        count += stale > rule.floor and _from_graph(known, progress, rule, p, stale)[0] == GONE
    return count


@compiled.jit
def _note_all(
    progress: Progress, points: np.ndarray, places: np.ndarray, distances: np.ndarray, size: int
) -> None:
    """Take in each point's nearest among the latest of the sample, less those that it has met already."""
    for t, p in enumerate(points):
        for column in range(places.shape[1]):
            if places[t, column] >= progress.measured[p]:
                _note(progress, p, distances[t, column])
        progress.measured[p] = size


class LazyOrder:
    """Keeps the graph and the radii from one run to the next."""

    def __init__(self, space: ms.Space) -> None:
        self.space = space
        self._graph = np.empty((len(space), 0), np.int64), np.empty((len(space), 0))
        self._ladder: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The chosen points and their gaps."""
        space, n = self.space, len(self.space)
        radii = self._radii(rule.k) if rule.k > 1 else np.zeros((2, n))
        sample, measured, copies = np.zeros((3, n), np.int64)
        nearest = np.full((n, rule.neighbour - 1), np.inf)
        progress = Progress(sample, np.empty(n), np.zeros(n, bool), measured, nearest, copies, np.empty(n))
        heap, behind, size, since = tournament(n), np.arange(n), 0, 0
        _enter_all(heap, n)
        # A permutation gains from the graph only if it is long, and the graph is cheaper than brute force.
        short = max(1024, n // (4 if self._filters else 16)) if rule.k == 1 and space.metric.declared else n
        with space.phase("sample", total=rule.limit):
            while heap.gaps[1] > rule.floor and size < rule.limit:
                if size == short:
                    self._find_neighbours(_SHORTEST_LIST)
                    short = n
                known = Known(*self._graph, *radii)
                if self._filters and size > since:
                    behind = behind[: _keep_behind(known, progress, heap, rule, behind)]
                    self._catch_up(progress, rule, behind, since, size)
                    since = size
                fixed = _SEARCH + _A_POINT * len(behind) if self._filters else np.inf
                price = Price(since, float(fixed), _A_PAIR * len(behind))
                stage = rule._replace(limit=min(rule.limit, short))
                size = space.call(_order, known, progress, heap, stage, size, price)
        return sample[:size].copy(), progress.sample_gaps[:size].copy()

    @ms.cached_property
    def _filters(self) -> bool:
        """Whether a neighbour search passes over a pair far faster than the metric evaluates it."""
        space = self.space
        return space.is_compiled and bool(space.scan or (space.sketch and space.sketches_alone()))

    def _catch_up(self, progress: Progress, rule: Rule, behind: np.ndarray, since: int, size: int) -> None:
        if len(behind):
            places = since + np.argsort(progress.sample[since:size])
            latest = self.space.subset(progress.sample[places])
            k = min(rule.neighbour, size - since)
            found = ms.nearest_points(latest.against_rows(self.space, behind), k, any_ties=True)
            _note_all(progress, behind, places[found.indices], found.distances, size)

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
