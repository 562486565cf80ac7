"""The library's verbs for samples, and the measures of the sampling paper."""

import logging
import operator
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from pydantic import Field

from metricspace.algorithm import require_k
from metricspace.answer import nearest_points
from metricspace.api import execute, expect
from metricspace.errors import ConfigError, InputError
from metricspace.execution import Execution
from metricspace.options import Options, RunOptions
from metricspace.plugin import Count, Plugin
from metricspace.points import as_points, column_names
from metricspace.results.measures import Verification
from metricspace.results.sample import Sample
from metricspace.results.selection import Permutation, Selection
from metricspace.space import Space

_log = logging.getLogger("metricspace")


def knn_sample(
    points: Any,
    k: int | None = None,
    *,
    size: int | None = None,
    neighbour: int | None = None,
    threshold: float | None = None,
    start: int | None = None,
    order: Any = None,
    metric: Any = "euclidean",
    algorithm: Any = None,
    **options: Unpack[RunOptions],
) -> Sample:
    """A subset in which the distance to the second nearest stands in for that to the k-th nearest point.

    Here a point counts as its own nearest, unlike in `all_knn`. k defaults to 20; `size` in its place finds
    a k that keeps at most so many points. `neighbour` replaces the second nearest by another, and
    `threshold` the rule's constant 2. Points are visited farthest first from `start`, unless `order` is
    "index", "random", "radius" or a permutation of the rows. See `Options` for the other keywords.
    """
    if isinstance(order, str) and order == "greedy":
        order = None
    if algorithm is None:
        algorithm = "knn_sample" if order is None else "knn_sample_simple"
    rule = {"k": k, "size": size, "neighbour": neighbour, "threshold": threshold}
    result = execute(points, metric, algorithm, Options.create(options), **rule, start=start, order=order)
    sample = expect(Sample, result)
    if advice := sample.advice():
        # A warning reaches standard error unasked, so it is kept for a real job that was nearly in vain.
        _log.log(logging.WARNING if len(sample) > max(100, 0.85 * sample.n) else logging.INFO, advice)
    return sample


def greedy_permutation(
    points: Any,
    size: int | None = None,
    *,
    radius: float | None = None,
    start: int = 0,
    metric: Any = "euclidean",
    **options: Unpack[RunOptions],
) -> Permutation:
    """The points farthest first from `start`, with ties to the lowest index.

    It stops at `size` points, or once every point is within `radius` of a chosen one, which gives an r-net.
    """
    settings = Options.create(options)
    return execute(points, metric, "greedy_permutation", settings, size=size, radius=radius, start=start)


def random_sample(points: Any, size: int, **options: Unpack[RunOptions]) -> Selection:
    """`size` of the points, drawn uniformly without replacement. `seed` decides which."""
    # No distance is evaluated, so the discrete metric will do, and it takes points of any kind.
    return execute(points, operator.ne, "random_sample", Options.create(options), size=size)


class _Claim(Plugin):
    k: Count = Field(ge=2)


def verify_sample(
    points: Any,
    sample: Any,
    queries: Any = None,
    *,
    k: int | None = None,
    metric: Any = None,
    **options: Unpack[RunOptions],
) -> Verification:
    """The worst ratios of d_{M,2} to d_{P,k} over the points and any `queries`, and whether the bounds hold.

    A `Sample` brings its own k, neighbour, bounds and metric. Any other subset, as a result or as row
    numbers, needs `k` and is held to Theorem 1.
    """
    given, points = points, as_points(points)
    if k is None and not isinstance(sample, Sample):
        raise ConfigError("give k, since only a kNN sample knows its own")
    k = sample.k if k is None else _Claim.create({"k": k}, place="verify_sample").k
    require_k(k, len(points), largest=len(points))
    if not isinstance(sample, Sample):
        rows = sample.indices if isinstance(sample, Selection) else sample
        sample = Sample(np.asarray(rows), len(points), k, metric="euclidean")
    _require_rows(sample.indices, sample.n, sample.neighbour)
    named = given if column_names(given) else points  # the metric may check a frame's names
    return replace(sample, k=k).bind(named, metric=metric, **options).verify(queries)


def _require_rows(rows: np.ndarray, n: int, least: int) -> None:
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or len(rows) < least:
        raise InputError(f"a sample is a list of {least} or more row numbers")
    if (outside := rows[(rows < 0) | (rows >= n)]).size:
        raise InputError(f"the sample has row {outside[0]}, but the rows are 0 to {n - 1}")
    if (counts := np.bincount(rows.astype(np.int64))).max() > 1:
        raise InputError(f"the sample has row {counts.argmax()} more than once")


def hausdorff_distance(a: Any, b: Any, *, metric: Any = "euclidean", **options: Unpack[RunOptions]) -> float:
    """The farthest that a point of either set is from the other set."""
    settings = Options.create(options)
    metric = settings.plugins.create("metric", metric)
    a, b = as_points(a, metric), as_points(b, metric)
    if settings.ledger:
        raise ConfigError(
            "a ledger is for the pairs of one set of points, and the Hausdorff distance has two"
        )
    if not (len(a) and len(b)):
        raise InputError("the Hausdorff distance needs at least one point in each set")
    with Execution(settings) as execution:
        first = Space.of(a, metric, execution)
        facing = (first.underlying or first).against(b)
        back = Space(facing.queries, facing.metric, execution, queries=facing.points)
        return max(float(nearest_points(space, 1).distances.max()) for space in (facing, back))


def spread(points: Any, *, metric: Any = "euclidean", **options: Unpack[RunOptions]) -> float:
    """The largest distance between two of the points over the smallest. Infinite if two coincide."""
    return k_spread(points, 2, metric=metric, **options)


def k_spread(points: Any, k: int, *, metric: Any = "euclidean", **options: Unpack[RunOptions]) -> float:
    """The largest distance over the smallest d_{P,k}, in which a point counts itself."""
    return float(execute(points, metric, "spread", Options.create(options), k=k).ratio)
