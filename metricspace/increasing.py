"""Runs any neighbour method for an `Increasing` distance, by running it on the underlying metric.

The two order pairs alike but for rounding, which can make or break a tie. So the method only supplies
candidates, a few more than were asked for, and the distance itself decides among them.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from metricspace.algorithm import NeighbourMethod, Searcher
from metricspace.answer import Answer
from metricspace.compiled.collector import Collector, collect
from metricspace.compiled.decorators import jit
from metricspace.errors import ConfigError, NotAMetricError
from metricspace.points import take
from metricspace.space import Space

_PAIRS_AT_ONCE = 2**20


class SearcherBeneath(Searcher):
    """A method's index of the underlying metric, answering for the distance."""

    def __init__(self, method: NeighbourMethod, space: Space) -> None:
        assert space.underlying is not None
        self._beneath = space.underlying
        self._searcher = method.index(self._beneath)
        self.method, self.reason = self._searcher.method, self._searcher.reason

    def search(self, space: Space, answer: Answer) -> None:
        beneath = self._beneath.against(space.queries, execution=space.execution)
        _Refinement(space, beneath, answer).fill(self._searcher.search, lambda: self._searcher)


def search_beneath(method: NeighbourMethod, space: Space, answer: Answer) -> Mapping[str, Any]:
    """Fill `answer` for the points of `space`, and return the method's details."""
    beneath = space.underlying
    assert beneath is not None

    @cache
    def searcher() -> Searcher | None:
        try:
            return method.index(beneath)
        except ConfigError:  # it cannot answer queries
            return None

    return _Refinement(space, beneath, answer).fill(method.search, searcher)


def limits_beneath(space: Space, beneath: Space, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that the underlying metric can return for a pair, at each distance."""
    metric: Any = space.metric

    def blur(values: Any, each: Space, sign: int) -> np.ndarray:
        tolerance, noise = each.meter["tolerance"], each.meter["noise"]
        with np.errstate(over="ignore"):
            values = np.asarray(values, float) * (1 + sign * (2 * tolerance + 1e-14))
        return np.maximum(values + sign * 2 * noise, 0)

    least, most = (blur(metric.to_underlying(blur(values, space, sign)), beneath, sign) for sign in (-1, 1))
    return least, most


class _Refinement:
    def __init__(self, space: Space, beneath: Space, answer: Answer) -> None:
        self.space, self.beneath, self.answer = space, beneath, answer
        self.others = len(space) - (space.queries is None)

    def fill(self, search: Callable[..., Any], searcher: Callable[[], Searcher | None]) -> Mapping[str, Any]:
        k = self.answer.k
        radius = np.inf if k else self._reach([self.answer.radius])[0]
        width = min(k + 1, self.others) if k else 0
        candidates = Answer(self.beneath, k=width, radius=radius, any_ties=True)
        details = search(self.beneath, candidates) or {}
        found: Any = candidates.result()
        if not k:
            with self.space.phase("convert"):
                distances = self._own(found.i, found.j, found.distances)
            _collect_all(self.answer.collector(), found.i, found.j, distances)
            return details
        self.answer.will_overwrite()
        unsure = self._decide(np.arange(self.space.rows), found.indices, found.distances)
        while len(unsure):
            width *= 4
            index = searcher() if 4 * width < self.others else None
            width = width if index else len(self.space)
            parts = np.array_split(unsure, min(len(unsure), 1 + len(unsure) * width // _PAIRS_AT_ONCE))
            unsure = np.concatenate([self._ask_again(rows, width, index) for rows in parts])
        return details

    def _ask_again(self, rows: np.ndarray, width: int, index: Searcher | None) -> np.ndarray:
        """Decide rows whose last place was tied, from more candidates, or without an index from all."""
        if index is None:
            return self._decide(rows, np.broadcast_to(np.arange(width), (len(rows), width)), None)
        beneath = self.beneath
        if beneath.queries is None:
            facing = beneath.against_rows(beneath, rows)
        else:
            facing = beneath.against(take(beneath.queries, rows))
        candidates = Answer(facing, k=width, any_ties=True)
        index.search(facing, candidates)
        return self._decide(rows, candidates.indices, candidates.distances)

    def _decide(self, rows: np.ndarray, indices: np.ndarray, beneath: np.ndarray | None) -> np.ndarray:
        """Write each row's k best candidates. Returns the rows in which an outsider might still win."""
        k, i = self.answer.k, np.broadcast_to(rows[:, None], indices.shape)
        real = (indices != i) | (self.space.queries is not None)
        distances = np.full(indices.shape, np.inf)
        with self.space.phase("convert"):
            distances[real] = self._own(i[real], indices[real], None if beneath is None else beneath[real])
        best = np.lexsort((indices, distances), axis=1)[:, :k]
        self.answer.indices[rows] = np.take_along_axis(indices, best, axis=1)
        self.answer.distances[rows] = kept = np.take_along_axis(distances, best, axis=1)
        if beneath is None or indices.shape[1] >= self.others:
            return rows[:0]
        return rows[self._reach(kept[:, -1]) >= beneath[:, -1]]

    def _reach(self, values: Any) -> np.ndarray:
        return limits_beneath(self.space, self.beneath, values)[1]

    def _own(self, i: np.ndarray, j: np.ndarray, beneath: np.ndarray | None) -> np.ndarray:
        """The distances of pairs, which must agree with those of the underlying metric."""
        values = self.space.distances(i, j)
        if beneath is None:
            return values
        least, most = limits_beneath(self.space, self.beneath, values)
        if (wrong := ~((least <= beneath) & (beneath <= most))).any():
            at = wrong.argmax()
            raise NotAMetricError(
                f"the distance breaks its promise: {self.space.name_pair(i[at], j[at])} are {values[at]:.9g} "
                f"apart, which `to_underlying` does not map to the underlying metric's {beneath[at]:.9g}"
            )
        return values


@jit
def _collect_all(found: Collector, i: np.ndarray, j: np.ndarray, distances: np.ndarray) -> None:
    for t in range(len(i)):
        collect(found, i[t], j[t], distances[t])
