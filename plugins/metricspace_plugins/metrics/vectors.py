"""What the metrics on vectors share: one loop over coordinates, and `distance` by way of the kernel."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd

ROUNDING = 2.0**-53
"""The relative error of one operation in float64."""

TINY, HUGE = 1e-280, 1e300
"""A sum of powers outside this range may have overflowed, or lost terms to underflow."""


@compiled.inline
def _add(total: Any, term: Any) -> Any:
    return total + term


def fold(term: Any, *, combine: Any = _add, across: Any = simd.total) -> Callable[..., float]:
    """Make `function(a, b, extra, limit)`, the sum of `term(x, y, extra)` over two rows' coordinates.

    `term` gets float64 vectors. The sum may stop once it is past `limit`. It is taken in one fixed order and
    without fused steps, so that every processor gives the same bits.
    """

    @compiled.inline
    def eight(a: np.ndarray, b: np.ndarray, at: int, extra: Any) -> Any:
        x, y = simd.load(a, at, 8), simd.load(b, at, 8)
        return term(simd.convert(x, np.float64), simd.convert(y, np.float64), extra)

    @compiled.inline
    def folded(a: np.ndarray, b: np.ndarray, extra: Any, limit: float) -> float:
        size, at, total = len(a), 0, 0.0
        if size >= 8:
            even = odd = simd.splat(0.0, np.float64, 8)
            while at + 16 <= size:
                even, odd = combine(even, eight(a, b, at, extra)), combine(odd, eight(a, b, at + 8, extra))
                at += 16
                if at % 128 == 0 and across(combine(even, odd)) > limit:
                    return across(combine(even, odd))
            if at + 8 <= size:
                even, at = combine(even, eight(a, b, at, extra)), at + 8
            total = across(combine(even, odd))
        rest = simd.splat(total, np.float64, 1)
        while at < size:
            x, y = simd.splat(simd.item(a, at), np.float64, 1), simd.splat(simd.item(b, at), np.float64, 1)
            rest, at = combine(rest, term(x, y, extra)), at + 1
        return simd.lane(rest, 0)

    return folded


def as_directions(points: Any) -> np.ndarray:
    """Vectors whose length does not matter. Each is scaled, exactly, if its squares could leave float64."""
    vectors = ms.as_vectors(points)
    with np.errstate(over="ignore"):
        squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.result_type(vectors, np.float32))
    extreme = np.flatnonzero((squares < 1e-30) | (squares > 1e30))
    if not len(extreme):
        return vectors
    largest = np.abs(vectors[extreme]).max(axis=1)
    if not largest.all():
        row = int(extreme[largest.argmin()])
        raise ms.PointError(row, "is all zeros, so it cannot be scaled to a direction or a distribution")
    vectors = vectors.astype(np.float64)
    vectors[extreme] = np.ldexp(vectors[extreme], -np.frexp(largest)[1][:, None])
    return vectors


@functools.cache
def _for_python(kernel: compiled.Foreign) -> Any:
    body = kernel.body

    def one_pair(rows: np.ndarray, parameters: Any) -> float:
        ends, numbers = simd.scratch(np.int64, 2), simd.scratch(np.float64, 2)
        ends[0], ends[1], numbers[0] = 0, 1, np.inf
        body(rows, rows, parameters, compiled.Batch(ends[:1], ends[1:], numbers[:1], numbers[1:]))
        return numbers[1]

    one_pair.__qualname__ = kernel.function.__name__  # picks the cache file
    return compiled.jit(one_pair)


class VectorMetric(ms.Metric):
    """A metric on rows of numbers, whose definition is its kernel."""

    def prepare(self, points: Any) -> np.ndarray:
        return ms.as_vectors(points)

    def distance(self, a: Any, b: Any) -> float:
        kernel = self.kernel(self.prepare([a, b]).astype(np.float64, copy=False))
        return float(_for_python(kernel.function)(kernel.rows, kernel.parameters))

    @abstractmethod
    def kernel(self, points: np.ndarray) -> ms.Kernel:
        """The distance, compiled."""
