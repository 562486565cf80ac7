"""Answers one vector at a time in microseconds, by reusing one space and one answer for every query."""

import time
from typing import Any

import numpy as np

from metricspace.algorithm import Searcher
from metricspace.answer import Answer
from metricspace.execution import Execution
from metricspace.results.base import Cost
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.space import Space


class SingleQueries:
    """One thread's means to put one question, the keywords of an `Answer`, to many vectors."""

    def __init__(self, space: Space, searcher: Searcher, **question: Any) -> None:
        self._ask = None
        points, kernel = space.points, space.kernel
        if not (kernel and isinstance(points, np.ndarray) and points.dtype.kind in "uf") or kernel.pack:
            return
        self._query = points[:1].astype(np.float64)
        self._space = space = space.against(self._query, execution=Execution(space.execution.options))
        self._kernel: Any = space.query_kernel
        if isinstance(self._kernel.rows, np.ndarray) and space.queries.dtype == np.float64:
            self._answer = Answer(space, **question)
            self._ask = searcher.single(space, self._answer)
            self._counts = space.meter.base.view(np.int64)[:2].data
            self._fields: Any = {
                "method": searcher.method,
                "reason": searcher.reason,
                "index_size": len(space),
            }

    def __call__(self, vector: np.ndarray) -> Graph | Pairs | None:
        """The vector's answer, or None if it must take the general path, which also words any error."""
        if self._ask is None:
            return None
        started, space, answer = time.perf_counter(), self._space, self._answer
        try:
            query = space.metric.prepare(vector.reshape(1, -1))
            if query.shape != space.queries.shape:
                return None
            space.queries[:] = query
            if self._kernel.rows is not space.queries:
                kernel: Any = space.metric.kernel(space.queries)
                if kernel.noise > self._kernel.noise or kernel.rows.shape != self._kernel.rows.shape:
                    return None
                self._kernel.rows[:] = kernel.rows
        except ValueError:
            return None
        self._counts[0] = self._counts[1] = 0
        self._ask()
        evaluations, screened = self._counts.tolist()
        phases, seconds = {"search": evaluations}, time.perf_counter() - started
        cost = Cost(evaluations, screened, phases, 1, len(space.points), seconds)
        if answer.k:
            return Graph(answer.indices.copy(), answer.distances.copy(), cost=cost, **self._fields)
        j, distances = answer.take_row()
        return Pairs(np.zeros(len(j), np.int64), j, distances, rows=1, cost=cost, **self._fields)
