"""d_{P,k} alone, for any k."""

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.rows import LONGEST_LIST, ranked
from metricspace_plugins.algorithms.sampling import balls
from metricspace_plugins.algorithms.sampling.balls import TREE_DIMENSIONS, Ball
from metricspace_plugins.algorithms.sampling.rule import require_k
from metricspace_plugins.algorithms.tile_join.frame import key_of
from metricspace_plugins.algorithms.tile_join.tree import Tree, plant


@compiled.jit
def _widen(
    meter: compiled.Meter,
    tree: Tree,
    ball: Ball,
    pairs: compiled.Batch,
    query: tuple[int, float, int],
    so_far: tuple[int, float, float],
) -> tuple[int, float]:
    """Evaluate a query against more points: at first its k nearest by the sketch, then all within a radius.

    `query` is its row, margin and k. `so_far` is how many were evaluated, up to which key, and that radius.
    """
    (row, margin, k), (done, above, radius) = query, so_far
    if done:
        key = balls.outer_key(meter, tree, radius, margin)
    else:
        key = balls.least_key_of(meter, tree, ball, k, key_of(tree.rule, np.inf))
    listed = balls.gather(meter, tree, ball, above, key) if key > above else 0
    for t in range(listed):
        pairs.i[t], pairs.j[t], pairs.bounds[t] = row, tree.order[ball.positions[t]], radius
    compiled.evaluate(meter, pairs.i[:listed], pairs.j, pairs.bounds, pairs.out[done:])
    compiled.advance(meter, np.int64(done > 0))
    return done + listed, key


def _by_tree(points: ms.Space, space: ms.Space, k: int) -> np.ndarray:
    assert points.sketch
    assert space.sketch
    frame, tree = plant(points, points.sketch)
    placed, radii, n = frame.place(space, space.sketch)[0], np.empty(space.rows), len(points)

    copies = ms.first_copies(space.points if space.queries is None else space.queries)
    first = np.arange(space.rows) if copies is None else copies
    distinct = np.flatnonzero(first == np.arange(space.rows))

    def task(meter: compiled.Meter, rows: np.ndarray) -> None:
        ball = balls.new_ball(tree)
        pairs = compiled.Batch(np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n), np.empty(n))
        for row in rows.tolist():
            ball.centre[:], done, key, radius = placed.columns[:, row], 0, -1.0, np.inf
            query = row, float(placed.margins[row]), k
            for _ in range(2):
                done, key = _widen(meter, tree, ball, pairs, query, (done, key, radius))
                pairs.out[:done].partition(k - 1)
                radius = float(pairs.out[k - 1])
            radii[row] = radius

    with space.phase("radii", total=len(distinct)):
        space.map(task, np.array_split(distinct, 4 * space.workers))
    return radii[first]


class KthDistance(ms.Algorithm):
    """The distance from each point to its k-th nearest, counting itself: d_{P,k} of the sampling paper."""

    k: ms.Count = Field(20, ge=2)
    """Which nearest point. The point itself is the first."""

    def run(self, space: ms.Space) -> ms.Radii:
        require_k(self.k, len(space))
        return ms.Radii(self._distances(space) if space.rows else np.empty(0), self.k)

    def _distances(self, space: ms.Space) -> np.ndarray:
        points = space
        if space.queries is not None:
            points = space.without_queries()
        if self.k > LONGEST_LIST and space.kernel:
            if points.sketch and points.sketch.coordinates.shape[1] <= TREE_DIMENSIONS:
                return _by_tree(points, space, self.k)
        elif space.queries is None:
            return space.solve("all_knn", k=self.k - 1, ties="any").distances[:, -1].copy()
        elif space.metric.declared:
            return ms.nearest_points(space, self.k, any_ties=True).distances[:, -1].copy()
        return ranked(space, np.array([self.k]))[:, 0]
