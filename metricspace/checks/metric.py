"""Tests a metric's promises on the user's own points."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from pydantic import Field

from metricspace.checks import axioms, steps
from metricspace.checks.report import CheckReport, Finding, same
from metricspace.checks.trial import Trial
from metricspace.errors import InputError
from metricspace.evaluation import is_batched
from metricspace.execution import Execution
from metricspace.metrics import Metric
from metricspace.options import Options, RunOptions
from metricspace.plugin import Count, Plugin
from metricspace.points import as_points, take
from metricspace.space import Space

_CHANGEABLE = (np.ndarray, list, set, dict, bytearray)


class _Size(Plugin):
    size: Count = Field(ge=2, le=500)


def check_metric(metric: Any, points: Any, *, size: int = 200, **options: Unpack[RunOptions]) -> CheckReport:
    """Look for a counter-example to each promise of a metric, among `size` random points.

    It tests the axioms, a `hilbert` claim, and that the batch, kernel, bound, sketch and scan agree with
    `distance`, which it calls about `size`² times. A bare function is tested as if it were declared a metric.
    """
    settings, size = Options.create(options), _Size.create({"size": size}, place="check_metric").size
    metric = settings.plugins.create("metric", metric)
    points = as_points(points, metric)
    if len(points) < 2:
        raise InputError(f"a check needs at least 2 points, not {len(points)}")
    rows = np.sort(np.random.default_rng(settings.seed).choice(len(points), min(size, len(points)), False))
    shown, lent = take(points, rows), points.copy()
    if isinstance(lent, list):
        for row in rows.tolist():
            lent[row] = copy.deepcopy(lent[row]) if type(lent[row]) in _CHANGEABLE else lent[row]
    with Execution(settings) as execution:
        trial = Trial(Space.of(lent, metric, execution).subset(rows), shown)
        prepared = copy.deepcopy(trial.space.points) if isinstance(trial.space.points, np.ndarray) else None
        findings = list(_findings(trial))
        changes = partial(_unchanged, trial, take(lent, rows), prepared)
        findings.append(Finding.of("points unchanged", changes))
    return CheckReport(f"{metric.label()}, on {len(rows):,} of {len(points):,} points", tuple(findings))


def _findings(trial: Trial) -> Iterator[Finding]:
    def find(name: str, test: Callable[..., None], *more: Any) -> Finding:
        return Finding.of(name, partial(test, trial, *more))

    def overrides(method: str) -> bool:
        return getattr(type(trial.metric), method) is not getattr(Metric, method)

    yield (values := Finding.of("values", trial.measure))
    if values.problem:
        return
    yield find("identity", axioms.identity)
    yield find("repeatability", axioms.repeatability)
    yield find("symmetry", axioms.symmetry)
    beneath, is_metric = trial.space.underlying, False
    if beneath is None:
        yield (triangles := find("triangle inequality", axioms.triangle_inequality))
        is_metric = not triangles.problem
    if trial.metric.hilbert:
        yield find("hilbert", axioms.hilbert)
    for step in filter(overrides, ("kernel", "sketch", "scan")):
        if (made := Finding.of(step, partial(getattr, trial.space, step))).problem:
            yield made
            return
    if trial.space.kernel or is_batched(trial.metric):
        yield (agreement := find("kernel" if trial.space.kernel else "batch", steps.agreement))
        if agreement.problem:
            return
        yield find("bound", steps.bound)
    if trial.space.kernel and is_metric:
        yield find("kernel's tolerance", steps.kernel_tolerance)
    if trial.space.sketch:
        yield find("sketch", steps.sketch)
        yield find("sketch of queries", steps.sketch_rows)
    if trial.space.scan:
        yield find("scan", steps.scan)
    if beneath is not None:
        other = Trial(beneath, trial.shown)
        for finding in _findings(other):
            yield replace(finding, name=f"{beneath.metric.label()}: {finding.name}")
        yield find(f"increases with {beneath.metric.label()}", steps.increasing, other)


def _unchanged(trial: Trial, lent: Any, prepared: np.ndarray | None) -> None:
    holds = np.array(list(map(same, lent, trial.shown)))
    if prepared is not None:
        holds &= list(map(same, trial.space.points, prepared))
    trial.require(holds, lambda _: "the metric wrote to a")
