"""The contract of an algorithm plugin, and what the neighbour methods share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from metricspace.errors import ConfigError
from metricspace.plugin import Count, Number, Plugin

if TYPE_CHECKING:
    from metricspace.answer import Answer
    from metricspace.results.base import Result
    from metricspace.space import Space


class Algorithm(Plugin):
    """A computation on a metric space."""

    prunes: ClassVar[bool] = True
    """Whether the algorithm relies on the metric's axioms."""

    @abstractmethod
    def run(self, space: Space) -> Result:
        """Work on indices through `space`, and return a result."""

    def dispatch(self, space: Space) -> Result:
        """`run`, as the core calls it. One that prunes gets an `Increasing` distance's underlying metric."""
        if not self.prunes or space.underlying is None:
            return self.run(space)
        result = self.run(space.underlying)
        units = f"{space.metric.label()} is no metric, so distances are {space.underlying.metric.label()}"
        return replace(result, reason="; ".join(filter(None, (result.reason, units))))

    def require_metric(self, space: Space) -> None:
        """Refuse a bare function: pruning with a non-metric would be silently wrong."""
        if not space.metric.declared:
            raise ConfigError(
                f"{self.label()} relies on the triangle inequality, which a bare function does not promise; "
                "if yours is a metric, pass ms.metric(function)"
            )


class Searcher(ABC):
    """What a method builds on the points to answer new queries. Several threads may use it at once."""

    method: str = ""
    reason: str = ""

    @abstractmethod
    def search(self, space: Space, answer: Answer) -> None:
        """Fill `answer` for the queries of `space`."""

    def single(self, space: Space, answer: Answer) -> Callable[[], None] | None:
        """Optional: a quick `search` of one vector, called again each time that the core overwrites it."""
        return None


class NeighbourMethod(Algorithm):
    """Finds each point's k nearest neighbours or, given a radius, the pairs within it."""

    k: Count = Field(10, ge=1)
    """How many neighbours each point gets. The point itself is not one of them."""
    radius: Number | None = Field(None, ge=0)
    """In place of k: find the pairs that are at most this far apart."""
    ties: Literal["index", "any"] = "index"
    """Who wins a tie for the last place: the lowest index, or any point, which saves evaluations."""

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if self.radius is not None and "k" in self.model_fields_set:
            raise ValueError("give k or radius, not both")
        return self

    @abstractmethod
    def search(self, space: Space, answer: Answer) -> Mapping[str, Any] | None:
        """Fill `answer`, for two points or more. Return any details; integer arrays must hold indices."""

    def index(self, space: Space) -> Searcher:
        """Optional: prepare for new queries."""
        raise ConfigError(f"{self.label()} cannot answer new queries")

    def needs_axioms(self, space: Space) -> bool:
        """Whether the method would apply the triangle inequality here, not only the metric's own bounds."""
        return self.prunes

    def fill(self, space: Space, answer: Answer) -> Mapping[str, Any]:
        """`search`, as others call it: by way of the underlying metric, where the distance needs that."""
        from metricspace.increasing import search_beneath

        if self._goes_beneath(space):
            return search_beneath(self, space, answer)
        return self.search(space, answer) or {}

    def searcher(self, space: Space) -> Searcher:
        """`index`, likewise."""
        from metricspace.increasing import SearcherBeneath

        self._refuse_bare_function(space)
        return SearcherBeneath(self, space) if self._goes_beneath(space) else self.index(space)

    def _goes_beneath(self, space: Space) -> bool:
        return space.underlying is not None and self.needs_axioms(space)

    def _refuse_bare_function(self, space: Space) -> None:
        if self.prunes and space.underlying is None:
            self.require_metric(space)

    def dispatch(self, space: Space) -> Result:
        return self.run(space)

    def run(self, space: Space) -> Result:
        from metricspace.answer import Answer
        from metricspace.crowds import thin_crowds

        n = len(space)
        self._refuse_bare_function(space)
        if self.radius is not None:
            answer = Answer(space, radius=self.radius)
            return answer.result(details=self.fill(space, answer) if n > 1 else {})
        require_k(self.k, n, largest=n - 1)
        crowds = thin_crowds(space, self.k) if self.prunes else None
        if crowds:
            space = space.subset(crowds.kept)
        answer = Answer(space, k=self.k, any_ties=self.ties == "any")
        graph: Any = answer.result(details=self.fill(space, answer))
        return replace(graph, **crowds.restore(graph)) if crowds else graph


def require_k(k: int, n: int, *, largest: int) -> None:
    """Refuse a k that n points cannot supply."""
    if k > largest:
        raise ConfigError(f"k={k} is too large for n={n} points: the largest k allowed is {max(largest, 0)}")
