"""Distances of the form √((a − b)ᵀ M (a − b))."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

import metricspace as ms
from metricspace_plugins.metrics.forms import LARGEST_DIMENSION, Form
from metricspace_plugins.metrics.matrices import Matrix
from metricspace_plugins.metrics.vectors import HUGE, TINY, VectorMetric


class _FormMetric(VectorMetric):
    hilbert: ClassVar[bool] = True

    @abstractmethod
    def _make_form(self) -> Form | None:
        """None if the parameters leave it open."""

    @ms.cached_property
    def _known_form(self) -> Form | None:
        return self._make_form()

    @model_validator(mode="after")
    def _refuse_a_bad_matrix_early(self) -> Self:
        _ = self._known_form
        return self

    @property
    def _form(self) -> Form:
        if self._known_form is None:
            raise ms.ConfigError(f"{self.label()} has no covariance yet: give one, or call `fitted(points)`")
        return self._known_form

    def prepare(self, points: Any) -> np.ndarray:
        vectors = ms.as_vectors(points)
        if self._known_form and (size := len(self._form.factor)) != vectors.shape[1]:
            raise ms.InputError(
                f"the metric's matrix is {size} by {size}, but the points have {vectors.shape[1]} coordinates"
            )
        return vectors

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        return self._form.kernel(points)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        return self._form.sketch(points)


class QuadraticForm(_FormMetric):
    """√((a − b)ᵀ M (a − b)), for a symmetric, positive semidefinite matrix M."""

    matrix: Matrix = Field(repr=False)
    """The rows of M, or the path of a file that holds them."""

    def _make_form(self) -> Form:
        return Form.of_matrix(np.array(self.matrix))


class Mahalanobis(_FormMetric):
    """The Euclidean distance once the points are whitened. By default, by their own covariance."""

    covariance: Matrix | None = Field(None, repr=False)
    """Its rows, or the path of a file that holds them."""
    matrix: Matrix | None = Field(None, repr=False)
    """In place of the covariance: its inverse, which SciPy calls VI."""

    def _make_form(self) -> Form | None:
        if self.covariance and self.matrix:
            raise ValueError("give covariance or matrix, not both")
        if self.matrix:
            return Form.of_matrix(np.array(self.matrix))
        return Form.of_covariance(np.array(self.covariance)) if self.covariance else None

    def fitted(self, points: np.ndarray) -> Self:
        return self if self._known_form else self.create({"covariance": _covariance(ms.as_vectors(points))})


def _covariance(points: np.ndarray) -> np.ndarray:
    n, dimension = points.shape
    if dimension > LARGEST_DIMENSION:
        raise ms.TooLargeError(
            f"mahalanobis takes up to {LARGEST_DIMENSION:,} coordinates, not {dimension:,}"
        )
    if n <= dimension:
        raise ms.InputError(
            f"{n} points are too few to estimate the covariance of {dimension} coordinates; "
            "give mahalanobis a covariance or a matrix"
        )
    with np.errstate(over="ignore", invalid="ignore"), ms.one_blas_thread():
        # From the first point before the mean, so that a constant column becomes exactly 0.
        centred = np.subtract(points, points[0], dtype=np.float64)
        centred -= centred.mean(axis=0)
        covariance = centred.T @ centred / (n - 1)
    variances = covariance.diagonal()
    for column in np.flatnonzero(~((variances > TINY) & (variances < HUGE))):
        if centred[:, column].any():
            raise ms.InputError(f"the variance of column {column} is past the range of float64; rescale it")
    return covariance
