"""The straight-line distance between vectors."""

from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd

# A sum of squares outside this range may have overflowed, or lost terms to underflow.
_TINY, _HUGE = 1e-280, 1e300
_RESCALE = 2.0**600


@compiled.inline
def _gaps(a: np.ndarray, b: np.ndarray, at: int) -> Any:
    return simd.convert(simd.load(a, at, 8), np.float64) - simd.convert(simd.load(b, at, 8), np.float64)


@compiled.inline
def _sum_of_squares(a: np.ndarray, b: np.ndarray, limit: float) -> float:
    """In one fixed order and without fused steps, so that every processor gives the same bits."""
    size, at, total = len(a), 0, 0.0
    if size >= 8:
        even = odd = simd.splat(0.0, np.float64, 8)
        while at + 16 <= size:
            first, second = _gaps(a, b, at), _gaps(a, b, at + 8)
            even, odd, at = even + first * first, odd + second * second, at + 16
            if at % 128 == 0 and simd.total(even + odd) > limit:
                return simd.total(even + odd)
        if at + 8 <= size:
            first = _gaps(a, b, at)
            even, at = even + first * first, at + 8
        total = simd.total(even + odd)
    while at < size:
        gap = np.float64(simd.item(a, at)) - np.float64(simd.item(b, at))
        total, at = total + gap * gap, at + 1
    return total


@compiled.jit
def _rescaled_length(a: np.ndarray, b: np.ndarray, scale: float) -> float:
    total = 0.0
    for at in range(len(a)):
        gap = (np.float64(a[at]) - np.float64(b[at])) * scale
        total += gap * gap
    return np.sqrt(total) / scale


@compiled.inline
def length_between(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    """The distance of two rows, over the whole range of float64."""
    total = _sum_of_squares(a, b, bound * bound * (1 + 1e-12))
    if _TINY < total < _HUGE:
        return np.sqrt(total)
    return _rescaled_length(a, b, _RESCALE if total < 1 else 1 / _RESCALE)


@compiled.jit
def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return length_between(a, b, (), np.inf)


_KERNEL = compiled.distance(length_between)


class Euclidean(ms.Metric):
    """The straight-line distance between vectors."""

    hilbert: ClassVar[bool] = True

    def prepare(self, points: Any) -> np.ndarray:
        return ms.as_vectors(points)

    def distance(self, a: Any, b: Any) -> float:
        return float(_distance(*ms.as_vectors([a, b]).astype(np.float64)))

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        return ms.Kernel(_KERNEL, points, tolerance=(points.shape[1] + 8) * 2.0**-53, noise=5e-324)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return ms.Sketch(points, error=0.0, tight=True)
