"""The straight-line distance between vectors."""

from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.metrics.vectors import HUGE, ROUNDING, TINY, VectorMetric, fold

_RESCALE = 2.0**600


@compiled.inline
def _square(x: Any, y: Any, _: Any) -> Any:
    return (x - y) * (x - y)


_sum_of_squares = fold(_square)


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
    total = _sum_of_squares(a, b, (), bound * bound * (1 + 1e-12) + TINY)
    if TINY < total < HUGE:
        return np.sqrt(total)
    return _rescaled_length(a, b, _RESCALE if total < 1 else 1 / _RESCALE)


_KERNEL = compiled.distance(length_between)


class Euclidean(VectorMetric):
    """The straight-line distance between vectors."""

    hilbert: ClassVar[bool] = True

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        return ms.Kernel(_KERNEL, points, tolerance=(points.shape[1] + 8) * ROUNDING, noise=5e-324)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return ms.Sketch(points, error=0.0, tight=True)
