"""The angle between vectors, and the cosine distance, which grows with it."""

from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.elementary import arc, chord
from metricspace_plugins.metrics.vectors import ROUNDING, VectorMetric, as_directions, fold

# Where 1 − cos is below this, the subtraction would lose more than 6 bits.
_CANCELLING = 2.0**-6
_LONG = 64


@compiled.inline
def _product(x: Any, y: Any, _: Any) -> Any:
    return x * y


@compiled.inline
def _weighted_square(x: Any, y: Any, weights: tuple[float, float]) -> Any:
    gap = x * weights[0] - y * weights[1]
    return gap * gap


_dot = fold(_product)
_sum_of_weighted_squares = fold(_weighted_square)


@compiled.inline
def _cosine_and_squares(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    first, second = _dot(a, a, (), np.inf), _dot(b, b, (), np.inf)
    return _dot(a, b, (), np.inf) / np.sqrt(first * second), first, second


@compiled.inline
def _versine(a: np.ndarray, b: np.ndarray, measures: tuple[float, float, float], sign: float) -> float:
    """1 − cos of the angle between a and sign·b.

    The dot product keeps the exact ties of whole numbers, and right angles. Small angles need the chord.
    """
    cosine, first, second = measures
    if 1 - sign * cosine >= _CANCELLING:
        return min(1 - sign * cosine, 2.0)
    weights = np.sqrt(second), sign * np.sqrt(first)
    squared_chord = _sum_of_weighted_squares(a, b, weights, np.inf) / (first * second)
    blur = (8 + len(a) / 4) * ROUNDING  # how far apart rounding alone puts parallel vectors
    return squared_chord / 2 if squared_chord > blur * blur else 0.0


@compiled.distance
def _cosine(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    return _versine(a, b, _cosine_and_squares(a, b), 1.0)


@compiled.distance
def _angle(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    measures = _cosine_and_squares(a, b)
    obtuse = measures[0] < -0.5
    haversine = _versine(a, b, measures, -1.0 if obtuse else 1.0) / 2
    angle = simd.lane(arc(simd.splat(haversine, np.float64, 1)), 0)
    return np.pi - angle if obtuse else angle


@compiled.reach
def _chord_at_angle(angle: float, parameters: Any) -> float:
    return chord(angle)


@compiled.reach
def _chord_at_cosine(distance: float, parameters: Any) -> float:
    return np.sqrt(2 * distance)


def _roundings(points: np.ndarray) -> float:
    """The error of a cosine, or of a unit vector."""
    return (2 * points.shape[1] + 24) * ROUNDING


def _unit_vectors(points: np.ndarray, reach: compiled.Foreign) -> ms.Sketch:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))
    error = 2 * _roundings(points)
    if points.dtype != np.float64 and points.shape[1] > _LONG:  # the filters would round them anyway
        lengths, error = lengths.astype(np.float32), error + 3 * 2.0**-24
    return ms.Sketch(points / lengths[:, None], error=error, reach=reach, tight=True)


class Angular(VectorMetric):
    """The angle between vectors, in radians, from 0 to π."""

    def prepare(self, points: Any) -> np.ndarray:
        return as_directions(points)

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        error = _roundings(points)
        return ms.Kernel(_angle, points, tolerance=error / _CANCELLING, noise=error)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return _unit_vectors(points, _chord_at_angle)


class Cosine(VectorMetric, ms.Increasing):
    """One minus the cosine of the angle between vectors. It is no metric, but it grows with `angular`."""

    def underlying(self) -> ms.Metric:
        return Angular()

    def to_underlying(self, values: np.ndarray) -> np.ndarray:
        return 2 * np.arcsin(np.sqrt(np.minimum(values / 2, 1)))

    def prepare(self, points: Any) -> np.ndarray:
        return as_directions(points)

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        # An error e in a chord c is one of c·e + e²/2 in c²/2. That is at most t·c²/2 + e²/t, for t up to 1.
        error, tolerance = _roundings(points), 2.0**-30
        return ms.Kernel(
            _cosine, points, tolerance=tolerance + error / _CANCELLING, noise=error**2 / tolerance
        )

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return _unit_vectors(points, _chord_at_cosine)
