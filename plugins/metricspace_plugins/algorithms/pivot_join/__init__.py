"""The neighbour method for dear distances: it spends the fewest evaluations.

`pivots` evaluates a few points against all, which gives every pair its `bounds`. `seeds` evaluates the pairs
that look nearest, which shrinks the radii. `sweep` then evaluates whatever neither the pivots nor the
`witnesses`, the distances known so far, can rule out. New queries take the same three steps.
"""

from typing import Any

import numpy as np

import metricspace as ms
from metricspace_plugins.algorithms.pivot_join.known import Known
from metricspace_plugins.algorithms.pivot_join.pivots import choose_pivots
from metricspace_plugins.algorithms.pivot_join.seeds import descend, seed
from metricspace_plugins.algorithms.pivot_join.sketch import axes_of
from metricspace_plugins.algorithms.pivot_join.sweep import sweep
from metricspace_plugins.algorithms.pivot_join.table import sketched, with_queries
from metricspace_plugins.algorithms.pivot_join.tree import Trees


class _PivotIndex(ms.Searcher):
    """The pivots, and trees over the other points."""

    def __init__(self, space: ms.Space, known: Known) -> None:
        with space.phase("pivots"):
            bounds = choose_pivots(space, known)
        self.axes = axes_of(bounds.right.table[bounds.pivots, : len(bounds.pivots)])
        self.bounds = sketched(bounds, self.axes)
        self.trees = Trees.over(self.bounds)

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        known, rows = Known(space, answer.collector()), np.arange(space.rows)
        with space.phase("pivots"):
            bounds = with_queries(space, known.found, self.bounds, self.axes)
        if len(bounds.pivots) < len(space):
            if answer.k:
                with space.phase("seeds"):
                    seed(known, bounds, self.trees.sketch, rows)
            sweep(known, bounds, self.trees, rows)


class PivotJoin(ms.NeighbourMethod):
    """Spend the fewest evaluations, by bounds from pivots and from the distances known so far."""

    def search(self, space: ms.Space, answer: ms.Answer) -> dict[str, Any]:
        known = Known(space, answer.collector())
        index = _PivotIndex(space, known)
        bounds, rows = index.bounds, index.trees.sketch.points
        if len(rows):
            with space.phase("seeds"):
                seed(known, bounds, index.trees.sketch, rows)
                if answer.k:
                    descend(known, bounds, rows)
            sweep(known, bounds, index.trees, rows)
        return {"pivots": bounds.pivots}

    def index(self, space: ms.Space) -> ms.Searcher:
        # The queries are not known yet, so the pivots are those that pay among the points themselves.
        answer = ms.Answer(space, k=max(1, min(self.k, len(space) - 1)))
        return _PivotIndex(space, Known(space, answer.collector()))
