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

_FEW_BINS = 10
# A bin's part of the divergence over |√p·exp(i·w·log p) − √q·exp(i·w·log q)|² depends on p/q alone. This
# winding w makes it flattest, and its least value is then 0.32205, near p/q = 100.
_WINDING, _SPIRAL_SCALE = 0.33, 0.322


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
        """Bin by bin, a curve whose chords are at most the distance.

        The roots of the weights can fall 17% short of it, which lets many pairs through where there are many
        bins. A spiral takes two coordinates a bin, and falls at most 4% short.
        """
        weights = _distributions(points)
        if points.shape[1] <= _FEW_BINS:
            return ms.Sketch(np.sqrt(weights * (math.log(2) / 2)), error=8 * ROUNDING, noise=1e-140)
        weights = np.maximum(weights, 1e-30, dtype=np.float32)
        angles, spiral = np.log(weights) * _WINDING, np.empty((len(points), 2, points.shape[1]), np.float32)
        np.cos(angles, out=spiral[:, 0])
        np.sin(angles, out=spiral[:, 1])
        spiral *= np.sqrt(weights * _SPIRAL_SCALE)[:, None]
        return ms.Sketch(spiral.reshape(len(points), -1), error=1e-5)
