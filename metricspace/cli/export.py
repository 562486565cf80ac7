"""`metricspace export`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from metricspace.cli import terminal
from metricspace.errors import ConfigError
from metricspace.runs.formats import WRITERS


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "export",
        help="write a run's neighbours as Parquet, Matrix Market or GraphML",
        description="Write the neighbours that a run found to a file for another program.",
    )
    parser.add_argument("folder", metavar="RUN", help="the output folder of the run")
    parser.add_argument(
        "file", metavar="FILE", help=f"its extension chooses the format: {', '.join(WRITERS)}"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a file at FILE")
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    from metricspace.results.edges import Edges
    from metricspace.runs.storage import load

    if not (writer := WRITERS.get(Path(given.file).suffix.lower())):
        raise ConfigError(f"{given.file} must end in one of {', '.join(WRITERS)}")
    if not isinstance(result := load(given.folder), Edges):
        raise ConfigError(f"{given.folder} holds a {type(result).__name__}; only neighbours can be exported")
    getattr(result, writer)(given.file, overwrite=given.overwrite)
    if not given.quiet:
        terminal.say(f"wrote {given.file}")
