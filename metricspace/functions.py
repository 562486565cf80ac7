"""Plain Python functions as metrics."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from metricspace.metrics import TOLERANCE, Metric
from metricspace.plugin import Number, Plugin


class Promises(Plugin):
    """What the user says of a function."""

    declared: bool = False
    hilbert: bool = False
    tolerance: Number = Field(TOLERANCE, ge=0, lt=0.1)
    version: str | int = 1


class Function(Metric):
    """A function of two points, with what its user promises of it."""

    function: Callable[[Any, Any], Any]
    promises: Promises = Promises()

    def distance(self, a: Any, b: Any) -> Any:
        return self.function(a, b)

    @property
    def declared(self) -> bool:  # type: ignore[override]
        return self.promises.declared

    @property
    def hilbert(self) -> bool:  # type: ignore[override]
        return self.promises.hilbert

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return self.promises.tolerance

    @property
    def version(self) -> str | int:  # type: ignore[override]
        return self.promises.version


def metric(
    function: Callable[[Any, Any], Any],
    *,
    hilbert: bool = False,
    tolerance: float = TOLERANCE,
    version: str | int = 1,
) -> Metric:
    """Promise that `function` is a metric, so that most pairs need never be evaluated.

    `hilbert` promises that the space embeds in Hilbert space, as Euclidean and Jensen-Shannon distances do
    and edit and Manhattan distances do not. `tolerance` bounds the function's relative rounding error.
    A ledger of another `version` is refused.
    """
    said = {"declared": True, "hilbert": hilbert, "tolerance": tolerance, "version": version}
    promises = Promises.create(said, place="metric")
    return Function.create({"function": function, "promises": promises}, place="metric")
