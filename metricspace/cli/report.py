"""`metricspace report`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import terminal


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "report",
        help="describe a run or a sweep in one HTML page",
        description="Write one self-contained HTML page about a run or a sweep: its cost, and what it found.",
    )
    parser.add_argument("folder", metavar="RUN", help="the output folder of the run or sweep")
    parser.add_argument("-o", "--output", metavar="PAGE", help="by default RUN/report.html")
    parser.add_argument("--overwrite", action="store_true", help="replace a file at PAGE")
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    from metricspace.display.report import report

    path = report(given.folder, given.output, overwrite=given.overwrite)
    if not given.quiet:
        terminal.say(f"wrote {path}")
