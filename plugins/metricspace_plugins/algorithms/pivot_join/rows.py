"""Matrices with a row for each point, padded with zeros to whole vectors."""

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

LANES = 8


def blank(rows: int, columns: int) -> np.ndarray:
    matrix = compiled.aligned((rows, columns + -columns % LANES), np.float64)
    matrix[:] = 0
    return matrix


def widened(matrix: np.ndarray, columns: int) -> np.ndarray:
    """The matrix itself if it has room for `columns`, or else a copy that has."""
    if columns <= matrix.shape[1]:
        return matrix
    wider = blank(len(matrix), columns)
    wider[:, : matrix.shape[1]] = matrix
    return wider


@compiled.inline
def squared_gap(left: np.ndarray, x: int, right: np.ndarray, y: int) -> float:
    """The squared L2 distance of two rows."""
    width, total = left.shape[1], simd.splat(0.0, np.float64, LANES)
    for at in range(0, width, LANES):
        gap = simd.load(left, x * width + at, LANES) - simd.load(right, y * width + at, LANES)
        total += gap * gap
    return simd.total(total)
