"""Users' rows as words of bits, and the compiled distance of two such rows."""

from typing import Any

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd

UNION = 0
"""As a divisor: the size of each pair's union."""

_CELLS = 2**18


def as_matrix(points: Any, *, packed: bool | None) -> np.ndarray:
    """A row of numbers for each point: with `packed`, of unsigned integers that stand for their bits."""
    if packed:
        return _as_packed(points)
    try:
        matrix = np.asarray(points)
    except ValueError:
        return ms.as_vectors(points)  # which names the ragged row
    # Integers stay as they are, since float64 would merge large ones.
    if matrix.dtype.kind not in "biu" or matrix.ndim > 2 or not matrix.size:
        return ms.as_vectors(points)
    if packed is None and matrix.dtype.name in ("uint8", "uint64") and matrix.max() > 1:
        raise ambiguous(f"{matrix.dtype.name} values above 1")
    return matrix.reshape(len(matrix), -1)


def ambiguous(what: str) -> ms.InputError:
    """The refusal to guess whether points are packed."""
    return ms.InputError(
        f"{what} may be packed bits, or one value each; say which with the metric's parameter "
        "packed=True or packed=False"
    )


def require_one_length(points: list[Any], unit: str) -> None:
    """Refuse points of unequal lengths."""
    if len(set(map(len, points))) > 1:
        row = next(row for row, point in enumerate(points) if len(point) != len(points[0]))
        raise ms.PointError(row, f"has {len(points[row])} {unit}, but row 0 has {len(points[0])}")


def _as_packed(points: Any) -> np.ndarray:
    if all(isinstance(point, bytes | bytearray) for point in points):
        require_one_length(points, "bytes")
        points = np.frombuffer(b"".join(points), np.uint8).reshape(len(points), -1)
    elif not isinstance(points, np.ndarray) and all(np.ndim(point) == 1 for point in points):
        require_one_length(points, "values")
    matrix = np.asarray(points)
    if matrix.dtype.kind != "u" or matrix.ndim > 2 or not matrix.size:
        raise ms.InputError(
            "packed bits are bytes, or rows of unsigned integers as from numpy.packbits, "
            f"not {matrix.dtype.name} of the shape {matrix.shape}"
        )
    return np.require(matrix.reshape(len(matrix), -1), matrix.dtype.newbyteorder("="), ["C", "A"])


def words_of(packed: np.ndarray) -> np.ndarray:
    """Packed rows as rows of uint32, filled up with zeros."""
    cells = np.ascontiguousarray(packed).view(np.uint8)
    if spare := -cells.shape[1] % 4:
        cells = np.concatenate([cells, np.zeros((len(cells), spare), np.uint8)], axis=1)
    return np.require(cells.view(np.uint32), requirements="A")


def pack(matrix: np.ndarray) -> np.ndarray:
    """Words with a bit for each cell that is not 0."""
    if matrix.dtype.kind == "f":
        return np.concatenate([pack(part != 0) for part in slices(matrix)])
    return words_of(np.packbits(matrix, axis=1))


def slices(matrix: np.ndarray) -> list[np.ndarray]:
    """Runs of rows, small enough that arrays made from one take little memory."""
    rows = 1 + _CELLS // max(1, matrix.shape[1])
    return [matrix[start : start + rows] for start in range(0, max(1, len(matrix)), rows)]


def hash_parts(rows: np.ndarray, words: int, parts: int) -> compiled.Ragged:
    """For each row of planes, a hash of each of `parts` sets of places that do not overlap."""
    masks = np.tile(pack(np.arange(32 * words) % parts == np.arange(parts)[:, None]), rows.shape[1] // words)
    weights = np.random.default_rng(0).integers(-(2**63), 2**63, (parts, 1 + rows.shape[1]))
    hashes = [((some[:, None] & masks) * weights[:, 1:]).sum(axis=2) + weights[:, 0] for some in slices(rows)]
    return compiled.Ragged(np.concatenate(hashes).ravel(), np.arange(len(rows) + 1) * parts)


def require_same_form(queries: Any, points: np.ndarray, *, packed: bool | None) -> None:
    """Refuse queries whose rows cannot be compared with those of a matrix of points."""
    if not isinstance(queries, np.ndarray):
        raise ms.InputError("each point is a row of numbers, but the queries are not")
    if packed and queries.dtype != points.dtype:
        raise ms.InputError(f"the queries are packed in {queries.dtype}, but the points in {points.dtype}")


@compiled.inline
def _count(a: np.ndarray, b: np.ndarray) -> tuple[int, int]:
    """The bits that are set in one row only, and in either."""
    differing = either = simd.splat(0, np.uint32, 8)
    whole = len(a) // 8 * 8
    for at in range(0, whole, 8):
        x, y = simd.load(a, at, 8), simd.load(b, at, 8)
        differing, either = differing + simd.popcount(x ^ y), either + simd.popcount(x | y)
    differences, union = np.int64(simd.total(differing)), np.int64(simd.total(either))
    for at in range(whole, len(a)):
        x, y = simd.item(a, at), simd.item(b, at)
        differences, union = (
            differences + np.int64(simd.popcount(x ^ y)),
            union + np.int64(simd.popcount(x | y)),
        )
    return differences, union  # type: ignore[return-value]


@compiled.distance
def distance(a: np.ndarray, b: np.ndarray, parameters: tuple[int, int], bound: float) -> float:
    """The share of places that differ in any plane. A query may have one plane more than a point."""
    words, divisor = parameters
    if len(a) == words:
        differences, union = _count(a, b)
        return differences / (max(union, 1) if divisor == UNION else divisor)
    differences = 0
    for word in range(words):
        differing = 0
        for at in range(word, len(a), words):
            differing |= np.int64(simd.item(a, at)) ^ (np.int64(simd.item(b, at)) if at < len(b) else 0)  # type: ignore[assignment]
        differences += simd.popcount(differing)
    return differences / divisor
