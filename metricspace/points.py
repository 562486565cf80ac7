"""Users' points, in the two forms that metrics take: any sequence, and a matrix of finite numbers."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from metricspace.errors import InputError, PointError
from metricspace.limits import require_room
from metricspace.places import require_latitude_first

# Compiled kernels read these types as they are, since each converts to float64 exactly.
_NATIVE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
_REAL = int | float | np.integer | np.floating | np.bool_
_EXACT = 2.0**53  # float64 holds every integer below this


def as_points(points: Any, metric: Any = None) -> Any:
    """An array, a data frame or any other collection, as an array or a list that is indexed by position."""
    if metric is not None and metric.reads == "places":
        require_latitude_first(column_names(points))
    if isinstance(points, np.ma.MaskedArray) and np.ma.is_masked(points):
        raise PointError(int(np.nonzero(np.ma.getmaskarray(points))[0][0]), "has a masked value")
    if hasattr(points, "tocsr"):
        points = _from_sparse(points)
    elif hasattr(points, "collect_schema") and not hasattr(points, "__array__"):
        points = points.collect()  # a lazy Polars frame
    if hasattr(points, "__array__") and hasattr(points, "columns") and hasattr(points, "dtypes"):
        points = _from_frame(points)
    if hasattr(points, "__array__"):
        points = np.asarray(points)
        if points.ndim > 0:
            return points.tolist() if points.ndim == 1 and points.dtype.kind in "OUST" else points
    elif isinstance(points, Iterable) and not isinstance(points, str | bytes | Mapping | set | frozenset):
        return points if isinstance(points, list) else list(points)
    raise InputError(
        f"points must be an array, a data frame or a sequence of objects, not {type(points).__name__}"
    )


def column_names(points: Any) -> list[Any]:
    """The names of a frame's columns. Other points have none."""
    if hasattr(points, "collect_schema"):
        return list(points.collect_schema())
    return list(getattr(points, "columns", ()))


def match_columns(queries: Any, names: list[Any]) -> Any:
    """Queries with their columns in the order of the points' `names`, where both are frames."""
    given = column_names(queries) if names else []
    if given == names or all(given[at : at + 1] == [name] for at, name in enumerate(names) if name in given):
        return queries
    if len(given) == len(names) == len(set(names)) and set(given) == set(names):
        return queries[names] if hasattr(queries, "iloc") else queries.select(names)
    raise InputError(
        f"the queries have the columns {reprlib.repr(given)}, but the points have {reprlib.repr(names)}"
    )


def _from_sparse(matrix: Any) -> np.ndarray:
    """Metrics read dense rows."""
    what = f"the sparse matrix of shape {matrix.shape}, as dense rows,"
    require_room(math.prod(matrix.shape) * matrix.dtype.itemsize, what, "reduce its columns first")
    return matrix.toarray(order="C")


def _from_frame(frame: Any) -> np.ndarray:
    """A pandas or Polars frame. One column of objects is those objects; several columns make rows."""
    rows = np.asarray(frame)
    if hasattr(frame, "isna"):
        rows = frame.to_numpy(na_value=np.nan) if rows.dtype.kind == "O" else rows
    if rows.dtype.kind == "O":
        if not all(isinstance(value, _REAL) for value in rows.flat):
            return rows[:, 0] if rows.shape[1] == 1 else rows
        rows = rows.astype(np.float64)
    if _may_be_rounded(rows):  # integers become floats beside a column of floats
        _require_exact(frame.astype(object).to_numpy() if hasattr(frame, "iloc") else frame.rows(), rows)
    return rows


def as_vectors(points: Any) -> np.ndarray:
    """The points as a C-ordered matrix of finite numbers. A flat list stands for points on a line.

    The matrix is float64, unless the input is float32 or uint8. It may be the input: do not write to it.
    """
    # A single query cannot afford NumPy's reductions.
    few = type(points) is np.ndarray and points.dtype is _NATIVE[0] and 0 < points.size < 200
    if few and points.ndim == 2 and points.flags.carray and math.isfinite(sum(points.ravel().tolist())):
        return points
    try:
        vectors = np.asarray(points)
        if vectors.dtype.kind == "O" and not any(isinstance(value, str) for value in vectors.flat):
            vectors = vectors.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        raise _first_bad_row(points) from None
    if vectors.dtype.kind not in "buif":
        raise _first_bad_row(points)
    if vectors.ndim > 2:
        raise InputError(f"points have the shape {vectors.shape}; reshape them to one row for each point")
    if vectors.ndim < 2:
        vectors = vectors.reshape(-1, 1)
    if vectors.shape[1] == 0:
        raise InputError("the points have no coordinates")
    vectors = np.require(vectors, vectors.dtype if vectors.dtype in _NATIVE else np.float64, ["C", "A"])
    if vectors.dtype.kind == "f":
        _require_finite(vectors)
    if not (isinstance(points, np.ndarray) and points.dtype.kind == "f") and _may_be_rounded(vectors):
        _require_exact(points, vectors)
    return vectors


def take(points: Any, indices: np.ndarray) -> Any:
    """The points at `indices`, as an array if they are one."""
    if isinstance(points, np.ndarray):
        return points.take(indices, axis=0)
    return [points[index] for index in indices.tolist()]


def describe(point: Any) -> str:
    """A point, shortened for a message."""
    return reprlib.repr(point.tolist() if isinstance(point, np.ndarray | np.generic) else point)


def _require_finite(vectors: np.ndarray) -> None:
    rows = max(1, 2**18 // vectors.shape[1])
    for start in range(0, len(vectors), rows):
        finite = np.isfinite(vectors[start : start + rows])
        if not finite.all():
            row, column = np.argwhere(~finite)[0].tolist()
            value = "NaN" if np.isnan(vectors[start + row, column]) else "an infinity"
            raise PointError(start + row, f"has {value} in column {column}; coordinates must be finite")


def _may_be_rounded(values: np.ndarray) -> bool:
    return values.dtype == np.float64 and max(values.max(initial=0), -values.min(initial=0)) >= _EXACT


def _require_exact(points: Any, vectors: np.ndarray) -> None:
    """Refuse integers that float64 has rounded, such as times in nanoseconds, whose gaps would be wrong."""
    for row in np.flatnonzero((np.abs(vectors) >= _EXACT).any(axis=1)).tolist():
        given = np.array(points[row], dtype=object).flat
        for column, (value, rounded) in enumerate(zip(given, vectors[row].tolist(), strict=False)):
            if isinstance(value, int | np.integer) and int(value) != rounded:
                raise PointError(
                    row,
                    f"has {value} in column {column}, an integer that float64 cannot hold; "
                    "subtract a common offset, or convert the points to float to accept the rounding",
                )


def _first_bad_row(points: Sequence[Any]) -> InputError:
    width = None
    for row, point in enumerate(points):
        values = np.ravel(np.array(point, dtype=object))
        if not all(isinstance(value, _REAL) for value in values):
            hint = "; for text, use the metric edit_distance" if isinstance(point, str) else ""
            if len(values) > 1 and any(isinstance(value, str) for value in values):
                column = next(at for at, value in enumerate(values) if isinstance(value, str))
                hint = f"; column {column} holds text, so leave it out"
            return PointError(row, f"is not a vector of real numbers: {describe(point)}{hint}")
        width = len(values) if width is None else width
        if len(values) != width:
            return PointError(row, f"has {len(values)} coordinates, but row 0 has {width}")
    return InputError("the points are not vectors of real numbers within the range of float64")
