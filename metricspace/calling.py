"""Calls a metric on a slice of pairs, in this process or on a worker. It neither counts nor stores.

A worker for a plain function imports only this, and so starts without pydantic or numba.
"""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metricspace.errors import MetricError
from metricspace.lazy import cached_property
from metricspace.points import describe, take

if TYPE_CHECKING:
    from metricspace.metrics import Metric

EXACT_INTEGERS = 2**53

# A slice is sized by the pace so far. One that proves far slower is cut short, so that its work is kept.
_LONGEST_SLICE = 1.0


class PairError(Exception):
    """The metric failed on the first pair that has no distance. Only the caller can name that pair."""

    @classmethod
    def raised(cls, error: Exception) -> PairError:
        failure = cls(f"the metric raised {type(error).__name__}: {error},")
        failure.__cause__ = error
        return failure


class Reply(NamedTuple):
    """What came of a slice."""

    distances: np.ndarray
    """Those of its first pairs: of all, unless the metric failed or time ran out."""
    integers: bool
    """Whether the metric returned them all as integers, which carry no rounding error."""
    calls: int
    seconds: float
    failure: BaseException | None


def as_number(value: Any) -> float:
    """What a metric returned, as a float."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    try:
        if hasattr(value, "__float__"):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise PairError(f"the metric returned {describe(value)}, not a number,")


class Caller:
    """A metric's `distance`, its `distances` if it has that, its points and any queries."""

    def __init__(self, function: Any, batched: Any, points: Any, queries: Any) -> None:
        self.function, self.batched = function, batched
        self.left = self.right = points if self.batched else list(points)
        if queries is not None:
            self.left = queries if self.batched else list(queries)

    def __call__(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray) -> Reply:
        clock = time.perf_counter()
        values, calls, failure = self._batch(i, j, bounds) if self.batched else self._each(i, j)
        try:
            numbers = np.asarray(values)
        except (ValueError, TypeError):
            numbers = np.empty(0, object)
        if numbers.dtype.kind not in "biuf" or numbers.shape != (len(values),):
            converted = []
            try:
                for value in values:
                    converted.append(as_number(value))
            except PairError as error:
                failure = error
            numbers = np.array(converted, float)
        integers = numbers.dtype.kind != "f" and bool(numbers.max(initial=0) < EXACT_INTEGERS)
        return Reply(numbers.astype(float, copy=False), integers, calls, time.perf_counter() - clock, failure)

    def _each(self, i: np.ndarray, j: np.ndarray) -> tuple[Any, int, BaseException | None]:
        values: list[Any] = []
        function, now, deadline = self.function, time.monotonic, time.monotonic() + _LONGEST_SLICE
        firsts, seconds = map(self.left.__getitem__, i.tolist()), map(self.right.__getitem__, j.tolist())
        try:
            for a, b in zip(firsts, seconds, strict=True):
                values.append(function(a, b))
                if now() > deadline:
                    break
        except Exception as error:
            return values, len(values) + 1, PairError.raised(error)
        except BaseException as interruption:
            return values, len(values) + 1, interruption
        return values, len(values), None

    def _batch(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray) -> tuple[Any, int, Any]:
        try:
            values = np.asarray(self.batched(take(self.left, i), take(self.right, j), bounds.copy()))
        except Exception as error:
            found, calls, failure = self._each(i, j)  # finds the pair, if `distance` fails on it too
            if failure is None:
                failure = MetricError(f"the metric's `distances` raised {type(error).__name__}: {error}")
                failure.__cause__ = error
            return found, len(i) + calls, failure
        if values.shape != i.shape:
            problem = f"the metric's `distances` returned the shape {values.shape} for {len(i)} pairs"
            return (), len(i), MetricError(problem)
        return values, len(i), None


@dataclass
class KernelCaller:
    """A compiled metric, called as one in Python is, so that a ledger sees its every distance."""

    metric: Metric
    points: Any

    @cached_property
    def _space(self) -> Any:
        from metricspace.execution import Execution
        from metricspace.options import Options
        from metricspace.space import Space

        return Space(self.points, self.metric, Execution(Options(workers=1)))

    def __post_init__(self) -> None:
        self._lock = threading.Lock()

    def __call__(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray) -> Reply:
        from metricspace.compiled.meter import evaluate

        with self._lock:
            meter = self._space.meter.copy()
        out, clock = np.empty(len(i)), time.perf_counter()
        evaluate(meter, np.array(i), np.array(j), np.array(bounds), out)
        return Reply(out, False, len(i), time.perf_counter() - clock, None)
