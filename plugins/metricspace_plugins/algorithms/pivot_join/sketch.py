"""Coordinates that rank pairs much as the metric does. They decide orders only, and rule nothing out.

The table's own columns would count a direction once for each pivot that lies along it. Classical scaling of
the pivots undoes that. It takes distances in place of their squares, which outliers sway far less.
"""

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join.rows import blank

_MOST_AXES = 63
_MEAN = 0.3
"""The weight of the mean distance, beside that of the first axis."""
_DAMPING = 0.02
"""An axis whose eigenvalue is below this share of the greatest is mostly noise, and is stretched less."""


def axes_of(between: np.ndarray) -> np.ndarray:
    """The matrix that turns a row of the table into its sketch, from the distances between the pivots."""
    unit, centring = max(between.max(), 1e-300), np.eye(len(between)) - 1 / len(between)
    values, vectors = np.linalg.eigh(centring @ (between / -unit) @ centring)
    count = min(max(len(between) - 1, 1), _MOST_AXES)
    values, vectors = np.abs(values[::-1][:count]), vectors[:, ::-1][:, :count]
    greatest = max(values[0], 1.0)
    axes = centring @ vectors / np.sqrt(values + _DAMPING * greatest)
    # Beyond the pivots all distances grow alike, which centring hides. So the mean distance is an axis too.
    axes = np.column_stack([axes, np.full(len(axes), _MEAN / np.sqrt(len(axes) * greatest))])
    # Rounded, so that the last bits of a BLAS have no say in the order of evaluations.
    return np.ascontiguousarray(np.round(axes, 4) / unit)


def sketch_of(table: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """A row for each row of the table."""
    sketch = blank(len(table), axes.shape[1])
    _multiply(table, axes, sketch)
    return sketch


@compiled.jit
def _multiply(table: np.ndarray, axes: np.ndarray, sketch: np.ndarray) -> None:
    """Unlike a BLAS, it gives equal rows equal products, which keeps copies together."""
    for x in range(len(table)):
        for pivot in range(len(axes)):
            distance = table[x, pivot]
            for axis in range(axes.shape[1]):
                sketch[x, axis] += distance * axes[pivot, axis]
