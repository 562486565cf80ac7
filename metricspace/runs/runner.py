"""Carries out a job: dataset, then algorithm, then files."""

import gzip
import logging
import os
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, Unpack

import numpy as np

from metricspace.algorithm import NeighbourMethod
from metricspace.api import execute
from metricspace.atomic import whole_file
from metricspace.dataset import Data
from metricspace.display.plane import with_plane
from metricspace.errors import ConfigError, InputError, MetricSpaceError, PluginError, PointError
from metricspace.limits import peak_memory
from metricspace.metrics import Metric
from metricspace.options import RunOptions
from metricspace.points import as_points
from metricspace.progress import Progress, listening
from metricspace.results.base import Result
from metricspace.runs import record, storage, tables
from metricspace.runs.config import Job, plan
from metricspace.runs.formats import WRITERS
from metricspace.runs.output import require_free, staged
from metricspace.runs.resuming import resumably
from metricspace.sweeps.grid import is_sweep

_log = logging.getLogger("metricspace")


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool | None = None,
    **options: Unpack[RunOptions],
) -> Any:
    """Run a YAML file, or a mapping like one, write its output if it names one, and return the result.

    The keywords take precedence over the config's own keys.
    """
    document, origin = open_config(config)
    if is_sweep(document):
        from metricspace.sweeps.job import SweepJob

        return SweepJob(document, **origin, output=output, overwrite=overwrite, **options).perform()
    return perform(plan(document, **origin, output=output, overwrite=overwrite, **options))


def open_config(
    config: str | os.PathLike[str] | Mapping[str, Any],
) -> tuple[Mapping[str, Any], dict[str, Any]]:
    """A config's document, and the keywords that tell `plan` where it came from."""
    if isinstance(config, Mapping):
        return config, {}
    from metricspace.runs.document import read_document  # a command without a YAML file starts sooner

    path = Path(config).expanduser()
    return read_document(path), {"folder": path.parent, "place": str(path)}


def perform(job: Job, *, stream: IO[bytes] | None = None) -> Result:
    """Run a job and write its output. If it names none, the table goes to `stream`, if there is one."""
    output = job.config.output
    try:
        if output is None:
            return _to_table(job, stream, ",")
        require_output(job)
        return resumably(job, output, partial(_to_output, output))
    except OSError as error:
        if output is None:
            raise
        raise MetricSpaceError(f"cannot write {output}: {error.strerror or error}") from error


def read(job: Job) -> tuple[Data, Metric]:
    """The job's data, and its metric or else the one that suits the data."""
    name = job.dataset.label()
    try:
        data = job.dataset.load() if job.metric is None else job.dataset.load_for(job.metric)
    except (MetricSpaceError, MemoryError):
        raise
    except OSError as error:
        source = error.filename or getattr(job.dataset, "path", name)
        raise InputError(f"cannot read {source}: {error.strerror or error}") from error
    except Exception as error:
        raise PluginError(f"the dataset {name} raised {type(error).__name__}: {error}") from error
    if not isinstance(data, Data):
        raise PluginError(f"the dataset {name} returned a {type(data).__name__}, not a metricspace.Data")
    data = replace(data, points=as_points(data.points))
    if data.ids is not None and len(data.ids) != len(data.points):
        raise PluginError(f"the dataset {name} gave {len(data.ids):,} ids for {len(data.points):,} points")
    if data.summary:
        _log.info("%s", data.summary)
    if job.metric is not None:
        return data, job.metric
    metric = job.options.plugins.create("metric", data.metric)
    _log.info("no metric is named, so it is %s", metric.label())
    return data, metric


def solve(job: Job, data: Data, metric: Metric) -> Result:
    """Run the job's algorithm on data that has been read. The result carries the data's ids."""
    tables.kept_columns(data, job.config.keep)
    with naming_places(data):
        result = execute(data.points, metric, job.algorithm, job.options)
    return result if data.ids is None else replace(result, ids=_as_text(data.ids))


@contextmanager
def naming_places(data: Data) -> Iterator[None]:
    """Give an error about a row the place where the user finds that row."""
    try:
        yield
    except PointError as error:
        if data.place:
            raise InputError(f"{data.place(error.row)}: the point {error.problem}") from error
        if data.ids is not None:
            raise InputError(f"the point {str(data.ids[error.row])!r} {error.problem}") from error
        raise


def _as_text(ids: Any) -> np.ndarray:
    values = ids.to_pylist() if hasattr(ids, "to_pylist") else ids
    return np.array([str(value) for value in values], object)


def require_output(job: Job) -> None:
    """Refuse an output whose writing would lose something."""
    if (output := job.config.output) is None:
        return
    source = getattr(job.dataset, "path", None)
    if isinstance(source, Path) and source.exists() and source.resolve().is_relative_to(output.resolve()):
        raise ConfigError(f"{output} is the input, or holds it; choose another output")
    replaced = output.resolve(), Path(f"{output.resolve()}.partial")
    for name, place in (("ledger", job.options.ledger), ("checkpoint", job.options.checkpoint)):
        if place and any(map(place.resolve().is_relative_to, replaced)):
            raise ConfigError(f"the {name} {place} lies in the output, which is written whole; put it beside")
    if not _is_file(output):
        require_free(output.resolve(), overwrite=job.config.overwrite)
    elif output.exists() and not job.config.overwrite:
        raise ConfigError(f"{output} exists; choose another output, or replace it with the option overwrite")


def _is_file(output: Path) -> bool:
    return output.suffix.lower() in (".csv", ".tsv", ".gz", *WRITERS)


def _to_output(output: Path, job: Job) -> Result:
    if _is_file(output):
        return _to_file(job, output)
    with staged(output, overwrite=job.config.overwrite) as folder:
        return _to_folder(job, folder)


def _style(job: Job, delimiter: str) -> tables.Style:
    return tables.Style(delimiter, job.config.escape_formulas, min(job.options.cores, 8))


def _to_table(job: Job, file: IO[bytes] | None, delimiter: str) -> Result:
    data, metric = read(job)
    result = solve(job, data, metric)
    if file is not None:
        tables.write_result(result, data, file, keep=job.config.keep, style=_style(job, delimiter))
    return result


def _to_file(job: Job, output: Path) -> Result:
    overwrite, suffix = job.config.overwrite, output.suffix.lower()
    if suffix in WRITERS:
        if not isinstance(job.algorithm, NeighbourMethod):
            raise ConfigError(f"only neighbours are written as {suffix}; choose a .csv file or a folder")
        result = solve(job, *read(job))
        getattr(result, WRITERS[suffix])(output, overwrite=overwrite)
        return result
    opener: Any = partial(gzip.open, compresslevel=1) if suffix == ".gz" else open
    with whole_file(output, overwrite=overwrite) as path, opener(path, "wb") as file:
        return _to_table(job, file, "\t" if output.name.lower().endswith((".tsv", ".tsv.gz")) else ",")


def _to_folder(job: Job, folder: Path) -> Result:
    started, clock = datetime.now(UTC), time.perf_counter()
    data, metric = read(job)
    with (
        listening(job.options.progress) as listener,
        record.logging_to(folder / "log.jsonl", listener) as note,
    ):
        result = solve(replace(job, options=job.options.model_copy(update={"progress": note})), data, metric)
        cost = result.cost
        note(Progress("done", 1.0, cost.evaluations, cost.screened, cost.seconds))
    with (folder / "result.csv").open("wb") as file:
        tables.write_result(result, data, file, keep=job.config.keep, style=_style(job, ","))
    if data.unused:
        with (folder / "points.csv").open("wb") as file:
            tables.write_points(data, file, _style(job, ","))
    about = {
        "python": platform.python_version(),
        "config": record.resolved_config(job, metric),
        "input": record.describe_input(job, data),
        "started": started.isoformat(timespec="seconds"),
        "seconds": time.perf_counter() - clock,
        "peak_memory_bytes": peak_memory(),
    }
    storage.store(with_plane(result, data.points, metric), folder, about)
    return result
