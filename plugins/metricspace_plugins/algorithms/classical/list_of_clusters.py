"""The List of Clusters: Chávez and Navarro, "A compact space decomposition for effective metric indexing".

Each member keeps its distance to its centre, which discards much of a bucket that has to be opened.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.classical.frontier import Frontier, pop, push
from metricspace_plugins.algorithms.classical.indexed import Built, IndexedMethod, gap, visit
from metricspace_plugins.algorithms.classical.shortlist import Shortlist, confirm, consider, flush, in_reach


class _Clusters(NamedTuple):
    """No point of a later cluster is nearer to a centre than its covering radius."""

    centres: np.ndarray
    covering_radii: np.ndarray
    starts: np.ndarray
    """Where each bucket starts among the members, and then where the last one ends."""
    members: np.ndarray
    to_centre: np.ndarray


class ListOfClusters(IndexedMethod):
    """A list of centres, each with a bucket of the nearest points that no earlier cluster has taken."""

    bucket_size: ms.Count | None = Field(None, ge=1)
    """How many points join each centre. The default is the square root of n."""

    def build(self, space: ms.Space) -> Built:
        n = len(space)
        size = self.bucket_size or math.isqrt(n)
        centres, buckets, to_centres = [], [], []
        remaining, sums, chosen = np.arange(n), np.zeros(n), int(space.random().integers(n))
        while len(remaining):
            centres.append(remaining[chosen])
            remaining, sums = np.delete(remaining, chosen), np.delete(sums, chosen)
            distances = space.distances(centres[-1], remaining)
            taken = _nearest(distances, size)
            buckets.append(remaining[taken])
            to_centres.append(distances[taken])
            remaining, sums = remaining[~taken], (sums + distances)[~taken]
            # The largest sum of distances to the earlier centres keeps the overlap of clusters small.
            chosen = sums.argmax() if len(sums) else 0
        clusters = _Clusters(
            np.array(centres),
            np.array([distances.max(initial=0.0) for distances in to_centres]),
            np.cumsum([0, *map(len, buckets)]),
            np.concatenate(buckets),
            np.concatenate(to_centres),
        )
        return Built(clusters, _search_rows)


def _nearest(distances: np.ndarray, size: int) -> np.ndarray:
    """A mask of the `size` least distances. Ties go to the first, on every processor."""
    if len(distances) <= size:
        return np.ones(len(distances), bool)
    radius = np.partition(distances, size - 1)[size - 1]
    taken = distances < radius
    taken[np.flatnonzero(distances == radius)[: size - taken.sum()]] = True
    return taken


@compiled.allocating
def _search_rows(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    clusters: _Clusters,
    first: int,
    last: int,
) -> None:
    room = len(clusters.centres) + 1
    frontier, to_row = Frontier(np.empty(room), np.empty(room, np.int64)), np.empty(room)
    for row in range(first, last):
        _search(meter, found, waiting, clusters, frontier, to_row, row)


@compiled.jit
def _search(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    clusters: _Clusters,
    frontier: Frontier,
    to_row: np.ndarray,
    row: int,
) -> None:
    """Take the rest of the list or a bucket, whichever has the lesser bound, until both are out of reach."""
    visited = size = 0
    rest_bound, rest_witness = 0.0, -1
    while visited < len(clusters.centres) or size:
        if size and (visited == len(clusters.centres) or frontier.bounds[1] <= rest_bound):
            if not in_reach(found, row, frontier.bounds[1]):
                break
            cluster = frontier.regions[1]
            size = pop(frontier, size)
            start, stop = clusters.starts[cluster], clusters.starts[cluster + 1]
            for at in range(start, stop):
                bound = compiled.lower_bound(meter, to_row[cluster], clusters.to_centre[at])
                consider(meter, found, waiting, row, clusters.members[at], bound, clusters.centres[cluster])
            flush(meter, found, waiting, row)
            compiled.screen(meter, stop - start)
        else:
            if not in_reach(found, row, rest_bound):
                break
            centre, covering_radius = clusters.centres[visited], clusters.covering_radii[visited]
            distance = to_row[visited] = visit(meter, found, row, centre)
            confirm(meter, row, centre, distance, rest_bound, rest_witness)
            size = push(frontier, size, max(gap(meter, distance, covering_radius), rest_bound), visited)
            if gap(meter, covering_radius, distance) > rest_bound:
                rest_bound, rest_witness = gap(meter, covering_radius, distance), centre
            visited += 1
    compiled.advance(meter, 1)
