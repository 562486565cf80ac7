"""The p-norms of the difference of two vectors."""

import math
from typing import Any, Literal

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.elementary import exponential, logarithm
from metricspace_plugins.metrics.euclidean import Euclidean
from metricspace_plugins.metrics.vectors import HUGE, ROUNDING, TINY, VectorMetric, fold

_LARGEST_WHOLE_POWER = 32


@compiled.inline
def _gap(x: Any, y: Any, _: Any) -> Any:
    return simd.absolute(x - y)


_sum_of_gaps = fold(_gap)
_largest_gap = fold(_gap, combine=simd.maximum, across=simd.largest)


@compiled.inline
def _manhattan(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    return _sum_of_gaps(a, b, (), bound)


@compiled.inline
def _chebyshev(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    return _largest_gap(a, b, (), bound)


@compiled.inline
def _power(x: Any, p: int) -> Any:
    product = x
    for _ in range(p - 1):
        product = product * x
    return product


@compiled.inline
def _whole_power_of_gap(x: Any, y: Any, p: int) -> Any:
    return _power(simd.absolute(x - y), p)


@compiled.inline
def _power_of_share(x: Any, y: Any, largest_and_p: tuple[float, float]) -> Any:
    largest, p = largest_and_p
    return exponential(p * logarithm(simd.absolute(x - y) / largest))


_sum_of_whole_powers = fold(_whole_power_of_gap)
_sum_of_powers_of_shares = fold(_power_of_share)


@compiled.jit
def _root(total: float, p: float) -> float:
    return simd.lane(exponential(logarithm(simd.splat(total, np.float64, 1)) / p), 0)


@compiled.inline
def _minkowski(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    p, whole, _ = parameters
    if whole:
        # Plain powers keep the exact ties of whole numbers.
        limit = _power(bound, whole) * (1 + 1e-12) + TINY
        total = _sum_of_whole_powers(a, b, whole, limit)
        if total > limit:
            return np.inf
        if TINY < total < HUGE:
            root = _root(total, p)
            return root + root * (total / _power(root, whole) - 1) / p  # Newton's step mends the last bits
    largest = _largest_gap(a, b, (), bound)
    if largest == 0 or largest > bound or largest == np.inf:
        return largest
    return largest * _root(_sum_of_powers_of_shares(a, b, (largest, p), np.inf), p)


@compiled.reach
def _stretched(distance: float, parameters: Any) -> float:
    return distance * parameters[2]


_MANHATTAN, _CHEBYSHEV, _MINKOWSKI = map(compiled.distance, (_manhattan, _chebyshev, _minkowski))


class Manhattan(VectorMetric):
    """The sum of the coordinates' differences."""

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        return ms.Kernel(_MANHATTAN, points, tolerance=(points.shape[1] + 1) * ROUNDING)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return ms.Sketch(points, "l1", error=0.0, tight=True)


class Chebyshev(VectorMetric):
    """The largest of the coordinates' differences."""

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        return ms.Kernel(_CHEBYSHEV, points, tolerance=ROUNDING)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return ms.Sketch(points, "max", error=0.0, tight=True)


class Minkowski(VectorMetric):
    """The p-th root of the sum of the p-th powers of the coordinates' differences."""

    p: ms.Number = Field(2.0, ge=1, allow_inf_nan=True)
    """The power: 1 is Manhattan, 2 is Euclidean and infinity is Chebyshev. Below 1 it is no metric."""

    @property
    def hilbert(self) -> bool:  # type: ignore[override]
        return self.p == 2

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        if special := _SPECIAL.get(self.p):
            return special().kernel(points)
        dimension = points.shape[1]
        whole = int(self.p) if self.p.is_integer() and self.p <= _LARGEST_WHOLE_POWER else 0
        parameters = self.p, whole, self._nearest_norm(dimension)[1]
        return ms.Kernel(_MINKOWSKI, points, parameters, (dimension + 256) * ROUNDING, noise=5e-324)

    def sketch(self, points: np.ndarray) -> ms.Sketch | np.ndarray | None:
        if special := _SPECIAL.get(self.p):
            return special().sketch(points)
        return ms.Sketch(points, self._nearest_norm(points.shape[1])[0], error=0.0, reach=_stretched)

    def _nearest_norm(self, dimension: int) -> tuple[Literal["l1", "l2", "max"], float]:
        """The norm that is tightest for a Gaussian difference, and how many times this one it can be."""
        typical: dict[tuple[Any, float], float] = {
            ("l1", 1): dimension * math.sqrt(2 / math.pi),
            ("l2", 2): math.sqrt(dimension),
            ("max", math.inf): math.sqrt(2 * math.log(1 + dimension / 2)),
        }
        stretch = {norm: max(1.0, dimension ** (1 / norm[1] - 1 / self.p)) for norm in typical}
        best = max(typical, key=lambda norm: typical[norm] / stretch[norm])
        return best[0], stretch[best]


_SPECIAL: dict[float, Any] = {1: Manhattan, 2: Euclidean, math.inf: Chebyshev}
