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
    parser.add_argument(
        "folder", metavar="RUN", help="the output folder of the run, or a ledger, which also goes to .csv"
    )
    parser.add_argument(
        "file", metavar="FILE", help=f"its extension chooses the format: {', '.join(WRITERS)}"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a file at FILE")
    parser.set_defaults(command=command)


def _export_ledger(given: Namespace) -> None:
    from pyarrow import csv, parquet

    from metricspace.atomic import whole_file
    from metricspace.ledger.book import read_ledger

    writers = {".csv": csv.write_csv, ".parquet": parquet.write_table}
    if not (write := writers.get(Path(given.file).suffix.lower())):
        raise ConfigError(f"for a ledger, {given.file} must end in {' or '.join(writers)}")
    with whole_file(given.file, overwrite=given.overwrite) as path:
        write(read_ledger(given.folder), path)


def command(given: Namespace) -> None:
    from metricspace.results.edges import Edges
    from metricspace.runs.storage import load

    if Path(given.folder, "ledger.json").exists():
        _export_ledger(given)
    elif not (writer := WRITERS.get(Path(given.file).suffix.lower())):
        raise ConfigError(f"{given.file} must end in one of {', '.join(WRITERS)}")
    elif not isinstance(result := load(given.folder), Edges):
        raise ConfigError(f"{given.folder} holds a {type(result).__name__}; only neighbours can be exported")
    else:
        getattr(result, writer)(given.file, overwrite=given.overwrite)
    if not given.quiet:
        terminal.say(f"wrote {given.file}")
