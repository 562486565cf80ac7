"""The points that a sample was taken from, kept so that it can answer questions later."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from metricspace.answer import nearest_points
from metricspace.execution import Execution
from metricspace.metrics import Metric
from metricspace.options import Options
from metricspace.results.graph import Graph
from metricspace.space import Space


def _copy(value: Any) -> Any:
    """A copy of nested arrays and built-in containers. Other objects may have an identity, so they stay."""
    if isinstance(value, np.ndarray) or type(value) in (set, bytearray):
        return value.copy()
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if type(value) is dict:
        return {key: _copy(part) for key, part in value.items()}
    return value


@dataclass(frozen=True)
class Population:
    """Prepared points that the user cannot change, their metric, and the options of the run."""

    points: Any
    metric: Metric
    options: Options

    @classmethod
    def copied(cls, space: Space) -> Population:
        ledger = space.source.ledger if space.source and space.numbers is None else None
        options = space.execution.options.model_copy(update={"progress": None, "ledger": ledger})
        return cls(_copy(space.points), space.metric, options)

    @classmethod
    def given(cls, points: Any, metric: Any, options: Options) -> Population:
        with Execution(options) as execution:
            space = Space.of(points, options.plugins.create("metric", metric), execution)
            return cls.copied(space.underlying or space)

    def metric_name(self) -> str:
        """The name that gives the metric back, or else nothing."""
        name, plugins = self.metric.label(), self.options.plugins
        plain = not self.metric.model_fields_set and len(plugins.offers["metric"].get(name, ())) == 1
        return name if plain and plugins.find("metric", name) is type(self.metric) else ""

    @contextmanager
    def _space(self) -> Iterator[Space]:
        options = self.options
        if getattr(options.backend, "status", "running") != "running":  # a sample outlives its Dask client
            options = options.model_copy(update={"backend": None})
        with Execution(options) as execution:
            yield Space(self.points, self.metric, execution)

    def radii(self, indices: np.ndarray, k: int) -> np.ndarray:
        """d_{P,k} of some of the points."""
        with self._space() as space:
            return _kth(space.against_rows(space, indices), k)

    def nearest(self, chosen: np.ndarray, queries: Any, k: int) -> Graph:
        """The `k` nearest chosen points of new queries, as positions in `chosen`."""
        with self._space() as space:
            return nearest_points(space.subset(chosen).against(queries), k)

    def assign(self, chosen: np.ndarray) -> np.ndarray:
        """The position in `chosen` of each point's nearest. A chosen point is its own."""
        assignment = np.full(len(self.points), -1)
        assignment[chosen] = np.arange(len(chosen))
        others = np.flatnonzero(assignment < 0)
        with self._space() as space:
            assignment[others] = nearest_points(space.subset(chosen).against_rows(space, others), 1).indices[
                :, 0
            ]
        return assignment

    def ratios(self, chosen: np.ndarray, k: int, neighbour: int, queries: Any) -> tuple[np.ndarray, float]:
        """d_{M,neighbour} / d_{P,k} at the points and then the queries, and the Hausdorff distance of M."""
        chosen = np.sort(chosen)
        others = np.setdiff1d(np.arange(len(self.points)), chosen, assume_unique=True)
        with self._space() as space:
            sample, full, thin = space.subset(chosen), _kth(space, k), np.empty(len(space))
            nearest = nearest_points(sample.against_rows(space, others), neighbour).distances
            thin[chosen], thin[others] = _kth(sample, neighbour), nearest[:, -1]
            if queries is not None:
                full = np.append(full, _kth(space.against(queries), k))
                thin = np.append(thin, _kth(sample.against(queries), neighbour))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(thin == full, 1.0, thin / full), float(nearest[:, 0].max(initial=0))


def _kth(space: Space, k: int) -> np.ndarray:
    return space.solve("kth_distance", k=k).distances
