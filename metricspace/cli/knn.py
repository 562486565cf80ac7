"""`metricspace knn`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import shared


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "knn",
        help="find each point's k nearest neighbours",
        description="Find the exact k nearest neighbours of every point in a file. "
        "The table has k rows for each point, nearest first: source, target, distance.",
    )
    parser.add_argument("-k", type=int, help="how many neighbours each point gets; by default 10")
    parser.add_argument(
        "--ties", choices=["index", "any"], help="who wins a tie for last place; any saves evaluations"
    )
    shared.add_algorithm(parser, "all_knn")
    shared.add_input(parser)
    shared.add_output(parser)
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    shared.answer(given, k=given.k, ties=given.ties)
