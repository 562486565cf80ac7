"""Evaluates a metric that is written in Python, for compiled algorithms and for Python ones."""

from __future__ import annotations

import ctypes
import threading
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from metricspace.errors import MetricError, MetricSpaceError
from metricspace.functions import Function
from metricspace.metrics import Metric
from metricspace.points import describe, take

if TYPE_CHECKING:
    from metricspace.space import Space

_MEMORY: Any = ctypes.c_char * 2**40
_SLICE_SECONDS = 0.05
_ENOUGH_INTEGERS = 32
_EXACT_INTEGERS = 2**53


def is_batched(metric: Metric) -> bool:
    """Whether the metric has its own `distances`."""
    return type(metric).distances is not Metric.distances


def _array(address: int, dtype: type, count: int) -> np.ndarray:
    return np.frombuffer(_MEMORY.from_address(address), dtype, count)


class PythonEvaluator:
    """Calls the metric, one call at a time, and counts exactly the calls made."""

    def __init__(self, space: Space, meters: np.ndarray) -> None:
        self.space = space
        self.batched = is_batched(space.metric)
        metric = space.metric
        self._function = metric.function if isinstance(metric, Function) else metric.distance
        self._right = space.points if self.batched else list(space.points)
        self._left = self._right
        if space.queries is not None:
            self._left = space.queries if self.batched else list(space.queries)
        self._meters = meters
        self._evaluations = meters.view(np.int64).data
        self._lock = threading.Lock()
        self._slice = 1
        self._integers: float = 0

    def one(self, i: int, j: int, bound: float) -> float:
        """The distance of one pair."""
        if self.batched:
            out = np.empty(1)
            self.many(np.array([i]), np.array([j]), np.array([bound]), out)
            return float(out[0])
        # A function's rounding may depend on the order of its arguments, so every method uses the same.
        if j < i and self._left is self._right:
            i, j = j, i
        self._evaluations[0] += 1
        try:
            value = self._function(self._left[i], self._right[j])
        except Exception as error:
            raise self._raised(i, j, error) from error
        self._note_integers(1, isinstance(value, int | np.integer) and value < _EXACT_INTEGERS)
        self.space.execution.beat()
        return value if type(value) is float else self._number(i, j, value)

    def many_at(self, i: int, j: int, bounds: int, out: int, count: int) -> float:
        """`many`, on the addresses that compiled code passes."""
        ends = _array(i, np.int64, count), _array(j, np.int64, count)
        self.many(*ends, _array(bounds, np.float64, count), _array(out, np.float64, count))
        return 0.0

    def many(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, in slices short enough for progress to be reported."""
        if self._left is self._right:
            i, j = np.minimum(i, j), np.maximum(i, j)
        start = 0
        with self._lock:
            while start < len(i):
                part, clock = slice(start, start + self._slice), time.perf_counter()
                values = (
                    self._batch(i[part], j[part], bounds[part])
                    if self.batched
                    else self._each(i[part], j[part])
                )
                out[part] = self._numbers(i[part], j[part], values)
                start += len(values)
                pace = len(values) * _SLICE_SECONDS / (time.perf_counter() - clock + 1e-9)
                self._slice = max(1, min(int(pace), 4 * self._slice, 8192))
                self.space.execution.beat()

    def _each(self, i: np.ndarray, j: np.ndarray) -> list[Any]:
        values: list[Any] = []
        firsts, seconds = map(self._left.__getitem__, i.tolist()), map(self._right.__getitem__, j.tolist())
        try:
            for a, b in zip(firsts, seconds, strict=True):
                values.append(self._function(a, b))
        except Exception as error:
            raise self._raised(i[len(values)], j[len(values)], error) from error
        self._evaluations[0] += len(values)
        return values

    def _batch(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        self._evaluations[0] += len(i)
        try:
            values = np.asarray(
                self.space.metric.distances(take(self._left, i), take(self._right, j), bounds.copy())
            )
        except Exception as error:
            self._each(i, j)  # names the pair, if `distance` fails on it too
            raise MetricError(f"the metric's `distances` raised {type(error).__name__}: {error}") from error
        if values.shape != i.shape:
            raise MetricError(
                f"the metric's `distances` returned the shape {values.shape} for {len(i)} pairs"
            )
        return values

    def _numbers(self, i: np.ndarray, j: np.ndarray, values: Any) -> Any:
        try:
            numbers = np.asarray(values)
        except ValueError:
            numbers = np.empty(0, object)
        kind = numbers.dtype.kind
        self._note_integers(len(i), kind in "biu" and numbers.max(initial=0) < _EXACT_INTEGERS)
        if kind in "biuf" and numbers.shape == i.shape:
            return numbers
        return list(map(self._number, i, j, values))

    def _number(self, i: int, j: int, value: Any) -> float:
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        try:
            if hasattr(value, "__float__"):
                return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
        raise MetricError(
            f"the metric returned {describe(value)}, not a number, for {self.space.name_pair(i, j)}"
        )

    def _note_integers(self, count: int, integers: bool | np.bool_) -> None:
        """Integers carry no rounding error, so ties can be pruned until the metric returns anything else."""
        exact = self._integers >= _ENOUGH_INTEGERS
        self._integers = self._integers + count if integers else -np.inf
        if exact != (self._integers >= _ENOUGH_INTEGERS):
            self._meters["tolerance"] = self.space.metric.tolerance if exact else 0.0

    def _raised(self, i: int, j: int, error: Exception) -> MetricSpaceError:
        return MetricError(
            f"the metric raised {type(error).__name__}: {error}, for {self.space.name_pair(i, j)}"
        )
