"""Tests that a dataset or an algorithm keeps its contract."""

import dataclasses
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import metricspace as ms
from metricspace.algorithm import NeighbourMethod
from metricspace.checks.report import Broken, CheckReport, Finding, same
from metricspace.errors import ConfigError
from metricspace.execution import Execution
from metricspace.options import Options, RunOptions
from metricspace.plugin import Plugin
from metricspace.points import as_points, describe

_QUESTION = ("k", "radius", "ties")


def check_dataset(dataset: Any, **options: Unpack[RunOptions]) -> CheckReport:
    """Test that a dataset loads the same points every time, with ids and a metric that fit them."""
    plugins = Options.create(options).plugins
    dataset = plugins.create("dataset", dataset)
    loaded: list[Any] = []

    def points() -> None:
        data = dataset.load()
        if not isinstance(data, ms.Data):
            raise Broken(f"`load` returned a {type(data).__name__}, not an ms.Data")
        if not len(data.points):
            raise Broken("there are no points")
        loaded.extend((data, as_points(data.points)))

    def ids() -> None:
        given, n = loaded[0].ids, len(loaded[1])
        if given is not None and len(given) != n:
            raise Broken(f"there are {len(given):,} ids for {n:,} points")
        if given is not None and not all(isinstance(name, str) for name in np.asarray(given, object)):
            raise Broken("an id is not text")

    def metric() -> None:
        index = ms.Index(loaded[1], metric=loaded[0].metric, algorithm="brute_force", **options)
        index.knn(loaded[1][:1], 1)

    def repeatability() -> None:
        again = dataset.load()
        _require_equal(
            {"points": as_points(again.points), "ids": again.ids},
            {"points": loaded[1], "ids": loaded[0].ids},
            "a second load gives other",
        )

    findings = [Finding.of("parameters", partial(_parameters, dataset)), Finding.of("points", points)]
    findings += [Finding.of(test.__name__, test) for test in (ids, metric, repeatability) if loaded]
    return CheckReport(dataset.label(), tuple(findings))


def check_algorithm(
    algorithm: Any, points: Any = None, *, metric: Any = "euclidean", **options: Unpack[RunOptions]
) -> CheckReport:
    """Test that an algorithm is repeatable and counted, and that a neighbour method equals brute force.

    The default points are in the plane, with ties and duplicates.
    """
    algorithm = Options.create(options).plugins.create("algorithm", algorithm)
    if points is None:
        random = np.random.default_rng(0)
        points = random.permutation(np.r_[random.integers(1, 9, (90, 2)) * 0.1, random.random((60, 2))])
    subject = _Subject(algorithm, as_points(points), metric, options)
    tests = [subject.repeatability, subject.counting, subject.storage]
    if isinstance(algorithm, NeighbourMethod):
        radius_only = type(algorithm).model_fields["radius"].is_required()
        tests += [subject.radius] if radius_only else [subject.neighbours, subject.radius, subject.queries]
    findings = [Finding.of("parameters", partial(_parameters, algorithm))]
    findings += [Finding.of(test.__name__, test) for test in tests]
    return CheckReport(f"{algorithm.label()}, on {len(points):,} points", tuple(findings))


@dataclasses.dataclass
class _Subject:
    algorithm: Any
    points: Any
    metric: Any
    options: Any

    def solve(self, algorithm: Any, **changes: Any) -> Any:
        return ms.solve(self.points.copy(), algorithm, **({"metric": self.metric} | self.options | changes))

    def asking(self, **question: Any) -> Any:
        kept = self.algorithm.model_fields_set - set(_QUESTION)
        return self.algorithm.create({key: getattr(self.algorithm, key) for key in kept} | question)

    def repeatability(self) -> None:
        lent = self.points.copy()
        first = ms.solve(lent, self.algorithm, **({"metric": self.metric} | self.options | {"workers": 1}))
        _require_equal({"points": lent}, {"points": self.points}, "it wrote to the")
        if getattr(self.algorithm, "ties", "index") == "index":
            _require_equal(
                _arrays(self.solve(self.algorithm, workers=2)), _arrays(first), "a second run has other"
            )

    def counting(self) -> None:
        """With the same metric as a black box, which an algorithm may decline."""
        with Execution(Options.create(self.options)) as execution:
            space = ms.Space.of(
                self.points, execution.options.plugins.create("metric", self.metric), execution
            )
            space = space.underlying or space
        calls: list[None] = []

        def counted(a: Any, b: Any) -> float:
            calls.append(None)
            return space.metric.distance(a, b)

        try:
            cost = ms.solve(space.points, self.algorithm, metric=ms.metric(counted), **self.options).cost
        except ConfigError:
            return
        if cost.evaluations != len(calls):
            raise Broken(
                f"it counts {cost.evaluations:,} of {len(calls):,} evaluations; use `space.distances`"
            )

    def storage(self) -> None:
        result = self.solve(self.algorithm)
        with tempfile.TemporaryDirectory() as folder:
            result.save(Path(folder, "result"))
            loaded = ms.load(
                Path(folder, "result"), **{k: v for k, v in self.options.items() if k == "registry"}
            )
            _require_equal(_arrays(loaded), _arrays(result), "the saved result has other")

    def neighbours(self) -> None:
        for k in self._sizes():
            expected = self.solve({"name": "brute_force", "k": k})
            _require_equal(_arrays(self.solve(self.asking(k=k))), _arrays(expected), f"k={k} gives wrong")
            loose = self.solve(self.asking(k=k, ties="any"))
            _require_equal(
                _arrays(loose), {"distances": expected.distances}, f"k={k}, ties='any' gives wrong"
            )

    def radius(self) -> None:
        for radius in self._radii():
            expected = self.solve({"name": "brute_force", "radius": radius})
            found = self.solve(self.asking(radius=radius))
            _require_equal(_arrays(found), _arrays(expected), f"radius {radius:g} gives wrong")

    def queries(self) -> None:
        """If the method takes any."""
        half = len(self.points) // 2
        build = partial(ms.Index, self.points[:half], metric=self.metric, **self.options)
        try:
            index = build(algorithm=self.algorithm)
        except ConfigError:
            return
        oracle, queries = build(algorithm="brute_force"), self.points[half - 1 :]
        for k in {min(k, half) for k in self._sizes()}:
            _require_equal(
                _arrays(index.knn(queries, k)), _arrays(oracle.knn(queries, k)), f"k={k} gives wrong"
            )
        for radius in self._radii():
            found, expected = index.within(queries, radius), oracle.within(queries, radius)
            _require_equal(_arrays(found), _arrays(expected), f"radius {radius:g} gives wrong")

    def _sizes(self) -> list[int]:
        return sorted({min(k, len(self.points) - 1) for k in (1, 4, 25)})

    def _radii(self) -> Iterator[float]:
        """Distances that occur, so that the boundary is tested."""
        distances = self.solve({"name": "brute_force", "k": self._sizes()[-1]}).distances
        yield from np.quantile(distances, [0, 0.2, 0.9], method="nearest").tolist()


def _parameters(plugin: Plugin) -> None:
    """They survive JSON, as a config and a run's record need."""
    stored = json.loads(plugin.model_dump_json(exclude_unset=True))
    if plugin.create(stored) != plugin:
        raise Broken(f"they are not the same when read back from {stored}")


def _arrays(result: Any) -> dict[str, np.ndarray]:
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}


def _require_equal(found: dict[str, Any], expected: dict[str, Any], problem: str) -> None:
    for name, wanted in expected.items():
        got = found.get(name)
        if same(got, wanted):
            continue
        if got is None or wanted is None or len(got) != len(wanted):
            sizes = ["none" if each is None else f"{len(each):,}" for each in (got, wanted)]
            raise Broken(f"{problem} {name}: {sizes[0]}, not {sizes[1]}")
        at = next(at for at in range(len(wanted)) if not same(got[at], wanted[at]))
        raise Broken(f"{problem} {name}: [{at}] is {describe(got[at])}, not {describe(wanted[at])}", (at,))
