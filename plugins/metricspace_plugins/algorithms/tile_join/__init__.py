"""The engine for cheap distances: filter whole tiles with vector arithmetic, and refine with the metric."""

import numpy as np

import metricspace as ms
from metricspace_plugins.algorithms.pivots import choose_pivots
from metricspace_plugins.algorithms.tile_join.buckets import join_by_keys
from metricspace_plugins.algorithms.tile_join.list_search import ListSearch
from metricspace_plugins.algorithms.tile_join.meetings import ScanSearch
from metricspace_plugins.algorithms.tile_join.plan import searcher_for
from metricspace_plugins.algorithms.tile_join.tree import plant

_MOST_PIVOTS = 64


class TileJoin(ms.NeighbourMethod):
    """The least time where distances are cheap. A metric with no sketch or scan is sketched by pivots."""

    def needs_axioms(self, space: ms.Space) -> bool:
        return space.scan is None and space.sketch is None

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        if not answer.k:
            _refuse_early(space, answer)
            if space.queries is None and join_by_keys(space, answer):
                return
        _prepare(space, answer.k, for_queries=False).search(space, answer)

    def index(self, space: ms.Space) -> ms.Searcher:
        if not space.scan and space.sketch and not space.sketches_alone():
            raise ms.ConfigError(
                "tile_join cannot answer new queries: a row of the sketch depends on other points"
            )
        return _prepare(space, self.k, for_queries=True)


def _prepare(space: ms.Space, k: int, *, for_queries: bool) -> ms.Searcher:
    with space.phase("arrange"):
        if space.scan:
            return ScanSearch(space.scan, space.scan.arrange(space.points))
        if space.sketch:
            return searcher_for(space, space.sketch, k, for_queries=for_queries)
    pivots = choose_pivots(space, 0, _MOST_PIVOTS)
    with space.phase("arrange"):
        return ListSearch(*plant(space, pivots.sketch), pivots=pivots.indices)


def _refuse_early(space: ms.Space, answer: ms.Answer) -> None:
    """Refuse at once a radius that a sample shows to hold far more pairs than memory can."""
    n = len(space)
    pairs = n * (n - 1) // 2
    if pairs > answer.most_pairs:
        size, random = min(n // 8, 100 * pairs // answer.most_pairs), space.random()
        i = random.integers(0, n, size)
        with space.phase("estimate"):
            distances = space.distances(i, (i + random.integers(1, n, size)) % n, bounds=answer.radius)
        hits = np.count_nonzero(distances <= answer.radius)
        answer.require_room(max(hits**0.5 - 3, 0) ** 2 * pairs / size)  # six standard deviations below
