"""The `metricspace` command.

Each command is a module with `add(commands)`, which declares its options and its `command` function. A module
imports what is heavy inside that function, so that `--help` stays quick.
"""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from metricspace.cli import terminal
from metricspace.errors import MetricSpaceError

_COMMANDS = ("run", "knn", "within", "sample", "report", "export", "check", "plugins", "schema")

_EXAMPLES = """examples:
  metricspace knn words.txt -k 10
  metricspace within places.csv --metric haversine --radius 5 -o near.csv
  metricspace sample points.npy -k 20 -o runs/sample
  metricspace run run.yaml"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("metricspace", version("metricspace-knn"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="metricspace",
        description="Exact nearest neighbours and kNN sampling for any objects under any metric.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"{__name__}.{name}").add(commands)
    for command in commands.choices.values():
        command.add_argument("-q", "--quiet", action="store_true", help="print no progress or summary")
        command.add_argument("--traceback", action="store_true", help="show where in the code an error arose")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    given = _parser().parse_args(arguments)
    try:
        with terminal.ending_on_signals(), terminal.speaking(quiet=given.quiet):
            status = given.command(given) or 0
            sys.stdout.flush()
            return status
    except BrokenPipeError:
        # The reader, such as `head`, has enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if given.traceback:
            raise
        terminal.say(f"metricspace: error: {_explain(error)}")
        return 1


def program() -> int:
    """`main`, in a process of its own."""
    # Most objects are those of the imports, and searching them for garbage would take a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def _explain(error: Exception) -> str:
    if isinstance(error, MetricSpaceError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    return f"{type(error).__name__}: {error} (--traceback shows where)"
