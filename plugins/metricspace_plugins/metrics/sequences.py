"""Text, bytes and sequences of tokens, and the alphabet that turns them into small integers."""

import operator
import reprlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled

_KINDS = {
    str: "text",
    bytes: "bytes",
    tuple: "a sequence of tokens",
    frozenset: "a set",
    np.ndarray: "a row of numbers",
}


class Prepared(list[Any]):
    """Prepared points. They are coded once, for both the kernel and the scan."""

    @ms.cached_property
    def alphabet(self) -> "Alphabet":
        return Alphabet(self)


def alphabet_of(points: list[Any]) -> "Alphabet":
    """The alphabet of prepared points, or of some of them."""
    return points.alphabet if isinstance(points, Prepared) else Alphabet(points)


def as_sequences(points: Any) -> list[Any]:
    """The points as a list of one kind: `str`, `bytes`, or tuples of hashable tokens."""
    if isinstance(points, np.ndarray):
        # A data frame's one column of text holds strings, not sequences of one token.
        column = points.shape[1:] == (1,) and points.dtype.kind in "OUST"
        points = (points[:, 0] if column else points).tolist()
    if set(map(type, points)) in ({str}, {bytes}):
        return Prepared(points)
    sequences = [_as_sequence(row, point) for row, point in enumerate(points)]
    for row, sequence in enumerate(sequences):
        if type(sequence) is not type(sequences[0]):
            raise ms.PointError(
                row, f"is {_KINDS[type(sequence)]}, but row 0 is {_KINDS[type(sequences[0])]}"
            )
    return Prepared(sequences)


def _as_sequence(row: int, point: Any) -> Any:
    if isinstance(point, str):
        return "".join(point)
    if isinstance(point, bytes | bytearray):
        return bytes(point)
    items = np.asarray(point).tolist() if hasattr(point, "__array__") else point
    if not isinstance(items, Sequence):
        raise ms.PointError(row, f"is neither text nor a sequence of tokens: {reprlib.repr(point)}")
    try:
        hash(tokens := tuple(items))
        missing = any(map(operator.ne, tokens, tokens))
    except TypeError as error:
        raise ms.PointError(row, f"has a token that cannot be compared ({error})") from None
    if missing:
        raise ms.PointError(row, f"has a missing value, which equals nothing: {reprlib.repr(point)}")
    return tokens


def offsets_of(collections: Sequence[Any]) -> np.ndarray:
    """Where each collection starts when all are joined, and then the total length."""
    return np.cumsum(np.fromiter(chain([0], map(len, collections)), np.int64, len(collections) + 1))


class Alphabet:
    """Numbers the letters, or tokens, of some points from 1, the commonest first. Any other is 0."""

    def __init__(self, points: Sequence[Any]) -> None:
        self._kind = type(points[0])
        self._codes: Any
        if self._kind in (str, bytes):
            letters = self._code_points(points)
            counts = np.zeros(int(letters.max(initial=0)) + 1, np.int64)
            _tally(letters, counts)
            ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            self._start(len(ranked))
            self._codes = np.zeros(len(counts) + 1, self._dtype)
            self._codes[ranked] = np.arange(1, self.size)
            self.points = compiled.Ragged(_translate(letters, self._codes), offsets_of(points))
            """The points, coded."""
        else:
            commonest = Counter(chain.from_iterable(points)).most_common()
            self._start(len(commonest))
            self._codes = {token: code for code, (token, _) in enumerate(commonest, 1)}
            self.points = self.encode(points)

    def _start(self, letters: int) -> None:
        self.size = letters + 1
        self._dtype = np.uint8 if self.size <= 256 else np.uint32

    def encode(self, queries: Sequence[Any]) -> compiled.Ragged:
        """Code new points. Letters that the points lack become alike, so compare them with those only."""
        if len(queries) and type(queries[0]) is not self._kind:
            given, needed = _KINDS[type(queries[0])], _KINDS[self._kind]
            raise ms.InputError(f"each query is {given}, but each point is {needed}")
        offsets = offsets_of(queries)
        if isinstance(self._codes, dict):
            codes = map(self._codes.get, chain.from_iterable(queries), repeat(0))
            return compiled.Ragged(np.fromiter(codes, self._dtype, offsets[-1]), offsets)
        return compiled.Ragged(_translate(self._code_points(queries), self._codes), offsets)

    def _code_points(self, points: Sequence[Any]) -> np.ndarray:
        if self._kind is bytes:
            return np.frombuffer(b"".join(points), np.uint8)
        return np.frombuffer("".join(points).encode("utf-32-le", "surrogatepass"), "<u4").astype(
            np.uint32, copy=False
        )


@compiled.jit
def _tally(letters: np.ndarray, counts: np.ndarray) -> None:
    """Here and below, NumPy's own function would first copy all the letters as int64."""
    for letter in letters:
        counts[letter] += 1


@compiled.allocating
def _translate(letters: np.ndarray, codes: np.ndarray) -> np.ndarray:
    coded = np.empty(len(letters), codes.dtype)
    for at in range(len(letters)):
        coded[at] = compiled.simd.item(codes, min(letters[at], len(codes) - 1))
    return coded
