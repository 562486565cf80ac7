"""Runs every cell of a config with alternatives, and gathers their costs into one table."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from difflib import get_close_matches
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import Field

from metricspace.errors import ConfigError, MetricSpaceError, TooLargeError, suggest
from metricspace.extras import MissingExtraError
from metricspace.plugin import Count, Plugin
from metricspace.progress import Progress
from metricspace.runs.config import plain, plan
from metricspace.sweeps.cell import MEASURES, Cell, Input
from metricspace.sweeps.folder import Sweep, SweepFolder
from metricspace.sweeps.grid import count_cells, differences, expand
from metricspace.sweeps.plot import draw, numeric_columns

MAX_CELLS = 20_000

_log = logging.getLogger("metricspace")


class SweepKeys(Plugin):
    """What a sweep's config may say beyond a plain one."""

    first: Count | None = Field(None, ge=1)
    """Take only this many of the dataset's points."""
    repeats: Count = Field(1, ge=1)
    """How often each cell runs: on the points as they are, and then on shuffled ones."""
    plot: str | None = None
    """The parameter along the plots' x axis, such as dataset.dimension. The default is k, if that varies."""


class _Cancelled(BaseException):
    """Carries a progress callback's exception past the guard around a cell."""


class SweepJob:
    """A sweep whose cells are all valid. It takes what `plan` takes; `adjust` edits each cell's config."""

    def __init__(
        self,
        document: Mapping[str, Any],
        *,
        folder: Path | None = None,
        place: str = "config",
        adjust: Callable[[Mapping[str, Any]], Mapping[str, Any]] = dict,
        **given: Any,
    ) -> None:
        self.document = document
        try:
            if (count := count_cells(document)) <= MAX_CELLS:
                configs = [adjust(config) for config in expand(document)]
                keys = [_own_keys(config) for config in configs]
                count = sum(own.repeats for own in keys)
        except ConfigError as error:
            raise ConfigError(f"{place}: {error}") from None
        if count > MAX_CELLS:
            raise TooLargeError(f"{place}: the sweep has {count:,} cells, and the limit is {MAX_CELLS:,}")
        if callable(given.get("progress")):
            given["progress"] = _cancelling(given["progress"])
        self.cells: list[Cell] = []
        self._columns: list[dict[str, Any]] = []
        varied = differences([_without(config, "repeats", "plot") for config in configs])
        for config, own, columns in zip(configs, keys, varied, strict=True):
            job = plan(_without(config, *SweepKeys.model_fields), folder=folder, place=place, **given)
            self.cells += [Cell(config, job, own.first, repeat) for repeat in range(own.repeats)]
            self._columns += [columns | {"repeat": repeat} for repeat in range(own.repeats)]
        self.config, self.parameters = self.cells[0].job.config, list(varied[0])
        if any(cell.job.config.output != self.config.output for cell in self.cells):
            raise ConfigError(f"{place}: a sweep has one output, so that cannot be under `each`")
        if self.config.output and self.config.output.suffix.lower() in (".csv", ".tsv"):
            raise ConfigError(f"{place}: a sweep's output is a folder, which will hold table.csv")
        if any(cell.job.options.ledger or cell.job.options.checkpoint for cell in self.cells):
            raise ConfigError(
                f"{place}: a sweep takes no ledger or checkpoint, since distances kept from one cell would "
                "falsify the count of the next; it resumes from its finished cells"
            )
        self.x = self._x_axis(keys[0].plot, varied, place)

    def _x_axis(self, wanted: str | None, columns: Sequence[Mapping[str, Any]], place: str) -> str | None:
        numeric = numeric_columns(columns, self.parameters)
        if wanted is not None and wanted not in numeric:
            raise ConfigError(
                f"{place}: plot: {wanted!r} is not a number that varies and that every cell has; "
                + suggest(wanted, numeric)
            )
        return wanted or next(iter(numeric), None)

    def perform(self) -> Sweep:
        """Run the cells that the output lacks, and write the table and the plots."""
        output, names = self.config.output, [cell.name() for cell in self.cells]
        folder = None if output is None else SweepFolder(output)
        try:
            with folder.claimed(names, overwrite=self.config.overwrite) if folder else nullcontext():
                sweep = self._tabulate(self._measure_all(folder))
                if folder:
                    sweep = replace(sweep, plots=self._draw(sweep, folder.path))
                    about = {"metricspace": version("metricspace-knn"), "config": plain(self.document)}
                    folder.finish(sweep, names, escape_formulas=self.config.escape_formulas, **about)
                return sweep
        except _Cancelled as cancelled:
            raise cancelled.args[0] from None
        except OSError as error:
            raise MetricSpaceError(f"cannot write {output}: {error.strerror or error}") from error

    def _measure_all(self, folder: SweepFolder | None) -> list[dict[str, Any]]:
        """Cells run input by input, so that each is read once and only one is held."""
        by_input: dict[str, list[int]] = defaultdict(list)
        for number, cell in enumerate(self.cells):
            by_input[repr([cell.config.get("dataset"), cell.config.get("metric")])].append(number)
        measures: dict[int, dict[str, Any]] = {}
        errors: list[Exception] = []
        for numbers in by_input.values():
            source = None
            for number in numbers:
                cell, columns = self.cells[number], self._columns[number]
                named = f"cell {len(measures) + 1:,} of {len(self.cells):,}"
                named += "".join(f", {key}={value}" for key, value in columns.items() if value is not None)
                try:
                    source = source if source and cell.recognisable else Input.of(cell.job)
                    key = cell.key(source)
                    earlier = folder.recall(key) if folder and cell.recognisable else None
                    measures[number] = earlier or cell.measure(source)
                except Exception as error:  # whatever a plugin raises, the other cells go on
                    errors = errors or [error]
                    failure = {"error": _explain(error, cell)}
                    _log.warning("%s failed: %s", named, failure["error"])
                    # An input that cannot be read fails all its cells at once.
                    measures |= dict.fromkeys([number] if source else numbers, failure)
                    if source is None:
                        break
                else:
                    if not earlier:
                        _log.info("%s: %.1f evaluations a point", named, measures[number]["per_element"])
                        if folder:
                            folder.keep(key, cell.described(), measures[number])
        if all("error" in row for row in measures.values()):
            raise errors[0]
        return [measures[number] for number in range(len(self.cells))]

    def _tabulate(self, measures: Sequence[Mapping[str, Any]]) -> Sweep:
        phases = sorted({name for row in measures for name in row} - {*MEASURES, "error"})
        blank = dict.fromkeys([*MEASURES, *phases, "error"])
        rows = [{**columns, **blank, **row} for columns, row in zip(self._columns, measures, strict=True)]
        return Sweep(rows, self.parameters)

    def _draw(self, sweep: Sweep, folder: Path) -> list[str]:
        try:
            return draw([row for row in sweep.rows if not row["error"]], self.parameters, self.x, folder)
        except MissingExtraError as error:
            _log.warning("%s, and then the sweep again: its cells are kept", error)
            return []


def _own_keys(config: Mapping[str, Any]) -> SweepKeys:
    """A cell's keys that `plan` does not know, with any misspelling of them."""
    own = [key for key in config if get_close_matches(str(key), SweepKeys.model_fields, cutoff=0.75)]
    return SweepKeys.create({key: config[key] for key in own}, place="sweep")


def _without(config: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in keys}


def _explain(error: Exception, cell: Cell) -> str:
    message = str(error) if isinstance(error, MetricSpaceError) else f"{type(error).__name__}: {error}"
    return f"{message} (among the shuffled rows of repeat {cell.repeat})" if cell.repeat else message


def _cancelling(listener: Callable[[Progress], object]) -> Callable[[Progress], None]:
    def listen(state: Progress) -> None:
        try:
            listener(state)
        except Exception as error:
            raise _Cancelled(error) from None

    return listen
