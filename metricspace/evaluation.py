"""The seam that every distance of a Python metric passes, with the ledger, budget and back end beneath."""

from __future__ import annotations

import ctypes
import logging
import threading
from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metricspace.calling import EXACT_INTEGERS, Caller, KernelCaller, PairError, Reply, as_number
from metricspace.errors import MetricError
from metricspace.functions import Function
from metricspace.lazy import cached_property
from metricspace.metrics import Metric

if TYPE_CHECKING:
    from metricspace.backends import Pool
    from metricspace.ledger.book import Ledger
    from metricspace.space import Space

_MEMORY: Any = ctypes.c_char * 2**40
_SLICE_SECONDS, _SHIPPED_SLICE_SECONDS = 0.05, 0.4
_LARGEST_SLICE = 8192
_FEW_PAIRS = 16
_ENOUGH_INTEGERS = 32

_log = logging.getLogger("metricspace")


@dataclass(eq=False)
class Source:
    """A whole input and its metric. All its subsets share one ledger, and one copy on each worker."""

    points: Any
    metric: Metric
    ledger: Path | None = None


def is_batched(metric: Metric) -> bool:
    """Whether the metric has its own `distances`."""
    return type(metric).distances is not Metric.distances


def _array(address: int, dtype: type, count: int) -> np.ndarray:
    return np.frombuffer(_MEMORY.from_address(address), dtype, count)


class PythonEvaluator:
    """Calls the metric, and counts exactly the calls made. Without a back end, one call runs at a time."""

    def __init__(self, space: Space, meters: np.ndarray) -> None:
        self.space, self._execution = space, space.execution
        self._options = options = space.execution.options
        self._source = source = space.source if space.has_row_numbers else None
        metric, sides = space.metric, (source.points, None) if source else (space.points, space.queries)
        function = metric.function if isinstance(metric, Function) else metric.distance
        self._make: Any = partial(Caller, function, metric.distances if is_batched(metric) else None, *sides)
        if space.kernel:
            self._make = partial(KernelCaller, metric, sides[0])
        self._key = source or object()
        self._caller = self._execution.shared((self._key, "caller"), self._make)
        self._symmetric = bool(source) or space.queries is None
        self._numbers: Any = None, None
        if source:
            self._numbers = space.numbers if space.queries is None else space.query_numbers, space.numbers
        self._singly = not (space.vectorised or options.backend)
        self._meters = meters
        self._evaluations = meters.view(np.int64).data
        self._lock = threading.Lock()
        self._slice, self._pace = 1, np.inf
        self._integers: float = -np.inf if space.kernel else 0

    @cached_property
    def _ledger(self) -> Ledger | None:
        if self._source and (self._source.ledger or self._options.checkpoint):
            return self._execution.shared((self._source, "ledger"), partial(self._open_ledger, self._source))
        if self._options.ledger:
            _log.warning(
                "the ledger is for pairs of the input's rows, so it keeps no distance of a new query"
            )
        return None

    def _open_ledger(self, source: Source) -> Ledger | None:
        from metricspace.ledger.book import Ledger

        def fresh(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            out = np.empty(len(i))
            self._evaluate(i, j, np.full(len(i), np.inf), out, None)
            return out

        opener, folder = (
            (Ledger, source.ledger) if source.ledger else (Ledger.among, self._options.checkpoint)
        )
        assert folder
        ledger = opener(folder, source.metric, source.points, fresh)
        if ledger is not None:
            self._execution.at_exit(ledger.close)
        return ledger

    def one(self, i: int, j: int, bound: float) -> float:
        """The distance of one pair."""
        if not self._singly:
            out = np.empty(1)
            self.many(np.array([i]), np.array([j]), np.array([bound]), out)
            return float(out[0])
        left, right = self._numbers
        i, j = i if left is None else int(left[i]), j if right is None else int(right[j])
        # A function's rounding may depend on the order of its arguments, so every method uses the same.
        if j < i and self._symmetric:
            i, j = j, i
        ledger, caller = self._ledger, self._caller
        if ledger is not None and (stored := ledger.recall_one(i << 32 | j)) is not None:
            self._execution.reused += 1
            self._note_integers(1, type(stored) is int)
            self._execution.beat()
            return float(stored)
        if self._options.budget is not None and self._execution.allowance() < 1:
            raise self._execution.over_budget()
        self._evaluations[0] += 1
        try:
            try:
                value = caller.function(caller.left[i], caller.right[j])
            except Exception as error:
                raise PairError.raised(error) from error
            distance = value if type(value) is float else as_number(value)
        except PairError as failure:
            raise self._named(failure, i, j) from failure.__cause__
        integer = isinstance(value, int | np.integer) and distance < EXACT_INTEGERS
        self._note_integers(1, integer)
        if ledger is not None:
            ledger.add_one(i << 32 | j, distance, integer)
        self._execution.beat()
        return distance

    def many_at(self, i: int, j: int, bounds: int, out: int, count: int) -> float:
        """`many`, on the addresses that compiled code passes."""
        ends = _array(i, np.int64, count), _array(j, np.int64, count)
        self.many(*ends, _array(bounds, np.float64, count), _array(out, np.float64, count))
        return 0.0

    def many(self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`."""
        left, right = self._numbers
        i = i if left is None else left[i].astype(np.int64)
        j = j if right is None else right[j].astype(np.int64)
        if self._symmetric:
            i, j = np.minimum(i, j), np.maximum(i, j)
        with self._lock:
            if (ledger := self._ledger) is None:
                self._note_integers(len(i), self._evaluate(i, j, bounds, out, None))
                return
            missing: Any = slice(None)
            integers = True
            if len(ledger):
                stored, records = ledger.recall(i << 32 | j)
                out[stored], missing, integers = records.distances, ~stored, bool(records.integers.all())
                self._execution.reused += len(records.pairs)
                self._execution.beat()
            # A value that was cut short at a bound is no distance, and could not be stored.
            i, j, fresh = i[missing], j[missing], out[missing]
            integers &= self._evaluate(i, j, np.full(len(i), np.inf), fresh, ledger)
            out[missing] = fresh
            self._note_integers(len(out), integers)

    def _evaluate(
        self, i: np.ndarray, j: np.ndarray, bounds: np.ndarray, out: np.ndarray, ledger: Ledger | None
    ) -> bool:
        """Call the metric in slices, short enough to report and store. Returns whether it gave integers."""
        execution, integers = self._execution, True
        size = len(i) if self._options.budget is None else min(len(i), execution.allowance())
        pool = execution.pool
        if pool and size <= _FEW_PAIRS and size * self._pace < pool.latency:
            pool = None  # they are done here before a worker could hear of them
        seconds = _SHIPPED_SLICE_SECONDS if pool else _SLICE_SECONDS
        share = -(-size // pool.cores) if pool else size
        waiting = deque((start, min(start + share, size)) for start in range(0, size, share or 1))

        def next_request(_: Any = None) -> Any:
            if not waiting:
                return None
            start, end = waiting.popleft()
            stop = min(end, start + max(1, min(self._slice, int(seconds / self._pace))))
            if stop < end:
                waiting.append((stop, end))
            return (start, stop), (i[start:stop], j[start:stop], bounds[start:stop])

        def receive(span: tuple[int, int], reply: Reply) -> None:
            nonlocal integers
            start, reached = span[0], span[0] + len(reply.distances)
            self._evaluations[0] += reply.calls
            out[start:reached], integers = reply.distances, integers and reply.integers
            if ledger is not None:
                ledger.add(i[start:reached] << 32 | j[start:reached], reply.distances, reply.integers)
            if isinstance(failure := reply.failure, PairError):
                raise self._named(failure, i[reached], j[reached]) from failure.__cause__
            if failure:
                raise failure
            if reached < span[1]:
                waiting.append((reached, span[1]))
            self._pace = (reply.seconds + 1e-9) / reply.calls
            longest = int(_SHIPPED_SLICE_SECONDS / self._pace)
            self._slice = max(1, min(longest, 4 * self._slice, _LARGEST_SLICE))

        if pool:
            self._ship(pool, next_request, receive)
        while request := next_request():
            receive(request[0], self._caller(*request[1]))
            execution.beat()
        if size < len(i):
            raise execution.over_budget()
        return integers

    def _ship(self, pool: Pool, next_request: Any, receive: Any) -> None:
        from metricspace.backends import Parcel

        metric = None if isinstance(self.space.metric, Function) else self.space.metric
        parcel = self._execution.shared((self._key, "parcel"), partial(Parcel, self._make, metric))
        pool.run(parcel, next_request, receive, self._execution.beat, shared=True)

    def _note_integers(self, count: int, integers: bool) -> None:
        """Integers carry no rounding error, so ties can be pruned until the metric returns anything else."""
        exact = self._integers >= _ENOUGH_INTEGERS
        self._integers = self._integers + count if integers else -np.inf
        if exact != (self._integers >= _ENOUGH_INTEGERS):
            self._meters["tolerance"] = self.space.metric.tolerance if exact else 0.0

    def _named(self, failure: PairError, i: int, j: int) -> MetricError:
        space, source = self.space, self._source
        if source:
            space = space.__class__(source.points, source.metric, self._execution, source=source)
        return MetricError(f"{failure} for {space.name_pair(i, j)}")
