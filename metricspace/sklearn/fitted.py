"""What a fitted transformer holds: points and a metric, asked about themselves or about new points."""

from functools import partial
from typing import Any

import numpy as np

from metricspace.api import all_knn, within
from metricspace.errors import InputError, PointError
from metricspace.index import Index
from metricspace.lazy import cached_property
from metricspace.points import as_points, as_vectors
from metricspace.registry import installed
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs

# scikit-learn's names for the parameters of mahalanobis.
_OUR_NAMES = {"V": "covariance", "VI": "matrix"}


def _in_degrees(places: Any) -> np.ndarray:
    """For scikit-learn, "haversine" takes radians."""
    degrees = np.degrees(as_vectors(places), dtype=np.float64)
    if degrees.shape[1] != 2:
        return degrees
    if (outside := np.abs(degrees) > np.array([90, 360]) * (1 + 1e-6)).any():
        raise PointError(
            int(outside.any(axis=1).argmax()),
            'is no latitude and longitude in radians, as metric="haversine" needs in scikit-learn; '
            'for degrees and kilometres, pass metric={"name": "haversine"}',
        )
    return degrees.clip([-90, -360], [90, 360])


class Fitted:
    """A copy of the points. The index is built on first use, since `fit_transform` needs none."""

    def __init__(
        self, points: Any, metric: Any, parameters: dict[str, Any], algorithm: Any, workers: int | None
    ) -> None:
        self._radians = metric == "haversine" and not parameters
        if self._radians:
            parameters = {"sphere_radius": 1}
        elif metric == "mahalanobis":
            parameters = {_OUR_NAMES.get(name, name): value for name, value in parameters.items()}
        if parameters and callable(metric) and not isinstance(metric, type):
            metric, parameters = partial(metric, **parameters), {}
        self._metric = installed().create("metric", metric, **parameters)
        self.points = self._read(points).copy()
        if not len(self.points):
            raise InputError("there are no points to fit")
        self._settings: dict[str, Any] = {"metric": self._metric, "workers": workers}
        if algorithm is not None:
            self._settings["algorithm"] = installed().create("algorithm", algorithm)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> Index:
        return Index(self.points, **self._settings)

    def _read(self, points: Any) -> Any:
        points = as_points(points, self._metric)
        return _in_degrees(points) if self._radians else points

    def check(self) -> None:
        """Refuse points that the metric cannot take."""
        self._metric.prepare(self.points)

    def holds(self, queries: Any) -> bool:
        """Whether the queries are plainly the fitted points, in their order."""
        ours, theirs = self.points, self._read(queries)
        if len(ours) != len(theirs):
            return False
        if isinstance(ours, np.ndarray) and ours.dtype.kind != "O":
            return isinstance(theirs, np.ndarray) and np.array_equal(ours, theirs)
        return all(
            a is b or (type(a) is type(b) is str and a == b) for a, b in zip(ours, theirs, strict=True)
        )

    def knn(self, queries: Any, k: int) -> Graph:
        """The neighbours of the queries, or for None of the points."""
        return (
            all_knn(self.points, k, **self._settings)
            if queries is None
            else self._index.knn(self._read(queries), k)
        )

    def within(self, queries: Any, radius: float) -> Pairs:
        """The pairs of a query and a point, or for None of two points."""
        if queries is None:
            return within(self.points, radius, **self._settings)
        return self._index.within(self._read(queries), radius)
