"""The distance along the surface of a sphere."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.elementary import arc, chord, sine
from metricspace_plugins.metrics.vectors import ROUNDING, VectorMetric

_LIMITS = {"latitude": 90, "longitude": 360}


@compiled.inline
def _sines(first: float, second: float, third: float, fourth: float) -> tuple[float, float, float, float]:
    """Of four angles from −90 to 90 degrees."""
    degrees = simd.scratch(np.float64, 4)
    degrees[0], degrees[1], degrees[2], degrees[3] = first, second, third, fourth
    sines = sine(simd.load(degrees, 0, 4) * (np.pi / 180))
    return simd.lane(sines, 0), simd.lane(sines, 1), simd.lane(sines, 2), simd.lane(sines, 3)


@compiled.inline
def _wrapped(degrees: float) -> float:
    """The same longitude from −180 to 180. In degrees, unlike radians, this is exact."""
    return degrees - 360 * np.rint(degrees * (1 / 360))


@compiled.inline
def _haversine(first: float, second: float, east: float) -> float:
    """sin²(θ/2) for two latitudes that lie `east` degrees of longitude apart."""
    along, across, first_cosine, second_cosine = _sines(
        (first - second) / 2, east / 2, 90 - abs(first), 90 - abs(second)
    )
    return along * along + (first_cosine * second_cosine) * (across * across)


@compiled.distance
def _great_circle(a: np.ndarray, b: np.ndarray, parameters: Any, bound: float) -> float:
    east = abs(_wrapped(a[1] - b[1]))
    haversine = _haversine(a[0], b[0], east)
    opposite = haversine > 0.75
    angle = arc(_haversine(a[0], -b[0], 180 - east) if opposite else haversine)
    return parameters[0] * (np.pi - angle if opposite else angle)


@compiled.reach
def _chord(distance: float, parameters: Any) -> float:
    return chord(distance / parameters[0])


@compiled.jit
def _fill_unit_vectors(places: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(places)):
        north, east = places[row, 0], _wrapped(places[row, 1])
        folded = np.copysign(min(abs(east), 180 - abs(east)), east)
        height, width, x, y = _sines(north, 90 - abs(north), 90 - abs(east), folded)
        out[row, 0], out[row, 1], out[row, 2] = width * x, width * y, height


class Haversine(VectorMetric):
    """The great-circle distance: latitude and longitude in degrees in, kilometres out."""

    sphere_radius: ms.Number = Field(6371.0088, ge=1e-100, le=1e100)
    """The default is the Earth's mean radius in kilometres. 3958.7613 gives miles, and 1 gives radians."""

    reads: ClassVar[Any] = "places"

    def prepare(self, points: Any) -> np.ndarray:
        places = ms.as_vectors(points).astype(np.float64, copy=False)
        if places.shape[1] != 2:
            raise ms.InputError(
                f"haversine needs two columns, latitude and then longitude, but there are {places.shape[1]}"
            )
        for column, (name, limit) in zip(places.T, _LIMITS.items(), strict=True):
            if column.min() < -limit or column.max() > limit:
                row = int(np.argmax(np.abs(column) > limit))
                raise ms.PointError(
                    row,
                    f"has the {name} {column[row]:.10g}, which is outside -{limit} to {limit}; "
                    "give latitude and then longitude, in degrees",
                )
        return places

    def kernel(self, points: np.ndarray) -> ms.Kernel:
        # The noise is that of a difference of longitudes, which is rounded before it is wrapped.
        noise = 16 * ROUNDING * self.sphere_radius
        return ms.Kernel(_great_circle, points, (self.sphere_radius,), 64 * ROUNDING, noise)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        unit_vectors = np.empty((len(points), 3))
        _fill_unit_vectors(points, unit_vectors)
        return ms.Sketch(unit_vectors, error=32 * ROUNDING, reach=_chord, tight=True)
