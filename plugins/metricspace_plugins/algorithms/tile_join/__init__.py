"""The engine for cheap distances: filter whole tiles with vector arithmetic, and refine with the metric."""

import metricspace as ms
from metricspace_plugins.algorithms.tile_join.meetings import ScanSearch
from metricspace_plugins.algorithms.tile_join.tree import plant
from metricspace_plugins.algorithms.tile_join.tree_search import TreeSearch


class TileJoin(ms.NeighbourMethod):
    """The least time where distances are cheap. It needs a metric with a sketch or a scan."""

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        self.index(space).search(space, answer)

    def index(self, space: ms.Space) -> ms.Searcher:
        with space.phase("arrange"):
            if space.scan:
                return ScanSearch(space.scan, space.scan.arrange(space.points))
            if not space.sketch:
                raise ms.ConfigError(
                    "tile_join needs a metric with a sketch or a scan; use all_knn, which chooses"
                )
            return TreeSearch(*plant(space, space.sketch))
