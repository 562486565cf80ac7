"""The product's errors. Each message names the cause and the place."""

from collections.abc import Iterable
from difflib import get_close_matches


class MetricSpaceError(Exception):
    """The base of every error that metricspace raises on purpose."""


class InputError(MetricSpaceError, ValueError):
    """The points, or a file, cannot be used."""


class PointError(InputError):
    """One point cannot be used."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"row {self.row} {self.problem}"


class ConfigError(MetricSpaceError, ValueError):
    """A name or a parameter is wrong."""


class TooLargeError(MetricSpaceError, ValueError):
    """The input or the answer is past a stated limit."""


class PluginError(MetricSpaceError):
    """A plugin is broken, or two provide one name."""


class MetricError(MetricSpaceError, ValueError):
    """The metric raised, or returned something that is no distance."""


class NotAMetricError(MetricError):
    """A distance contradicts a bound that the metric promised."""


class BudgetExceeded(MetricSpaceError):
    """The run needs more evaluations than its budget."""


class LedgerError(MetricSpaceError):
    """A ledger cannot be read or written, or does not fit the run."""


class LedgerMismatch(LedgerError, ValueError):
    """A ledger was made by another metric, or for other points."""


class WorkerError(MetricSpaceError):
    """Worker processes keep dying, or a cluster is gone."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or else all of them."""
    names = {name.lower(): name for name in sorted(choices)}
    if near := get_close_matches(word.lower(), names, n=1):
        return f"did you mean {names[near[0]]!r}?"
    return f"choose from {', '.join(names.values())}" if names else "there are none"
