"""Coordinates that rank pairs much as the metric does. They decide orders only, and rule nothing out.

The table's own columns would count a direction once for each pivot that lies along it. Classical scaling of
the pivots undoes that. It takes distances in place of their squares, which outliers sway far less.
"""

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join.rows import blank

_MOST_AXES = 64
_DAMPING = 0.02
"""Axes with an eigenvalue below this share of the greatest hold mostly noise, and are stretched no further."""


def axes_of(between: np.ndarray) -> np.ndarray:
    """The matrix that turns a row of the table into its sketch, from the distances between the pivots."""
    unit, centring = max(between.max(), 1e-300), np.eye(len(between)) - 1 / len(between)
    values, vectors = np.linalg.eigh(centring @ (between / -unit) @ centring)
    values, vectors = np.abs(values[::-1][:_MOST_AXES]), vectors[:, ::-1][:, :_MOST_AXES]
    axes = centring @ vectors / np.sqrt(values + _DAMPING * max(values[0], 1.0))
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
