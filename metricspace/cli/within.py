"""`metricspace within`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import shared


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "within",
        help="find all pairs within a radius",
        description="Find every pair of points in a file that are at most a radius apart. "
        "The table has each pair once: source, target, distance.",
    )
    parser.add_argument("-r", "--radius", type=float, required=True, metavar="R", help="the largest distance")
    shared.add_algorithm(parser, "within")
    shared.add_input(parser)
    shared.add_output(parser)
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    shared.answer(given, radius=given.radius)
