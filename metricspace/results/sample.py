"""A kNN sample, and how it stands in for the points that it was taken from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from metricspace.errors import ConfigError, InputError
from metricspace.options import Options
from metricspace.plugin import Number, Plugin
from metricspace.results.measures import Estimate, Verification
from metricspace.results.selection import Selection

if TYPE_CHECKING:
    from metricspace.population import Population
    from metricspace.space import Space

_LAZY = ("radii", "assignment")
_CONSULTED = 8
_ROUNDING = 1e-8


class _Density(Plugin):
    dimension: Number = Field(gt=0)


@dataclass(frozen=True, eq=False)
class Sample(Selection):
    """A subset M of the points P whose d_{M,neighbour} is within `bounds` of d_{P,k}, everywhere.

    d_{S,k}(x) is the distance from x to its k-th nearest point of S, counting x if it is in S.
    `radii`, `assignment` and `weights` are computed on first use, from a private copy of the points.
    """

    k: int
    neighbour: int = 2
    threshold: float = 2.0
    metric: str = ""
    """The metric's name, if that alone says which it was."""
    _population: Population | None = None
    _known: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, space: Space, indices: np.ndarray, *, k: int, neighbour: int, threshold: float) -> Self:
        """The sample that an algorithm has chosen in `space`."""
        from metricspace.population import Population

        population = Population.copied(space)
        return cls(indices, len(space), k, neighbour, threshold, population.metric_name(), population)

    @property
    def bounds(self) -> tuple[float, float]:
        """The guaranteed range of d_{M,neighbour} / d_{P,k}: (1/5, 2) by default."""
        return 1 / (2 * self.threshold + 1), 1 + 2 / self.threshold

    @property
    def radii(self) -> np.ndarray:
        """d_{P,k} of each chosen point, which counts itself."""
        if "radii" not in self._known:
            self._known["radii"] = self._source().radii(self.indices, self.k)
        return self._known["radii"]

    @property
    def assignment(self) -> np.ndarray:
        """For each input point, the position in `indices` of its nearest. Ties go to the earliest chosen."""
        if "assignment" not in self._known:
            self._known["assignment"] = self._source().assign(self.indices)
        return self._known["assignment"]

    @property
    def weights(self) -> np.ndarray:
        """How many input points each chosen point stands for, itself included. They add up to n."""
        return np.bincount(self.assignment, minlength=len(self))

    def estimate(self, queries: Any) -> Estimate:
        """d_{P,k} at new points, from the sample and its radii alone."""
        nearest = self._source().nearest(self.indices, queries, min(len(self), self.neighbour + _CONSULTED))
        radii, distances = self.radii[nearest.indices], nearest.distances
        least, most = self.bounds
        # d_{P,k} is 1-Lipschitz, so each chosen point's radius brackets it. The theorem does too.
        lower = (radii * (1 - _ROUNDING) - distances).max(axis=1, initial=0)
        upper = (radii + distances).min(axis=1, initial=np.inf)
        lower = np.maximum(lower, distances[:, self.neighbour - 1] / most) * (1 - _ROUNDING)
        upper = np.minimum(upper, distances[:, self.neighbour - 1] / least) * (1 + _ROUNDING)
        return Estimate(np.clip(radii[:, 0], lower, upper), lower, upper)

    def density(self, queries: Any, *, dimension: float) -> Estimate:
        """The kNN density estimate at new points: k over the volume of a ball of radius d_{P,k}.

        It is in points per unit of volume, in a Euclidean space of that `dimension`.
        """
        dimension = _Density.create({"dimension": dimension}, place="density").dimension
        log_unit_ball = dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2 + 1)
        with np.errstate(divide="ignore", over="ignore"):
            value, upper, lower = self.k * np.exp(-log_unit_ball - dimension * np.log(self.estimate(queries)))
        return Estimate(value, lower, upper)

    def verify(self, queries: Any = None) -> Verification:
        """Measure d_{M,neighbour} / d_{P,k} at every point and query."""
        ratios, hausdorff = self._source().ratios(self.indices, self.k, self.neighbour, queries)
        lowest, highest = float(ratios.min()), float(ratios.max())
        least, most = self.bounds
        holds = least * (1 - _ROUNDING) <= lowest and highest <= most * (1 + _ROUNDING)
        return Verification(
            holds, lowest, highest, self.bounds, int(ratios.argmin()), int(ratios.argmax()), hausdorff
        )

    def bind(self, points: Any, *, metric: Any = None, **options: Any) -> Self:
        """This sample with its points given again, as `estimate` and `verify` need after `ms.load`."""
        from metricspace.population import Population

        if metric is None:
            metric = self._population.metric if self._population else self.metric
        if isinstance(metric, str) and not metric:
            raise ConfigError(
                "a saved sample does not hold a function or a metric's parameters; give metric="
            )
        population = Population.given(points, metric, Options.create(options))
        if len(population.points) != self.n:
            raise InputError(f"the sample is of {self.n:,} points, but {len(population.points):,} were given")
        return replace(self, _population=population, _known=dict(self._known))

    def _source(self) -> Population:
        if self._population is None:
            raise InputError("a saved sample does not hold its points; use sample.bind(points)")
        return self._population

    def headline(self) -> str:
        return f"{super().headline()}, k={self.k}"

    def advice(self) -> str:
        if 3 * len(self) <= 2 * self.n:
            return ""
        return (
            f"The sample keeps {len(self) / self.n:.0%} of the points. A point is dropped only if a chosen "
            f"one is nearer than 1/{self.threshold:g} of the distance to its k-th nearest, and distances "
            f"differ less as the dimension grows: halving the input takes k of about 2·2^dimension, and k is "
            f"{self.k}. Try a larger k, a size in place of k, fewer dimensions, or greedy_permutation."
        )

    def table(self) -> dict[str, np.ndarray]:
        return {"row": self.indices, "radius": self.radii, "weight": self.weights}

    def stored(self) -> dict[str, Any]:
        return super().stored() | {name: getattr(self, name) for name in _LAZY}

    @classmethod
    def restored(cls, values: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in values.items() if name not in _LAZY}
        return cls(**fields, _known={name: values[name] for name in _LAZY})
