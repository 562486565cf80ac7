"""`metricspace run`."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from metricspace.cli import shared, terminal


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a YAML file",
        description="Run a YAML file that names a dataset, a metric, an algorithm and an output. "
        "Options take precedence over the file.",
    )
    parser.add_argument("config", metavar="CONFIG", help="the YAML file; its paths are relative to it")
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="validate, and estimate evaluations, time and memory from samples",
    )
    shared.add_set(parser)
    shared.add_output(parser, default="the file's output")
    parser.set_defaults(command=command)


def command(given: Namespace) -> int | None:
    from metricspace.runs.config import plan
    from metricspace.runs.runner import open_config
    from metricspace.sweeps.grid import is_sweep

    document, origin = open_config(given.config)
    if is_sweep(document):
        return _sweep(document, origin, given)
    document = shared.with_settings(document, given.set)
    job = plan(document, **origin, **shared.options_of(given))
    if given.dry_run:
        from metricspace.runs.forecast import forecast

        print(forecast(job))
    else:
        shared.carry_out(job)
    return None


def _sweep(document: Any, origin: dict[str, Any], given: Namespace) -> int:
    from metricspace.sweeps.job import SweepJob

    adjust = partial(shared.with_settings, settings=given.set)
    job = SweepJob(document, **origin, adjust=adjust, **shared.options_of(given))
    if given.dry_run:
        print(f"the sweep's {len(job.cells):,} cells are valid; only a single run's cost can be estimated")
        return 0
    sweep = job.perform()
    if job.config.output is None:
        sweep.write_table(sys.stdout.buffer, escape_formulas=job.config.escape_formulas)
    elif not given.quiet:
        terminal.say(f"wrote {job.config.output}")
    if sweep.failed:
        terminal.say(f"metricspace: error: {len(sweep.failed):,} of {len(sweep.rows):,} cells failed")
    return 1 if sweep.failed else 0
