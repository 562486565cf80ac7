"""Jaccard's distance between sets, rows of booleans, or packed bits."""

import reprlib
from collections.abc import Set
from typing import Any, ClassVar, Literal

import numpy as np

import metricspace as ms
from metricspace_plugins.metrics.overlap import bit_scan, bits, sets
from metricspace_plugins.metrics.sequences import Prepared, alphabet_of

# Up to this many possible members, or this many for each member of a set, rows of bits are the faster.
_FEW_MEMBERS = 1024
_BITS_A_MEMBER = 64


class Jaccard(ms.Metric):
    """The share of the union of two sets that is in only one of them. Two empty sets are 0 apart."""

    packed: bool | None = None
    """Whether unsigned integers and bytes stand for their bits, as from numpy.packbits."""
    split: Literal["words", "letters"] | None = None
    """How a text becomes a set."""

    reads: ClassVar[str] = "symbols"
    tolerance: ClassVar[float] = 2.0**-52

    def prepare(self, points: Any) -> Any:
        if self.packed or (isinstance(points, np.ndarray) and points.dtype.kind in "biuf"):
            return bits.as_matrix(points, packed=self.packed)
        if isinstance(points, np.ndarray):
            points = (points[:, 0] if points.shape[1:] == (1,) else points).tolist()
        if any(map(_is_a_set, points)):
            return Prepared(self._as_set(row, point) for row, point in enumerate(points))
        if all(isinstance(point, np.ndarray) for point in points):
            return bits.as_matrix(points, packed=self.packed)
        # Lists of other numbers are as likely to name members as to count them.
        for row, point in enumerate(points):
            if not isinstance(point, list | tuple) or not all(value in (0, 1) for value in point):
                raise _neither(row, point)
        return bits.as_matrix(points, packed=False)

    def distance(self, a: Any, b: Any) -> float:
        if not (isinstance(a, Set) and isinstance(b, Set)):
            a, b = self.prepare([a, b])
        if isinstance(a, Set):
            return len(a ^ b) / max(len(a | b), 1)
        a, b = (a, b) if self.packed else (a != 0, b != 0)
        return int(np.bitwise_count(a ^ b).sum()) / max(int(np.bitwise_count(a | b).sum()), 1)

    def kernel(self, points: Any) -> ms.Kernel:
        if isinstance(points, np.ndarray):
            rows = self._words(points, points)
            parameters = rows.shape[1], bits.UNION
            return ms.Kernel(
                bits.distance, rows, parameters, self.tolerance, pack=lambda some: self._words(some, points)
            )
        alphabet = alphabet_of(points)
        members = sets.in_order(alphabet.points)
        return ms.Kernel(
            sets.distance, members, (), self.tolerance, pack=lambda some: sets.in_order(alphabet.encode(some))
        )

    def scan(self, points: Any) -> ms.Scan:
        if isinstance(points, np.ndarray):

            def arrange_rows(some: Any) -> ms.Tiles:
                rows = self._words(some, points)
                return bit_scan.arrange(rows, rows.shape[1])

            return ms.Scan(bit_scan.scan, arrange_rows, bits.UNION)
        alphabet = alphabet_of(points)
        dense = alphabet.size <= max(_FEW_MEMBERS, _BITS_A_MEMBER * len(alphabet.points.values) / len(points))
        words = max(1, -(-(alphabet.size - 1) // 32))

        def arrange(some: Any) -> ms.Tiles:
            coded = alphabet.points if some is points else alphabet.encode(some)
            if not dense:
                return sets.arrange(coded)
            return bit_scan.arrange(sets.as_bits(coded, words), words, sizes=np.diff(coded.offsets))

        return ms.Scan(bit_scan.scan if dense else sets.scan, arrange, bits.UNION)

    def _words(self, some: Any, points: np.ndarray) -> np.ndarray:
        bits.require_same_form(some, points, packed=self.packed)
        return bits.words_of(some) if self.packed else bits.pack(some)

    def _as_set(self, row: int, point: Any) -> frozenset[Any]:
        if isinstance(point, str):
            if self.split is None:
                raise ms.PointError(
                    row, "is text; give jaccard the parameter split='words' or split='letters'"
                )
            return frozenset(point.split() if self.split == "words" else point)
        if not isinstance(point, Set | list | tuple | np.ndarray):
            raise _neither(row, point)
        try:
            return frozenset(point)
        except TypeError as error:
            raise ms.PointError(row, f"has a member that cannot be compared ({error})") from None


def _is_a_set(point: Any) -> bool:
    """Whether a point is surely no row of numbers."""
    if isinstance(point, list | tuple | np.ndarray):
        return len(point) > 0 and isinstance(point[0], str | bytes | tuple)
    return isinstance(point, Set | str)


def _neither(row: int, point: Any) -> ms.PointError:
    hint = "; for packed bits, give jaccard packed=True" if isinstance(point, bytes | bytearray) else ""
    return ms.PointError(row, f"is neither a set nor a row of booleans: {reprlib.repr(point)}{hint}")
