"""`metricspace check`."""

from argparse import Namespace
from typing import Any

from metricspace.cli import shared


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="test a metric on your own points",
        description="Test, on the points in a file, that a metric keeps its promises: the axioms, and that "
        "its fast paths agree with its definition. The status is 1 if it does not.",
    )
    shared.add_input(parser)
    parser.add_argument("--seed", type=int, metavar="N", help="seeds the choice of points; by default 0")
    parser.set_defaults(command=command)


def command(given: Namespace) -> int:
    import metricspace as ms
    from metricspace.runs.config import plan
    from metricspace.runs.runner import naming_places, read

    job = plan(shared.document_of(given, "brute_force"), place="options", seed=given.seed)
    data, metric = read(job)
    with naming_places(data):
        report = ms.check_metric(metric, data.points, seed=job.options.seed)
    print(report)
    return 0 if report.ok else 1
