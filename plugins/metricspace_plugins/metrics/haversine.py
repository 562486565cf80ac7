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
_CHUNK = 64


@compiled.inline
def _sine(degrees: Any) -> Any:
    """From −90 to 90 degrees."""
    return sine(degrees * (np.pi / 180))


@compiled.inline
def _cosine(degrees: Any) -> Any:
    """From −180 to 180 degrees."""
    return _sine(90.0 - simd.absolute(degrees))


@compiled.inline
def _wrapped(degrees: Any) -> Any:
    """The same longitudes from −180 to 180. In degrees, unlike radians, this is exact."""
    return degrees - 360.0 * simd.rint(degrees * (1 / 360))


@compiled.inline
def _angles(first: Any, second: Any, east: Any) -> Any:
    """Between vectors of latitudes that lie `east` degrees of longitude apart."""
    east, cosines = _wrapped(east), _cosine(first) * _cosine(second)
    along, across = _sine((first - second) * 0.5), _sine(east * 0.5)
    haversine = along * along + cosines * (across * across)
    opposite = haversine > 0.75
    if simd.bits(opposite):
        along, across = _sine((first + second) * 0.5), _cosine(east * 0.5)
        haversine = simd.where(opposite, along * along + cosines * (across * across), haversine)
    angles = arc(haversine)
    return simd.where(opposite, np.pi - angles, angles)


@compiled.batch
def _great_circles(left: np.ndarray, right: np.ndarray, parameters: Any, pairs: compiled.Batch) -> None:
    """A pair in each lane."""
    firsts, seconds = simd.scratch(np.float64, _CHUNK), simd.scratch(np.float64, _CHUNK)
    easts, distances = simd.scratch(np.float64, _CHUNK), simd.scratch(np.float64, _CHUNK)
    for start in range(0, len(pairs.i), _CHUNK):
        count = min(_CHUNK, len(pairs.i) - start)
        for at in range((count + 7) // 8 * 8):
            pair = start + min(at, count - 1)
            a, b = compiled.row(left, pairs.i[pair]), compiled.row(right, pairs.j[pair])
            firsts[at], seconds[at], easts[at] = a[0], b[0], a[1] - b[1]
        for at in range(0, count, 8):
            angles = _angles(simd.load(firsts, at, 8), simd.load(seconds, at, 8), simd.load(easts, at, 8))
            simd.store(distances, at, parameters[0] * angles)
        for at in range(count):
            pairs.out[start + at] = distances[at]


@compiled.reach
def _chord(distance: float, parameters: Any) -> float:
    return chord(distance / parameters[0])


@compiled.jit
def _fill_unit_vectors(places: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(places)):
        degrees = _wrapped(simd.load(places, 2 * row, 2))
        folded = simd.maximum(simd.minimum(degrees, 180.0 - degrees), -180.0 - degrees)  # with the same sines
        sines, cosines = _sine(folded), _cosine(degrees)
        width = simd.lane(cosines, 0)
        out[row, 0], out[row, 1] = width * simd.lane(cosines, 1), width * simd.lane(sines, 1)
        out[row, 2] = simd.lane(sines, 0)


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
        return ms.Kernel(_great_circles, points, (self.sphere_radius,), 64 * ROUNDING, noise)

    def sketch(self, points: np.ndarray) -> ms.Sketch:
        unit_vectors = np.empty((len(points), 3))
        _fill_unit_vectors(points, unit_vectors)
        return ms.Sketch(unit_vectors, error=32 * ROUNDING, reach=_chord, tight=True)
