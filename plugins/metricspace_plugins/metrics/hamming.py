"""Hamming's distance between strings, rows of values, or packed bits."""

from itertools import chain
from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace_plugins.metrics.overlap import bit_scan, bits
from metricspace_plugins.metrics.sequences import alphabet_of, as_sequences

_MOST_KEYS = 12


class Hamming(ms.Metric):
    """The share of places at which two strings, or rows, of one length differ."""

    count: bool = False
    """Give the number of places that differ, not their share."""
    packed: bool | None = None
    """Whether unsigned integers and bytes stand for their bits, as from numpy.packbits."""

    reads: ClassVar[str] = "symbols"
    tolerance: ClassVar[float] = 2.0**-52

    def prepare(self, points: Any) -> Any:
        if self.packed or _holds_numbers(points):
            return bits.as_matrix(points, packed=self.packed)
        sequences = as_sequences(points)
        if self.packed is None and isinstance(sequences[0], bytes):
            raise bits.ambiguous("bytes")
        bits.require_one_length(sequences, "places")
        if not sequences[0]:
            raise ms.InputError("the points are all empty")
        return sequences

    def distance(self, a: Any, b: Any) -> float:
        a, b = self.prepare([a, b])
        if self.packed:
            return int(np.bitwise_count(a ^ b).sum()) / self._divisor(8 * a.nbytes)
        a, b = (point.tolist() if isinstance(point, np.ndarray) else point for point in (a, b))
        return sum(bool(x != y) for x, y in zip(a, b, strict=True)) / self._divisor(len(a))

    def kernel(self, points: Any) -> ms.Kernel:
        planes = _Planes(points, packed=self.packed)
        parameters = planes.words, self._divisor(planes.places)
        tolerance = 0.0 if parameters[1].bit_count() == 1 else self.tolerance
        return ms.Kernel(bits.distance, planes.pack(points), parameters, tolerance, pack=planes.pack)

    def scan(self, points: Any) -> ms.Scan:
        planes = _Planes(points, packed=self.packed)
        divisor = self._divisor(planes.places)

        def arrange(some: Any) -> ms.Tiles:
            return bit_scan.arrange(planes.pack(some), planes.words)

        def keys(radius: float) -> Any:
            # A pair within the radius cannot differ in every one of this many parts.
            parts = sum(places / divisor <= radius for places in range(_MOST_KEYS + 1))
            return bits.hash_parts(planes.pack(points), planes.words, parts) if parts <= _MOST_KEYS else None

        return ms.Scan(bit_scan.scan, arrange, divisor, keys=keys)

    def _divisor(self, places: int) -> int:
        return 1 if self.count else max(places, 1)


def _holds_numbers(points: Any) -> bool:
    if isinstance(points, np.ndarray):
        return points.dtype.kind in "biuf"
    if all(isinstance(point, np.ndarray) and point.dtype.kind in "biuf" for point in points):
        return True
    rows = (point if isinstance(point, list | tuple) else [point] for point in points)
    return all(map(_is_a_number, chain.from_iterable(rows)))


def _is_a_number(value: Any) -> bool:
    """Integers too large for an array count as tokens, which are never rounded."""
    return (
        -(2**63) <= value < 2**63
        if isinstance(value, int)
        else isinstance(value, float | np.number | np.bool_)
    )


class _Planes:
    """Numbers the points' values from 0, and lays each bit of those numbers out as a plane of its own."""

    def __init__(self, points: Any, *, packed: bool | None) -> None:
        self._points, self._packed = points, packed
        self.places = 8 * points[0].nbytes if packed else len(points[0])
        self.words = -(-self.places // 32)
        self._alphabet = None if isinstance(points, np.ndarray) else alphabet_of(points)
        # Small integers are their own numbers, which saves a search for each.
        self._direct = bool(self._alphabet or packed) or _below(points, 256)
        if self._alphabet:
            self._values = np.arange(self._alphabet.size - 1)
        elif not packed:
            self._values = np.arange(int(points.max()) + 1) if self._direct else np.unique(points)

    def pack(self, points: Any) -> np.ndarray:
        """Rows of words, plane after plane. A value that the points lack may need one plane more."""
        if self._alphabet:
            coded = self._alphabet.points if points is self._points else self._alphabet.encode(points)
            if len(points) and len(points[0]) != self.places:
                raise ms.InputError(
                    f"each query has {len(points[0])} places, but each point has {self.places}"
                )
            # The code 0, for a letter that the points lack, wraps round to one that they lack too.
            points = coded.values.reshape(-1, self.places) - 1
        else:
            bits.require_same_form(points, self._points, packed=self._packed)
            if self._packed:
                return bits.words_of(points)
        if not (self._direct and _below(points, len(self._values))):
            points = np.concatenate([self._codes(part) for part in bits.slices(points)])
        planes = max(1, len(self._values) - 1, int(points.max(initial=0))).bit_length()
        if planes == 1:
            return bits.pack(points)
        return np.hstack([bits.pack(points >> plane & 1) for plane in range(planes)])

    def _codes(self, matrix: np.ndarray) -> np.ndarray:
        codes, unknown = np.searchsorted(self._values, matrix), len(self._values)
        codes[self._values.take(codes, mode="clip") != matrix] = unknown
        return codes.astype(np.min_scalar_type(unknown))


def _below(matrix: np.ndarray, limit: int) -> bool:
    """Whether the matrix holds only integers from 0 to just under the limit."""
    return matrix.dtype.kind in "biu" and matrix.min(initial=0) >= 0 and int(matrix.max(initial=0)) < limit
