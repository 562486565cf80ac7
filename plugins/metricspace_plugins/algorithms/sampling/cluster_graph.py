"""Sections 4 and 5 of the paper: clusters, their heap, the graph that Lemma 3 prunes, and the marked lists.

It departs from the appendix's listing in two ways. A point counts in its own ball, as Algorithm 1 has it.
And once a point has two copies in the sample, its other copies are dropped.
"""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.sampling.lists import END, Lists, empty_lists, prepend, remove, with_room
from metricspace_plugins.algorithms.sampling.rule import Rule, Sampler, SamplingMethod
from metricspace_plugins.algorithms.sampling.tournament import (
    GONE,
    Tournament,
    beats,
    enter,
    gap_in,
    place_of,
    tag_of,
    tournament,
)


class Clusters(NamedTuple):
    """Numbered in the order of their centres. Each is a linked list of the unvisited points nearest to it."""

    centres: np.ndarray
    first: np.ndarray
    following: np.ndarray
    gaps: np.ndarray
    """Each point's distance to its centre."""
    heap: Tournament
    """Each cluster's radius and farthest point."""


class Touches(NamedTuple):
    """Room for the distances from the point being considered."""

    near: np.ndarray
    """The clusters adjacent to its own."""
    sources: np.ndarray
    points: np.ndarray
    """For each of those clusters, its centre and then its points."""
    unbounded: np.ndarray
    distances: np.ndarray
    candidates: np.ndarray
    """The clusters that may be adjacent to a new one."""
    listed_for: np.ndarray
    """For each cluster, the last new cluster that it was a candidate for."""


@compiled.inline
def _may_be_adjacent(
    meter: compiled.Meter, clusters: Clusters, rule: Rule, a: int, b: int, apart: float
) -> bool:
    """Lemma 3."""
    radius_a, radius_b = max(gap_in(clusters.heap, a), 0.0), max(gap_in(clusters.heap, b), 0.0)
    most = radius_a + radius_b + rule.factor * max(radius_a, radius_b)
    return apart <= most + 2 * compiled.slack(meter, most)


@compiled.jit
def _update_radius(clusters: Clusters, cluster: int) -> None:
    radius, farthest, point = GONE, np.int64(0), clusters.first[cluster]
    while point != END:
        if beats(clusters.gaps[point], point, radius, farthest):
            radius, farthest = clusters.gaps[point], point
        point = clusters.following[point]
    enter(clusters.heap, cluster, radius, tag_of(farthest, cluster))


@compiled.inline
def _unlink(clusters: Clusters, cluster: int, before: int, point: int) -> None:
    if before == END:
        clusters.first[cluster] = clusters.following[point]
    else:
        clusters.following[before] = clusters.following[point]


@compiled.inline
def _touch(meter: compiled.Meter, touches: Touches, p: int, count: int) -> None:
    for t in range(count):
        touches.sources[t] = p
    compiled.evaluate(meter, touches.sources[:count], touches.points, touches.unbounded, touches.distances)


@compiled.jit
def _touch_neighbours(
    meter: compiled.Meter, clusters: Clusters, edges: Lists, touches: Touches, rule: Rule, p: int, home: int
) -> int:
    """Take p out of its cluster and measure it against the adjacent ones. Returns how many they are."""
    near = count = 0
    before, edge = END, edges.first[home]
    while edge != END:
        cluster = np.int64(edges.items[edge])
        if not _may_be_adjacent(meter, clusters, rule, home, cluster, edges.distances[edge]):
            edge = remove(edges, home, before, edge)
            continue
        before, edge = edge, edges.following[edge]
        touches.near[near], touches.points[count] = cluster, clusters.centres[cluster]
        near, count = near + 1, count + 1
        previous, point = END, clusters.first[cluster]
        while point != END:
            if point == p:
                _unlink(clusters, cluster, previous, point)
            else:
                touches.points[count], previous = point, point
                count += 1
            point = clusters.following[point]
    _touch(meter, touches, p, count)
    return near


@compiled.jit
def _count_ball(
    meter: compiled.Meter,
    clusters: Clusters,
    marked: Lists,
    touches: Touches,
    p: int,
    near: int,
    radius: float,
) -> int:
    """Lemma 6: the ball is p, some of what it touched, and some of its marked list, which is now spent."""
    count, t = 1, 0
    for cluster in touches.near[:near]:
        to_centre, point = touches.distances[t], clusters.first[cluster]
        count, t = count + (to_centre <= radius), t + 1
        while point != END:
            distance, gap = touches.distances[t], clusters.gaps[point]
            if distance < compiled.lower_bound(meter, to_centre, gap):
                compiled.refute(meter, p, point, clusters.centres[cluster], distance, abs(to_centre - gap))
            if distance > to_centre + gap + compiled.slack(meter, to_centre + gap):
                compiled.refute(meter, p, point, clusters.centres[cluster], distance, to_centre + gap)
            count, t, point = count + (distance <= radius), t + 1, clusters.following[point]
    cell = marked.first[p]
    while cell != END:
        count += marked.distances[cell] <= radius
        cell = remove(marked, p, END, cell)
    return count


@compiled.jit
def _mark(clusters: Clusters, marked: Lists, touches: Touches, p: int, near: int, radius: float) -> None:
    t = 0
    for cluster in touches.near[:near]:
        t, point = t + 1, clusters.first[cluster]
        while point != END:
            if touches.distances[t] <= radius:
                prepend(marked, point, p, touches.distances[t])
            t, point = t + 1, clusters.following[point]


@compiled.jit
def _move_points(clusters: Clusters, touches: Touches, near: int, home: int, new: int) -> int:
    """Give the new cluster its points. Keeps in `near` only the clusters that changed, and says how many."""
    t = donors = 0
    for cluster in touches.near[:near]:
        t, changed, before, point = t + 1, cluster == home, END, clusters.first[cluster]
        while point != END:
            distance, after = touches.distances[t], clusters.following[point]
            if distance < clusters.gaps[point]:
                _unlink(clusters, cluster, before, point)
                clusters.following[point], clusters.first[new] = clusters.first[new], point
                clusters.gaps[point], changed = distance, True
            elif distance == 0:
                _unlink(clusters, cluster, before, point)
                changed = True
            else:
                before = point
            t, point = t + 1, after
        touches.near[donors] = cluster
        donors += changed
    return donors


@compiled.jit
def _connect(
    meter: compiled.Meter,
    clusters: Clusters,
    edges: Lists,
    touches: Touches,
    rule: Rule,
    donors: int,
    new: int,
) -> None:
    """Lemma 2: a new cluster's neighbours are neighbours of the clusters that its points came from."""
    count = 0
    for donor in touches.near[:donors]:
        edge = edges.first[donor]
        while edge != END:
            cluster = np.int64(edges.items[edge])
            adjacent = _may_be_adjacent(meter, clusters, rule, donor, cluster, edges.distances[edge])
            if adjacent and touches.listed_for[cluster] != new:
                touches.listed_for[cluster] = new
                touches.candidates[count], touches.points[count] = cluster, clusters.centres[cluster]
                count += 1
            edge = edges.following[edge]
    # Only now: the lemma speaks of the graph as it was before the points moved.
    for donor in touches.near[:donors]:
        _update_radius(clusters, donor)
    _update_radius(clusters, new)
    _touch(meter, touches, clusters.centres[new], count)
    prepend(edges, new, new, 0.0)
    for t in range(count):
        if _may_be_adjacent(meter, clusters, rule, new, touches.candidates[t], touches.distances[t]):
            prepend(edges, new, touches.candidates[t], touches.distances[t])
            prepend(edges, touches.candidates[t], new, touches.distances[t])


@compiled.jit
def _proceed(
    meter: compiled.Meter,
    clusters: Clusters,
    edges: Lists,
    marked: Lists,
    touches: Touches,
    rule: Rule,
    size: int,
) -> int:
    """Consider points until none is left or a pool runs short. Returns the size of the sample."""
    if edges.first[0] == END:
        prepend(edges, 0, 0, 0.0)
        _update_radius(clusters, np.int64(0))
    heap = clusters.heap
    while (
        heap.gaps[1] != GONE and size < rule.limit and edges.spare[1] > 2 * size and marked.spare[1] >= rule.k
    ):
        p, home, radius = heap.tags[1] >> 32, place_of(heap.tags[1]), rule.factor * heap.gaps[1]
        near = _touch_neighbours(meter, clusters, edges, touches, rule, p, home)
        if _count_ball(meter, clusters, marked, touches, p, near, radius) < rule.k:
            _mark(clusters, marked, touches, p, near, radius)
            _update_radius(clusters, home)
        else:
            clusters.centres[size] = p
            donors = _move_points(clusters, touches, near, home, size)
            _connect(meter, clusters, edges, touches, rule, donors, size)
            size += 1
        compiled.advance(meter, 1)
    return size


def _sample(space: ms.Space, rule: Rule) -> np.ndarray:
    n = len(space)
    clusters = Clusters(np.full(n, rule.start), np.full(n, END), np.full(n, END), np.zeros(n), tournament(n))
    near, sources, points, candidates, listed_for = np.zeros((5, n), np.int64)
    touches = Touches(near, sources, points, np.full(n, np.inf), np.empty(n), candidates, listed_for)
    edges, marked, size = empty_lists(n), empty_lists(n), 1
    with space.phase("sample", total=n - 1):
        others = np.delete(np.arange(n), rule.start)
        clusters.first[0], clusters.following[others[:-1]] = others[0], others[1:]
        clusters.gaps[others] = space.distances(rule.start, others)
        while True:
            edges, marked = with_room(edges, 2 * size + 2), with_room(marked, rule.k)
            size = space.call(_proceed, clusters, edges, marked, touches, rule, size)
            if clusters.heap.gaps[1] == GONE or size == rule.limit:
                return clusters.centres[:size].copy()


class KnnSampleClusterGraph(SamplingMethod):
    """A kNN sample by the paper's cluster graph, in O(k·n·log Δ) evaluations for a doubling metric."""

    neighbour: Literal[2] = 2
    """Clusters follow each point's one nearest centre, so only the paper's second neighbour is possible."""

    def sampler(self, space: ms.Space) -> tuple[Sampler, str]:
        self.require_metric(space)
        return partial(_sample, space), ""
