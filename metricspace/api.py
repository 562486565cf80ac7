"""The library's verbs for neighbours. Each resolves its plugins, binds them to the points, and runs."""

from dataclasses import replace
from typing import Any, Literal, Unpack

from metricspace.errors import ConfigError
from metricspace.execution import Execution
from metricspace.options import Options, RunOptions
from metricspace.results.base import Result
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.space import Space


def execute(points: Any, metric: Any, algorithm: Any, options: Options, **parameters: Any) -> Any:
    """Run an algorithm with further `parameters`, where None stands for not given."""
    metric = options.plugins.create("metric", metric)
    algorithm = options.plugins.create("algorithm", algorithm, **parameters)
    with Execution(options) as execution:
        space = Space.of(points, metric, execution)
        return replace(space.solve(algorithm), cost=space.cost())


def expect(kind: type, result: Result) -> Any:
    """The result, if it is of the kind that the verb promises."""
    if not isinstance(result, kind):
        raise ConfigError(
            f"{result.method} gives a {type(result).__name__}, not a {kind.__name__}; use ms.solve"
        )
    return result


def solve(points: Any, algorithm: Any, *, metric: Any = "euclidean", **options: Unpack[RunOptions]) -> Any:
    """Run any algorithm, given as a name, a mapping with `name` and parameters, or an instance."""
    return execute(points, metric, algorithm, Options.create(options))


def all_knn(
    points: Any,
    k: int | None = None,
    *,
    metric: Any = "euclidean",
    algorithm: Any = "all_knn",
    ties: Literal["index", "any"] | None = None,
    **options: Unpack[RunOptions],
) -> Graph:
    """The exact `k` nearest neighbours of every point, leaving out the point itself. k defaults to 10.

    `points` is an array, a data frame or any sequence of objects. `metric` is a name, a mapping with `name`
    and parameters, a `Metric`, or a function of two points. Rows are sorted by (distance, index);
    `ties="any"` gives the same distances for fewer evaluations. See `Options` for the other keywords.
    """
    return expect(Graph, execute(points, metric, algorithm, Options.create(options), k=k, ties=ties))


def within(
    points: Any,
    radius: float | None = None,
    *,
    metric: Any = "euclidean",
    algorithm: Any = "within",
    **options: Unpack[RunOptions],
) -> Pairs:
    """Every pair i < j of points that are at most `radius` apart. The rest is as for `all_knn`."""
    return expect(Pairs, execute(points, metric, algorithm, Options.create(options), radius=radius))
