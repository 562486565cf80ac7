"""A dry run: it validates a job, runs it on small samples of doubling size, and extrapolates."""

import logging
import math
import os
import time
import tracemalloc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import psutil

from metricspace.errors import BudgetExceeded, ConfigError
from metricspace.execution import Execution
from metricspace.limits import BYTES_A_PAIR, result_bytes
from metricspace.options import RunOptions
from metricspace.results.pairs import Pairs
from metricspace.runs import tables
from metricspace.runs.config import Job, plan
from metricspace.runs.runner import naming_places, open_config, read, require_output
from metricspace.space import Space

_SMALLEST, _ENOUGH = 16, 400
_TELLING = 200
"""In fewer points almost nothing can be pruned, so they say little of a large run."""
_PATIENCE_SECONDS, _PATIENCE_UNTIL_TELLING = 15.0, 120.0
"""A sample that takes longer is the last."""
_SCREENED_AN_EVALUATION = 50

_log = logging.getLogger("metricspace")


@dataclass(frozen=True)
class Forecast:
    """What a run should cost from the start, judged by a sample of its points."""

    method: str
    n: int
    evaluations: int
    seconds: float
    memory_bytes: int
    sample: int
    """The number of points in the largest sample."""
    spent: int
    """The evaluations that the dry run made."""

    def __str__(self) -> str:
        share = self.evaluations / max(self.n * (self.n - 1) // 2, 1)
        units = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
        unit, length = next((each for each in units if self.seconds >= 2 * each[1]), units[-1])
        return (
            f"points:       {self.n:,}\n"
            f"method:       {self.method}\n"
            f"evaluations:  about {_rounded(self.evaluations)}, {_rounded(100 * share)}% of all pairs\n"
            f"time:         about {_rounded(self.seconds / length)} {unit}\n"
            f"memory:       about {_rounded(self.memory_bytes / 1e6)} MB\n"
            f"judged by:    samples of up to {self.sample:,} points, which took {self.spent:,} evaluations"
        )


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.3f}".rstrip("0").rstrip(".")


class _Trial(NamedTuple):
    size: int
    evaluations: int
    work: float
    """What the time should grow with."""
    seconds: float
    pairs: int
    method: str


def dry_run(config: str | os.PathLike[str] | Mapping[str, Any], **options: Unpack[RunOptions]) -> Forecast:
    """Validate a YAML file or a mapping, and estimate what its run would cost. Nothing is written."""
    document, origin = open_config(config)
    return forecast(plan(document, **origin, **options))


def forecast(job: Job) -> Forecast:
    """The samples run on the job's own back end, so its workers are tested too."""
    require_output(job)
    data, metric = read(job)
    tables.kept_columns(data, job.config.keep)
    options = job.options.model_copy(update={"ledger": None, "checkpoint": None})
    with naming_places(data), Execution(options) as execution:
        space = Space.of(data.points, metric, execution)
        trials, n = _sample_runs(job, space), len(space)
        memory = psutil.Process().memory_info().rss + n * _bytes_a_point(job, space, trials)
    last, sizes = trials[-1], [trial.size for trial in trials]
    evaluations = _extrapolated(sizes, [trial.evaluations for trial in trials], n)
    seconds = last.seconds * _extrapolated(sizes, [trial.work for trial in trials], n) / max(last.work, 1)
    answer = BYTES_A_PAIR * last.pairs * (n / max(last.size, 1)) ** 2
    if options.budget is not None and evaluations > options.budget:
        _log.warning(f"the run will probably need more than its budget of {options.budget:,} evaluations")
    if answer > result_bytes():
        _log.warning("the pairs within this radius will probably not fit in memory")
    spent = execution.total("evaluations")
    return Forecast(last.method, n, round(evaluations), seconds, int(memory + answer), last.size, spent)


def _sample_runs(job: Job, space: Space) -> list[_Trial]:
    """Up to an eighth of the points, or more if they are few, or if a smaller sample is below k."""
    n = len(space)
    trials: list[_Trial] = []
    for halvings in range(max(0, (n // _SMALLEST).bit_length() - 1), -1, -1):
        try:
            trial = _try(job, space, n >> halvings)
            # The first run of compiled code may have been spent in compiling.
            trials.append(_try(job, space, trial.size) if space.is_compiled else trial)
        except (ConfigError, BudgetExceeded) as error:
            if isinstance(error, BudgetExceeded) and len(trials) > 1:
                break
            if isinstance(error, BudgetExceeded) or not halvings:
                raise
            continue
        enough = halvings <= (3 if trial.size >= _ENOUGH else 2)
        patience = _PATIENCE_SECONDS if trial.size >= _TELLING else _PATIENCE_UNTIL_TELLING
        if len(trials) > 1 and (enough or trials[-1].seconds > patience):
            break
    return trials


def _try(job: Job, space: Space, size: int) -> _Trial:
    sample, run = (
        space.subset(np.sort(space.random().choice(len(space), size, replace=False))),
        space.execution,
    )
    evaluations, screened, clock = run.total("evaluations"), run.total("screened"), time.perf_counter()
    result = sample.solve(job.algorithm)
    seconds = time.perf_counter() - clock
    evaluations, screened = run.total("evaluations") - evaluations, run.total("screened") - screened
    work = evaluations + (screened / _SCREENED_AN_EVALUATION if space.is_compiled else 0)
    return _Trial(
        size, evaluations, work, seconds, len(result.i) if isinstance(result, Pairs) else 0, result.method
    )


def _bytes_a_point(job: Job, space: Space, trials: list[_Trial]) -> float:
    """How the method's own memory grows between two samples. Tracing is slow, so these are small ones."""
    sizes, peaks = [trial.size for trial in trials[-4:][:2]], []
    if len(sizes) < 2 or tracemalloc.is_tracing():
        return 0.0
    if space.is_compiled:  # how many threads make scratch for a small sample varies from run to run
        space.execution.workers = 1
    for size in sizes:
        tracemalloc.start()
        try:
            _try(job, space, size)
            peaks.append(tracemalloc.get_traced_memory()[1])
        except BudgetExceeded:
            return 0.0
        finally:
            tracemalloc.stop()
    return max((peaks[1] - peaks[0]) / (sizes[1] - sizes[0]), 0.0)


def _extrapolated(sizes: list[int], counts: list[float], n: int) -> float:
    """Counts grow as a power of the size, between 1 and 2.

    Pruning gains on larger inputs, so an exponent that has been falling is taken to fall further.
    """
    if sizes[-1] == n or not counts[-1]:
        return counts[-1]
    exponents = [
        min(max(math.log(max(counts[at], 1) / max(counts[at - 1], 1), sizes[at] / sizes[at - 1]), 1.0), 2.0)
        for at in range(1, len(sizes))
    ]
    exponent = exponents[-1]
    if len(exponents) > 2:
        exponent = (2 * exponent + exponents[-2]) / 3 - max(exponents[-3] - exponent, 0) / 2
    return counts[-1] * (n / sizes[-1]) ** max(exponent, 1.0)
