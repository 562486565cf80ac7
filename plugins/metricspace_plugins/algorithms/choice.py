"""Chooses a neighbour method from what the metric offers, never from a timing, so that counts repeat."""

import logging
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field

import metricspace as ms

_log = logging.getLogger("metricspace")


def _choose(space: ms.Space, *, for_queries: bool = False) -> tuple[str, str]:
    """A method's name, and why."""
    if space.scan:
        return "tile_join", "the metric scans whole tiles in vector registers"
    if space.sketch and (not for_queries or space.sketches_alone()):
        return "tile_join", "the metric has a sketch, which filters pairs far faster than it evaluates them"
    if not space.metric.declared and space.underlying is None:
        _log.info(
            "a bare function gets brute force; if it is a metric, ms.metric(function) prunes most pairs"
        )
        return "brute_force", "a bare function promises nothing, so no pair can be skipped"
    if space.kernel is None:
        return "pivot_join", "the metric is written in Python, so each evaluation saved counts"
    if not space.is_compiled:
        return "pivot_join", "a ledger keeps every distance, so each evaluation saved counts"
    if space.sketch:
        return "pivot_join", "the metric's sketch depends on the other points, so queries cannot use it"
    return "tile_join", "the metric is compiled, and its distances to a few pivots serve as a sketch"


class AllKnn(ms.NeighbourMethod):
    """Each point's k nearest neighbours, by the method that suits the metric and the data."""

    prunes: ClassVar[bool] = False

    def run(self, space: ms.Space) -> Any:
        # With fewer than two points there is nothing to choose from, and any method says what is wrong.
        name, reason = _choose(space) if len(space) > 1 else ("brute_force", "there is no pair")
        question = {key: getattr(self, key) for key in self.model_fields_set}
        return replace(space.solve(name, **question), reason=reason)

    def search(self, space: ms.Space, answer: ms.Answer) -> Any:
        return space.execution.options.plugins.create("algorithm", _choose(space)[0]).fill(space, answer)

    def index(self, space: ms.Space) -> ms.Searcher:
        name, reason = _choose(space, for_queries=True)
        searcher: ms.Searcher = space.execution.options.plugins.create("algorithm", name).searcher(space)
        searcher.method, searcher.reason = name, reason
        return searcher


class Within(AllKnn):
    """The pairs within a radius, by the method that suits the metric and the data."""

    radius: ms.Number = Field(ge=0)
    """Pairs at most this far apart are reported."""
