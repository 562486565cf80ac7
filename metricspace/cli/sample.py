"""`metricspace sample`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import shared, terminal
from metricspace.errors import ConfigError


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "sample",
        help="choose points that stand in for the whole",
        description="Choose a sample that follows the density of the points in a file. "
        "The table has the chosen rows, with all their columns, in the order chosen.",
    )
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("-k", type=int, help="a larger k keeps fewer: about 6n/k in 2-D; by default 20")
    amount.add_argument("--size", type=int, metavar="N", help="in place of k: the most points to choose")
    parser.add_argument(
        "--verify", action="store_const", const=True, help="measure the bounds that the sample guarantees"
    )
    shared.add_algorithm(parser, "knn_sample")
    shared.add_input(parser)
    shared.add_output(parser)
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    from metricspace.algorithm import NeighbourMethod
    from metricspace.registry import installed

    if not given.algorithm.startswith("{") and issubclass(
        installed().find("algorithm", given.algorithm), NeighbourMethod
    ):
        raise ConfigError(f"{given.algorithm} finds neighbours; use the command knn or within")
    sample = shared.answer(given, k=given.k, size=given.size, verify=given.verify)
    if given.verify:
        terminal.say("verified: " + ", ".join(f"{key}={value}" for key, value in sample.details.items()))
