"""`metricspace run`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import shared


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a YAML file",
        description="Run a YAML file that names a dataset, a metric, an algorithm and an output. "
        "Options take precedence over the file.",
    )
    parser.add_argument("config", metavar="CONFIG", help="the YAML file; its paths are relative to it")
    shared.add_set(parser)
    shared.add_output(parser, default="the file's output")
    parser.set_defaults(command=command)


def command(given: Namespace) -> int | None:
    from metricspace.runs.config import plan
    from metricspace.runs.runner import open_config

    document, origin = open_config(given.config)
    document = shared.with_settings(document, given.set)
    shared.carry_out(plan(document, **origin, **shared.options_of(given)))
    return None
