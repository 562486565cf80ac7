"""Points prepared once, for new queries."""

import threading
from typing import Any, Literal, Unpack

import numpy as np
from pydantic import Field

from metricspace.algorithm import NeighbourMethod, require_k
from metricspace.answer import Answer
from metricspace.errors import ConfigError, InputError
from metricspace.execution import Execution
from metricspace.options import Options, RunOptions
from metricspace.plugin import Count, Number, Plugin
from metricspace.points import as_points, column_names, match_columns
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.single import SingleQueries
from metricspace.space import Space

_KEPT_QUESTIONS = 16


class _Knn(Plugin):
    k: Count = Field(ge=1)
    ties: Literal["index", "any"]


class _Within(Plugin):
    radius: Number = Field(ge=0)


class Index:
    """Exact neighbours of new queries among fixed points, under any metric.

    It keeps its own copy of an array or list. Several threads may query it at once, and it can be pickled.
    A frame of queries is matched to a frame of points by the names of its columns.
    """

    def __init__(
        self,
        points: Any,
        *,
        metric: Any = "euclidean",
        algorithm: Any = "all_knn",
        **options: Unpack[RunOptions],
    ) -> None:
        settings = Options.create(options)
        if settings.ledger or settings.checkpoint:
            raise ConfigError(
                "an Index takes no ledger or checkpoint: new queries have no row numbers to keep"
            )
        metric, method = (
            settings.plugins.create("metric", metric),
            settings.plugins.create("algorithm", algorithm),
        )
        if not isinstance(method, NeighbourMethod):
            raise ConfigError(f"{method.label()} is not a neighbour method")
        self._build(as_points(points, metric).copy(), metric, method, settings, column_names(points))

    def _build(
        self, points: Any, metric: Any, method: NeighbourMethod, options: Options, columns: list[Any]
    ) -> None:
        if not len(points):
            raise InputError("an index needs at least one point")
        self._recipe = points, metric, method, options, columns
        self._options, self._size, self._columns = options, len(points), columns
        with Execution(options) as execution:
            self._space = Space.of(points, metric, execution)
            self._searcher = method.searcher(self._space)
            self._searcher.method = self._searcher.method or method.label()
            self.cost = self._space.cost()
            """What the build took. Each answer has the cost of its own queries."""
        width = getattr(self._space.points, "shape", ())[1:]
        plain = len(width) == 1 and options.model_fields_set <= {"workers", "seed", "registry"}
        self._vector_shapes = (width, (1, *width)) if plain else ()
        self._threads = threading.local()

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} points, by {self._searcher.method}>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._recipe

    def __setstate__(self, recipe: tuple[Any, ...]) -> None:
        self._build(*recipe)

    def knn(self, queries: Any, k: int = 10, *, ties: Literal["index", "any"] = "index") -> Graph:
        """A row for each query: its `k` nearest points, sorted by (distance, index)."""
        if type(k) is not int or not 1 <= k <= self._size or ties != "index":
            k = _Knn.create({"k": k, "ties": ties}, place="knn").k
            require_k(k, self._size, largest=self._size)
        return self._ask(queries, k=k, any_ties=ties == "any")

    def within(self, queries: Any, radius: float) -> Pairs:
        """Every query i and point j that are at most `radius` apart."""
        if type(radius) is not float or not 0 <= radius < np.inf:
            radius = _Within.create({"radius": radius}, place="within").radius
        return self._ask(queries, radius=radius)

    def _ask(self, queries: Any, **question: Any) -> Any:
        if type(queries) is np.ndarray and queries.shape in self._vector_shapes:
            singles, key = vars(self._threads).setdefault("singles", {}), tuple(question.values())
            # One that is interrupted is not put back.
            single = singles.pop(key, None) or SingleQueries(self._space, self._searcher, **question)
            result = single(queries)
            singles[key] = single
            if len(singles) > _KEPT_QUESTIONS:
                del singles[next(iter(singles))]
            if result is not None:
                return result
        if (
            self._columns[1:]
            and hasattr(queries, "iloc")
            and queries.ndim == 1
            and queries.dtype.kind in "biuf"
        ):
            queries = queries.to_frame().T  # one row of a frame
        points, queries = self._space.points, match_columns(queries, self._columns)
        if (
            isinstance(points, np.ndarray)
            and points.ndim == 2
            and points.shape[1] > 1
            and _is_one_vector(queries)
        ):
            queries = np.reshape(queries, (1, -1))
        with Execution(self._options) as execution:
            space = self._space.against(queries, execution=execution)
            answer = Answer(space, **question)
            if space.rows:
                self._searcher.search(space, answer)
            return answer.result(
                cost=space.cost(), method=self._searcher.method, reason=self._searcher.reason
            )


def _is_one_vector(queries: Any) -> bool:
    return (
        isinstance(queries, np.ndarray | list | tuple)
        and len(queries) > 0
        and isinstance(queries[0], int | float | np.number | np.bool_)
    )
