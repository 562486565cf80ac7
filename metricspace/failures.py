"""Turns a failure that compiled code reports through its meter into the user's error."""

from __future__ import annotations

from typing import TYPE_CHECKING

from metricspace.compiled import meter as metering
from metricspace.errors import MetricError, NotAMetricError
from metricspace.execution import Stopped

if TYPE_CHECKING:
    from metricspace.space import Space


def fail(space: Space, cause: int, i: int, j: int, witness: int, distance: float, bound: float) -> float:
    """Raise the error for a meter's `cause`, naming the points i and j and any witness."""
    if cause == metering.STOPPED:
        raise Stopped
    if cause == metering.CRASHED:
        raise MetricError(
            "the compiled metric raised" + (f", at or after {space.name_pair(i, j)}" if i >= 0 else "")
        )
    if cause == metering.INVALID:
        raise MetricError(
            f"the metric returned {distance} for {space.name_pair(i, j)}; "
            "a distance is finite and not negative"
        )
    source = (
        f"their distances to {space.name_point(witness)}" if witness >= 0 else "its sketch, or hilbert=True,"
    )
    raise NotAMetricError(
        f"the metric breaks its promise: {space.name_pair(i, j)} are {distance:.9g} apart, "
        f"but by {source} they must be at {'least' if bound > distance else 'most'} {bound:.9g} apart. "
        "If it is no metric, pass the bare function; if this is rounding, raise its tolerance"
    )
