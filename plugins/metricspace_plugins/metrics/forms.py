"""A positive semidefinite matrix, checked and factored, and the compiled distance that it defines.

A distance comes from the matrix itself, which keeps the exact ties of whole numbers. Where that sum cancels,
as it does near the null space, it comes from a factor instead, whose error is not under a square root.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.vectors import HUGE, ROUNDING, TINY

LARGEST_DIMENSION = 4096

_ROOM = 4 * LARGEST_DIMENSION
_TOLERANCE = 1e-8
_FLOAT32_ERROR = 2.0**-22


class Panels(NamedTuple):
    """What the kernel reads. Matrices are padded with zeros and stored in panels of 8 columns, by row."""

    triangle: np.ndarray
    """The diagonal, and twice what is above it. A panel ends with its part of the diagonal."""
    factor: np.ndarray
    weights: np.ndarray
    """The sum of the weighted squares of a vector is its size, which rounding errors are a share of."""
    trusted: float
    """The share of that size above which the triangle's sum is accurate."""
    blur: float
    """The error of a product with the factor, as a share of the root of that size."""


@compiled.inline
def _times_panel(gaps: np.ndarray, step: int, rows: int, panels: np.ndarray, start: int) -> Any:
    """Four vectors, `step` apart, times one panel. They share each load: a matrix outgrows the cache."""
    first = second = third = fourth = simd.splat(0.0, np.float64, 8)
    for row in range(rows):
        entries = simd.load(panels, start + 8 * row, 8)
        first += simd.item(gaps, row) * entries
        second += simd.item(gaps, row + step) * entries
        third += simd.item(gaps, row + 2 * step) * entries
        fourth += simd.item(gaps, row + 3 * step) * entries
    return first, second, third, fourth


@compiled.jit
def _by_factor(gaps: np.ndarray, form: Panels) -> float:
    """The length of the gaps, over the whole range of float64. It overwrites them."""
    rows, scale = len(form.weights), 0.0
    for at in range(rows):
        scale = max(scale, abs(gaps[at]) * np.sqrt(form.weights[at]))
    if scale == 0 or scale == np.inf:
        return scale
    size, squares = 0.0, simd.splat(0.0, np.float64, 8)
    for at in range(rows):
        gaps[at] = gaps[at] / scale if form.weights[at] else 0.0
        size += gaps[at] * form.weights[at] * gaps[at]
    for start in range(0, len(form.factor), 8 * rows):
        product = _times_panel(gaps, 0, rows, form.factor, start)[0]
        squares += product * product
    length = np.sqrt(simd.total(squares))
    return scale * length if length > form.blur * np.sqrt(size) else 0.0


@compiled.inline
def _four_squares(gaps: np.ndarray, form: Panels, dimension: int) -> tuple[float, float, float, float]:
    rows, start = len(form.weights), 0
    first = second = third = fourth = simd.splat(0.0, np.float64, 8)
    for column in range(0, rows, 8):
        products = _times_panel(gaps, rows, min(column + 8, dimension), form.triangle, start)
        first += products[0] * simd.load(gaps, column, 8)
        second += products[1] * simd.load(gaps, column + rows, 8)
        third += products[2] * simd.load(gaps, column + 2 * rows, 8)
        fourth += products[3] * simd.load(gaps, column + 3 * rows, 8)
        start += 8 * (column + 8)
    return simd.total(first), simd.total(second), simd.total(third), simd.total(fourth)


@compiled.batch
def _lengths(left: np.ndarray, right: np.ndarray, form: Panels, pairs: compiled.Batch) -> None:
    """The length of each pair's difference."""
    rows, dimension = len(form.weights), left.shape[1]
    gaps = simd.scratch(np.float64, _ROOM)
    for at in range(4 * rows):
        gaps[at] = 0.0
    for first in range(0, len(pairs.i), 4):
        count = min(4, len(pairs.i) - first)
        for place in range(count):
            a, b = compiled.row(left, pairs.i[first + place]), compiled.row(right, pairs.j[first + place])
            gap = gaps[place * rows :]
            for at in range(dimension):
                gap[at] = np.float64(a[at]) - np.float64(b[at])
        squares = _four_squares(gaps, form, dimension)
        for place in range(count):
            gap, sizes = gaps[place * rows :], simd.splat(0.0, np.float64, 8)
            for column in range(0, rows, 8):
                part = simd.load(gap, column, 8)
                sizes += part * simd.load(form.weights, column, 8) * part
            size, square = simd.total(sizes), squares[place]
            accurate = TINY < size < HUGE and square > form.trusted * size
            pairs.out[first + place] = np.sqrt(square) if accurate else _by_factor(gap, form)


@dataclass(frozen=True, eq=False)
class Form:
    """A quadratic form, ready for use."""

    factor: np.ndarray
    """The matrix is this times its transpose. It has a column for each dimension of the range."""
    panels: Panels
    condition: float
    """The most that the root of a vector's size can be, over its length. Infinite for a singular form."""

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> "Form":
        """The form of a user's matrix."""
        matrix, scales, flaw = checked(matrix, "matrix")
        with ms.one_blas_thread():
            factor = _cholesky(matrix / scales / scales[:, None], flaw) * scales[:, None]
            return cls._of(matrix, factor, scales)

    @classmethod
    def of_covariance(cls, covariance: np.ndarray) -> "Form":
        """The form of the inverse. Directions without variance count for nothing."""
        covariance, scales, flaw = checked(covariance, "covariance")
        varying = covariance.diagonal() > 0
        with ms.one_blas_thread():
            variances, axes = np.linalg.eigh(covariance / scales / scales[:, None])
            kept = variances > max(flaw, 8 * len(scales) * ROUNDING * variances[-1])
            factor = axes[:, kept] / np.sqrt(variances[kept]) * (varying / scales)[:, None]
            matrix = factor @ factor.T
            return cls._of(matrix, factor, _scales(matrix))

    @classmethod
    def _of(cls, matrix: np.ndarray, factor: np.ndarray, scales: np.ndarray) -> "Form":
        # A coordinate that the form ignores adds nothing to any error, however large it is.
        used = matrix.any(axis=1) | factor.any(axis=1)
        factor = factor if factor.size else np.zeros((len(matrix), 1))
        unit_matrix, unit_factor = matrix / scales / scales[:, None], factor / scales[:, None]
        roundings = (len(matrix) + 16) * ROUNDING
        error = np.abs(unit_matrix - unit_factor @ unit_factor.T) + 2 * roundings * np.abs(unit_matrix)
        rows = -(-len(matrix) // 8) * 8
        triangle, padded = _padded(np.triu(matrix) + np.triu(matrix, 1), rows), _padded(factor, rows)
        panels = Panels(
            _joined([triangle[: at + 8, at : at + 8] for at in range(0, rows, 8)]),
            _joined([padded[:, at : at + 8] for at in range(0, padded.shape[1], 8)]),
            np.pad(used * scales**2, (0, rows - len(matrix))),
            trusted=float(max(2.0**-10, 2 * error.sum(axis=1).max() / _TOLERANCE)),
            blur=float(roundings * np.linalg.norm(unit_factor)),
        )
        if factor.shape[1] < used.sum() or not used.any():
            return cls(factor, panels, np.inf)
        return cls(factor, panels, 1 / np.linalg.svd(unit_factor[used], compute_uv=False)[-1])

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        """The distance, for these points."""
        share, noise = self._errors(points)
        return ms.Kernel(_lengths, points, self.panels, _TOLERANCE + 2 * share, 4 * noise + 5e-324)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        """The points times the factor."""
        share, noise = self._errors(points)
        with np.errstate(over="ignore", invalid="ignore"):
            return ms.Sketch(points @ self.factor, error=share, noise=5 * noise + 1e-320, tight=True)

    def _errors(self, points: np.ndarray) -> tuple[float, float]:
        """How far a point's product with the factor can be off: as a share of its length, and beyond that."""
        share = self.panels.blur * self.condition
        if share < 1e-6:
            return share, 0.0
        extents = np.maximum(points.max(axis=0), -points.min(axis=0).astype(float))
        return 0.0, self.panels.blur * float(
            np.hypot.reduce(extents * np.sqrt(self.panels.weights[: len(extents)]))
        )


def checked(matrix: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Refuse a matrix that is not symmetric and positive semidefinite, but for rounding.

    Returns it made symmetric, a scale for each coordinate, and the size of the flaws once it is so scaled.
    """
    magnitudes = np.abs(matrix)
    if magnitudes.max() > HUGE:
        raise ms.ConfigError(f"the {name} has an entry past {HUGE:g}; scale it down")
    scales, evenly = _scales(matrix), np.full(len(matrix), np.sqrt(magnitudes.max()) or 1.0)
    lopsided = np.abs(matrix - matrix.T) > 1e-5 * scales * scales[:, None]
    if lopsided.any():
        i, j = np.argwhere(lopsided)[0].tolist()
        raise ms.ConfigError(
            f"the {name} is not symmetric: it has {matrix[i, j]:g} in row {i}, column {j}, "
            f"and {matrix[j, i]:g} in row {j}, column {i}"
        )
    matrix = (matrix + matrix.T) / 2
    # Scales from the diagonal make the test blind to units, but fail where an entry there is only noise.
    attempts = [(evenly, 8 * len(matrix) * ROUNDING)]
    if not matrix[matrix.diagonal() <= 0].any() and (magnitudes / 2 <= scales * scales[:, None]).all():
        attempts.insert(0, (scales, _FLOAT32_ERROR))
    with ms.one_blas_thread():
        for scales, allowed in attempts:
            eigenvalues = np.linalg.eigvalsh(matrix / scales / scales[:, None])
            if eigenvalues[0] >= -allowed * eigenvalues[-1]:
                rounding = 8 * len(matrix) * ROUNDING
                return matrix, scales, -4 * eigenvalues[0] if -eigenvalues[0] > rounding else rounding
    least = eigenvalues[0] * evenly[0] ** 2
    raise ms.ConfigError(f"the {name} is not positive semidefinite: it has the eigenvalue {least:.6g}")


def _scales(matrix: np.ndarray) -> np.ndarray:
    diagonal = matrix.diagonal()
    return np.sqrt(np.where(diagonal > 0, diagonal, np.abs(matrix).max() or 1.0))


def _cholesky(matrix: np.ndarray, flaw: float) -> np.ndarray:
    """A factor, by pivoting until what is left is no more than `flaw`. It avoids BLAS, whose bits vary."""
    columns, left = np.empty_like(matrix), matrix.diagonal().copy()
    done = np.zeros(len(matrix), bool)
    for rank in range(len(matrix)):
        pivot = left.argmax()
        if left[pivot] <= flaw:
            return columns[:rank].T
        column = matrix[pivot] - (columns[:rank] * columns[:rank, pivot, None]).sum(axis=0)
        columns[rank] = np.where(done, 0.0, column / np.sqrt(left[pivot]))
        left -= columns[rank] ** 2
        done[pivot], left[pivot] = True, 0.0
    return columns.T


def _padded(matrix: np.ndarray, rows: int) -> np.ndarray:
    return np.pad(matrix, ((0, rows - len(matrix)), (0, -matrix.shape[1] % 8)))


def _joined(panels: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(panels, out=compiled.aligned((sum(map(len, panels)), 8), np.float64)).ravel()
