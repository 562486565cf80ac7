"""Checks the sketch that a metric gives of a space, before an algorithm relies on it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from metricspace.errors import InputError, MetricError
from metricspace.metrics import Sketch
from metricspace.points import as_vectors

if TYPE_CHECKING:
    from metricspace.space import Space


def checked(space: Space, sketch: Sketch | np.ndarray) -> Sketch:
    """What `Metric.sketch` returned, as a `Sketch` with finite coordinates for each row of the space."""
    sketch = sketch if isinstance(sketch, Sketch) else Sketch(sketch)
    if sketch.coordinates is not space.points or space.kernel is None:
        try:
            sketch = replace(sketch, coordinates=as_vectors(sketch.coordinates))
        except InputError as error:
            raise MetricError(f"in the metric's sketch, {error}") from None
    if len(sketch.coordinates) != space.rows:
        raise MetricError(f"the metric's sketch has {len(sketch.coordinates)} rows for {space.rows} points")
    return sketch


def is_pointwise(space: Space) -> bool:
    """Whether two rows of the space's sketch stay the same, within rounding, when each is sketched alone."""
    whole: Any = space.sketch
    for row in (len(space) // 2, len(space) - 1):
        try:
            alone: Any = space.against_rows(space, np.array([row])).sketch
        except Exception:  # such as a sketch that takes its pivots from the first few points
            return False
        expected = whole.coordinates[row : row + 1].astype(np.float64)
        with np.errstate(over="ignore"):
            allowed = (
                2 * (whole.error * np.abs(expected).sum() + whole.noise) if whole.error else 2 * whole.noise
            )
        if (
            alone is None
            or alone.coordinates.shape != expected.shape
            or np.abs(alone.coordinates - expected).max() > allowed
        ):
            return False
    return True
