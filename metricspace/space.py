"""A metric bound to points. Algorithms work on indices through a `Space`, and it does the counting."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from metricspace import sketches
from metricspace.compiled import meter as metering
from metricspace.compiled.foreign import Table
from metricspace.errors import InputError, PluginError, PointError
from metricspace.evaluation import PythonEvaluator, Source, is_batched
from metricspace.execution import Execution
from metricspace.failures import fail
from metricspace.lazy import cached_property
from metricspace.ledger import BENEATH
from metricspace.metrics import Increasing, Kernel, Metric, Scan, Sketch
from metricspace.points import as_points, describe, take
from metricspace.results.base import Cost, Result

_SLICE = 2048
_PAIRS_A_CORE = 256
# Every bound multiplies the noise, and Intel's processors take a hundred cycles over a subnormal product.
_LEAST_NOISE = 1e-290


class Space:
    """Points, a metric and a tally. With `queries`, the first index of a pair is a query's."""

    def __init__(
        self,
        points: Any,
        metric: Metric,
        execution: Execution,
        *,
        queries: Any = None,
        numbers: np.ndarray | None = None,
        query_numbers: np.ndarray | None = None,
        source: Source | None = None,
    ) -> None:
        self.points = points
        """As the metric prepared them."""
        self.metric = metric
        self.execution = execution
        self.queries = queries
        self.numbers = numbers
        """For a subset, each point's row in the user's input."""
        self.query_numbers = query_numbers
        """Likewise, for queries that are rows of that input."""
        if source is None and numbers is None:
            source = Source(points, metric, execution.claim_ledger())
        self.source = source
        """That input."""

    @classmethod
    def of(cls, points: Any, metric: Metric, execution: Execution) -> Space:
        """The space of a user's points."""
        points = as_points(points, metric)
        if len(points) >= 2**31:
            raise InputError(f"there are {len(points):,} points, and the limit is {2**31 - 1:,}")
        if len(points):
            points = metric.prepare(points)
            if points is None:
                raise PluginError(f"`prepare` of the metric {metric.label()} must return the points")
            metric = metric.fitted(points)
        return cls(points, metric, execution)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def rows(self) -> int:
        """The number of queries, or else of points."""
        return len(self.points if self.queries is None else self.queries)

    @property
    def workers(self) -> int:
        """How many tasks of `map` run at once. A plain Python metric stays on the caller's thread."""
        return self.execution.workers if self.vectorised else 1

    @property
    def vectorised(self) -> bool:
        """Whether the metric is compiled or batched, so that a distance is cheap."""
        return self.kernel is not None or is_batched(self.metric)

    @property
    def has_row_numbers(self) -> bool:
        """Whether both ends of every pair are rows of the source."""
        return self.source is not None and (self.queries is None or self.query_numbers is not None)

    @property
    def _is_logged(self) -> bool:
        return bool(self.source and self.source.ledger and self.has_row_numbers)

    @property
    def is_compiled(self) -> bool:
        """Whether compiled code evaluates the metric directly, with no ledger between them."""
        return not self._is_logged and bool(self.kernel or self.scan)

    @property
    def breadth(self) -> int:
        """How many pairs a batch needs to keep the back end's workers busy. Without a back end, 0."""
        pool = None if self.is_compiled else self.execution.pool
        return _PAIRS_A_CORE * pool.cores if pool else 0

    def random(self) -> np.random.Generator:
        """A fresh generator from the run's seed."""
        return np.random.default_rng(self.execution.options.seed)

    def subset(self, indices: np.ndarray) -> Space:
        """The space of some of the points, in ascending order of index. It shares this tally."""
        return self._alike(take(self.points, indices), self._numbers(indices))

    def without_queries(self) -> Space:
        """The space of these points alone. It shares this tally."""
        return self._alike(self.points, self.numbers)

    def _alike(self, points: Any, numbers: np.ndarray | None) -> Space:
        return Space(points, self.metric, self.execution, numbers=numbers, source=self.source)

    def against(self, queries: Any, *, execution: Execution | None = None) -> Space:
        """These points, with a user's new points as queries."""
        try:
            queries = as_points(queries, self.metric)
            queries = self.metric.prepare(queries) if len(queries) else take(self.points, np.arange(0))
        except PointError as error:
            raise InputError(f"query {error.row} {error.problem}") from None
        if isinstance(queries, np.ndarray) and self.vectorised:
            given, needed = np.shape(queries[:1])[1:], np.shape(self.points[:1])[1:]
            if given != needed:
                raise InputError(f"each query has the shape {given}, but each point has {needed}")
        return self._facing(queries, None, execution or self.execution)

    def against_rows(self, source: Space, indices: np.ndarray) -> Space:
        """These points, with some points of `source`, a space of the same input, as queries."""
        return self._facing(take(source.points, indices), source._numbers(indices), self.execution)

    def _facing(self, queries: Any, numbers: np.ndarray | None, execution: Execution) -> Space:
        space = self.without_queries()
        space.execution, space.queries, space.query_numbers = execution, queries, numbers
        space.kernel = self.kernel
        return space

    def _numbers(self, indices: np.ndarray) -> np.ndarray:
        return indices if self.numbers is None else self.numbers[indices]

    @cached_property
    def underlying(self) -> Space | None:
        """For an `Increasing` distance, the same points under the metric beneath it. It shares this tally."""
        if not isinstance(self.metric, Increasing):
            return None
        metric = self.execution.options.plugins.create("metric", self.metric.underlying())
        if not metric.declared:
            raise PluginError(f"{metric.label()}, which underlies {self.metric.label()}, is no metric")
        space = Space.of(self.points, metric, self.execution)
        space.numbers = self.numbers
        if self.numbers is not None:
            space.source = None
        elif self.source and self.source.ledger:
            space.source = Source(space.points, space.metric, self.source.ledger / BENEATH)
        return space

    @cached_property
    def kernel(self) -> Kernel | None:
        """The metric's compiled form, if it has one."""
        return self.metric.kernel(self.points) if len(self) else None

    @cached_property
    def query_kernel(self) -> Kernel:
        """The compiled metric's form of the queries."""
        kernel: Any = self.kernel
        if kernel.pack:
            return replace(kernel, rows=kernel.pack(self.queries))
        return self.metric.kernel(self.queries) or kernel

    @cached_property
    def scan(self) -> Scan | None:
        """The metric's own scan, if it has one. A ledger would not see what an exact scan evaluates."""
        scan = self.metric.scan(self.points)
        return None if scan and scan.exact and self._is_logged else scan

    @cached_property
    def sketch(self) -> Sketch | None:
        """The metric's sketch of the queries, or else of the points, if it has one."""
        sketch = self.metric.sketch(self.points if self.queries is None else self.queries)
        if sketch is None:
            return None
        sketch = sketches.checked(self, sketch)
        if sketch.reach:
            parameters = self._parameters
            self._meters["reach"] = sketch.reach.address(parameters, parameters, parameters)
        return sketch

    def sketches_alone(self) -> bool:
        """Whether a point, sketched as a query, gets the row that it has among the others."""
        return sketches.is_pointwise(self)

    @cached_property
    def _parameters(self) -> Table:
        return Table(self.kernel.parameters if self.kernel else ())

    @cached_property
    def _meters(self) -> np.ndarray:
        meters = np.zeros(self.workers, metering.METER)
        self.execution.meters.append(meters)
        # Compiled code holds these by address alone. They refer back weakly, so no cycle keeps the points.
        space = weakref.proxy(self)
        self._held: list[Any] = [partial(fail, space)]
        fields: dict[str, Any] = {"fail": id(self._held[0]), "parameters": self._parameters.address}
        kernel = self.kernel
        if kernel and not self._is_logged:
            left = right = Table(kernel.rows)
            noise = kernel.noise
            if self.queries is not None:
                left, noise = Table(self.query_kernel.rows), max(noise, self.query_kernel.noise)
            self._held += left, right
            fields |= {"left": left.address, "right": right.address, "batch": 32}
            fields |= {"tolerance": kernel.tolerance, "noise": noise}
            fields["kernel"] = kernel.function.address(left, right, self._parameters)
        else:
            evaluator = PythonEvaluator(space, meters)
            self._held += evaluator.one, evaluator.many_at
            fields |= {
                "one": id(self._held[1]),
                "many": id(self._held[2]),
                "tolerance": (kernel or self.metric).tolerance,
                "noise": kernel.noise if kernel else 0.0,
                "batch": 4096 if is_batched(self.metric) else 64,
            }
        fields["noise"] = fields["noise"] and max(fields["noise"], _LEAST_NOISE)
        for name, value in fields.items():
            meters[name] = value
        return meters

    @property
    def meter(self) -> metering.Meter:
        """The meter for a brief compiled call on the caller's own thread."""
        return self._meters[0]

    def phase(self, name: str, *, total: float | None = None) -> AbstractContextManager[None]:
        """Name the evaluations made inside the block. `total` is the units that `advance` will report."""
        return self.execution.phase(name, total)

    def map(
        self, task: Callable[[metering.Meter, Any], Any], items: Sequence[Any], *, brief: bool = False
    ) -> list[Any]:
        """The results of `task(meter, item)` for each item, run on `workers` threads.

        `brief` says that a task takes a few milliseconds at most. The caller's thread then works too, which
        spares waking one, and takes a single item alone.
        """
        meters = self._meters
        if (brief and len(items) <= 1) or not self.vectorised:
            return [task(meters[0], item) for item in items]
        return self.execution.spread(lambda worker, item: task(meters[worker], item), items, brief=brief)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run one long `function(meter, *arguments)` so that Ctrl-C and progress still work."""
        return self.map(lambda meter, _: function(meter, *arguments), [None])[0]

    def distances(self, i: Any, j: Any, *, bounds: Any = np.inf) -> np.ndarray:
        """The distance of each `i` to its `j`, for an algorithm in plain Python. Scalars broadcast."""
        given = np.broadcast_arrays(
            np.asarray(i, np.int64), np.asarray(j, np.int64), np.asarray(bounds, float)
        )
        first, second, limits = (array.flatten() for array in given)
        for ends, size in ((first, self.rows), (second, len(self))):
            if ends.size and not 0 <= ends.min() <= ends.max() < size:
                raise IndexError(f"an index is outside 0 to {size - 1}")
        out = np.empty(len(first))

        def task(meter: metering.Meter, start: int) -> None:
            part = slice(start, start + _SLICE)
            metering.evaluate(meter, first[part], second[part], limits[part], out[part])

        self.map(task, range(0, len(out), _SLICE), brief=len(out) <= 64)
        return out.reshape(given[0].shape)

    def solve(self, algorithm: Any, **parameters: Any) -> Any:
        """Run an algorithm, by name, mapping or instance, on this space and this tally."""
        method = self.execution.options.plugins.create("algorithm", algorithm, **parameters)
        result: Result = method.dispatch(self)
        return result if result.method else replace(result, method=method.label())

    def cost(self) -> Cost:
        """What the run has spent so far."""
        run, n = self.execution, len(self)
        run.charge()
        pairs = n * (n - 1) // 2 if self.queries is None else n * self.rows
        seconds = time.perf_counter() - run.started
        counts = run.total("evaluations"), run.total("screened"), dict(run.phases)
        return Cost(*counts, self.rows, pairs, seconds, run.reused, dict(run.worker_bytes))

    def name_pair(self, i: int, j: int) -> str:
        """A pair, as the user would find it."""
        if self.queries is None:
            i, j = sorted((i, j))
            first, second = self._numbers(np.array([i, j]))
            return f"rows {first} and {second} ({describe(self.points[i])} and {describe(self.points[j])})"
        query = f"query {i}" if self.query_numbers is None else f"row {self.query_numbers[i]}"
        return f"{query} ({describe(self.queries[i])}) and {self.name_point(j)}"

    def name_point(self, j: int) -> str:
        """A point, likewise."""
        return f"row {self._numbers(np.array([j]))[0]} ({describe(self.points[j])})"
