"""The square root of the Jensen-Shannon divergence between distributions."""

import math
from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.elementary import logarithm, series
from metricspace_plugins.metrics.vectors import ROUNDING, VectorMetric, as_directions, fold

# (1 + t)·log(1 + t) + (1 − t)·log(1 − t), over t², as a series in t².
_SERIES = tuple(1 / (n * (2 * n - 1)) for n in range(1, 13))


@compiled.inline
def _term(p: Any, q: Any, _: Any) -> Any:
    """Four times one bin's part of the divergence. The logarithms would cancel where p and q are close."""
    mass = p + q
    t = simd.absolute(p - q) / simd.maximum(mass, 1e-300)
    close = t * t * series(t * t, _SERIES)
    if not simd.bits(t > 0.25):
        return mass * close
    return mass * simd.where(t > 0.25, (1.0 + t) * logarithm(1.0 + t) + (1.0 - t) * logarithm(1.0 - t), close)


_sum_of_terms = fold(_term)


@compiled.distance
def _jensen_shannon(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    return np.sqrt(_sum_of_terms(a, b, (), 4 * bound * bound * (1 + 1e-12) + 1e-300)) / 2


def _distributions(points: np.ndarray) -> np.ndarray:
    weights = points.astype(np.float64)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


class JensenShannon(VectorMetric):
    """The square root of the Jensen-Shannon divergence, in natural logarithms. Rows need not sum to 1."""

    hilbert: ClassVar[bool] = True

    def prepare(self, points: Any) -> np.ndarray:
        weights = ms.as_vectors(points)
        if weights.min() < 0:
            row, column = np.argwhere(weights < 0)[0].tolist()
            raise ms.PointError(
                row, f"has {weights[row, column]:g} in column {column}; a distribution has no negative weight"
            )
        return as_directions(weights)

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        tolerance = (points.shape[1] + 256) * ROUNDING
        return ms.Kernel(_jensen_shannon, _distributions(points), tolerance=tolerance, noise=1e-140)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return ms.Sketch(
            np.sqrt(_distributions(points) * (math.log(2) / 2)), error=8 * ROUNDING, noise=1e-140
        )
