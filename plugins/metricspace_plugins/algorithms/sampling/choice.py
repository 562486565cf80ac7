"""`knn_sample`, and the paper's two baselines. The greedy order is found in the way that suits the metric."""

import logging
from collections.abc import Callable

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace_plugins.algorithms.pivots import choose_pivots
from metricspace_plugins.algorithms.rows import LONGEST_LIST
from metricspace_plugins.algorithms.sampling.balls import TREE_DIMENSIONS
from metricspace_plugins.algorithms.sampling.lazy_order import LazyOrder
from metricspace_plugins.algorithms.sampling.rule import Rule, Sampler, SamplingMethod, require_row
from metricspace_plugins.algorithms.sampling.tree_order import TreeOrder
from metricspace_plugins.algorithms.tile_join.plan import LOW
from metricspace_plugins.algorithms.tile_join.tree import tiles_reached

_log = logging.getLogger("metricspace")

_MOST_PIVOTS, _MOST_CHEAP_PIVOTS = 256, 12
# Where a ball reaches more, the kNN graph gives the radii sooner than the tree counts them.
_TOO_MANY_TILES = 250
_WEAK_BOUNDS = "distances are cheap and bounds are weak, so gaps are refreshed only when needed"


def _choose(
    space: ms.Space, start: int, most: int, *, small_k: bool = False
) -> tuple[Callable[[Rule], tuple[np.ndarray, np.ndarray]], str]:
    """A way to the first `most` points of the greedy order, and why."""
    if not space.metric.declared:
        _log.info("a bare function cannot be pruned; if it is a metric, ms.metric(function) skips most pairs")
        return LazyOrder(space), "a bare function promises nothing, so no bound is used"
    sketch, cheap = space.sketch, space.kernel is not None
    if sketch and (not cheap or sketch.coordinates.shape[1] <= TREE_DIMENSIONS):
        order, dense = TreeOrder(space, sketch), sketch.norm == "l2" and sketch.coordinates.shape[1] > LOW
        if cheap and small_k and dense and tiles_reached(order.tree, 10) > _TOO_MANY_TILES:
            return LazyOrder(space), _WEAK_BOUNDS
        return order, "the metric has a sketch, so a tree counts the balls"
    pivots = choose_pivots(space, start, min(_MOST_CHEAP_PIVOTS if cheap else _MOST_PIVOTS, 1 + most // 4))
    if pivots.enough or not cheap:
        reason = f"a tree of the distances to {len(pivots.indices)} pivots rules out pairs"
        return TreeOrder(space, pivots.sketch, pivots.indices), reason
    return LazyOrder(space), _WEAK_BOUNDS


class KnnSample(SamplingMethod):
    """A kNN sample in greedy order, by the method that suits the metric and the data."""

    def sampler(self, space: ms.Space) -> tuple[Sampler, str]:
        small_k = not self.size and (self.k or 0) <= LONGEST_LIST
        order, reason = _choose(space, self.start, len(space), small_k=small_k)
        return lambda rule: order(rule)[0], reason


def _require_size(size: int, n: int) -> None:
    if size > n:
        raise ms.ConfigError(f"size={size} is too large for n={n} points")


class GreedyPermutation(ms.Algorithm):
    """The points farthest first, with the distance at which each was inserted."""

    size: ms.Count | None = Field(None, ge=1)
    """Stop at this many points. The default is all."""
    radius: ms.Number | None = Field(None, ge=0)
    """Stop once every point is within this distance of a chosen one. They are then farther apart than it."""
    start: ms.Count = Field(0, ge=0)
    """The first row."""

    def run(self, space: ms.Space) -> ms.Permutation:
        n = len(space)
        size = self.size or n
        require_row(self.start, n)
        _require_size(size, n)
        order, reason = _choose(space, self.start, size)
        indices, radii = order(Rule(1, 2, 1.0, self.start, size, floor=self.radius or 0.0))
        if self.radius is None and len(indices) < size:  # only copies are left, and they all tie
            copies = np.delete(np.arange(n), indices)[: size - len(indices)]
            indices, radii = np.append(indices, copies), np.append(radii, np.zeros(len(copies)))
        return ms.Permutation(indices, n, radii, reason=reason)


class RandomSample(ms.Algorithm):
    """Points drawn uniformly without replacement, as the run's seed decides."""

    size: ms.Count = Field(ge=1)
    """How many points."""

    def run(self, space: ms.Space) -> ms.Selection:
        _require_size(self.size, len(space))
        return ms.Selection(space.random().choice(len(space), self.size, replace=False), len(space))
