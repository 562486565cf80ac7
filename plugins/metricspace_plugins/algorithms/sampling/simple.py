"""Algorithm 1 of the paper, in any order. It needs no promise from the metric, and checks the others."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

import metricspace as ms
from metricspace_plugins.algorithms.sampling.rule import Rule, Sampler, SamplingMethod

_ORDERS = ("greedy", "index", "random", "radius")


def _name_or_rows(order: Any) -> Any:
    if isinstance(order, str) and order in _ORDERS:
        return order
    rows = np.asarray(order)
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise ValueError(f"should be a list of row numbers, or one of {', '.join(_ORDERS)}")
    return tuple(rows.tolist())


Order = Annotated[
    Literal["greedy", "index", "random", "radius"] | tuple[int, ...], BeforeValidator(_name_or_rows)
]


class KnnSampleSimple(SamplingMethod):
    """A kNN sample by the paper's Algorithm 1, visiting the points in any order."""

    order: Order = "greedy"
    """greedy, index, random, radius (the densest first), or every row number once."""

    @model_validator(mode="after")
    def _one_beginning(self) -> Self:
        if self.start and self.order != "greedy":
            raise ValueError("start belongs to the greedy order")
        return self

    def sampler(self, space: ms.Space) -> tuple[Sampler, str]:
        if isinstance(self.order, tuple) and sorted(self.order) != list(range(len(space))):
            raise ms.ConfigError(f"order must hold each of the rows 0 to {len(space) - 1} once")
        return partial(self._sample, space), ""

    def _sample(self, space: ms.Space, rule: Rule) -> np.ndarray:
        with space.phase("radii"):
            radii = space.solve("kth_distance", k=rule.k).distances
        # nearest[p, i] is d_{M,i+1}(p). It is kept up to date only while p may yet be added.
        nearest = np.full((len(space), rule.neighbour), np.inf)
        eligible = np.ones(len(space), bool)
        sample: list[int] = []
        with space.phase("sample"):
            for p in self._visits(space, radii, nearest[:, -2], eligible):
                if eligible[p]:
                    sample.append(p)
                    eligible[p] = False
                    others = np.flatnonzero(eligible)
                    merged = np.column_stack([nearest[others], space.distances(p, others)])
                    nearest[others] = np.sort(merged, axis=1)[:, :-1]
                    eligible &= (radii <= rule.factor * nearest[:, -2]) & (nearest[:, -1] > 0)
                    if len(sample) == rule.limit:
                        break
        return np.array(sample, np.int64)

    def _visits(
        self, space: ms.Space, radii: np.ndarray, gaps: np.ndarray, eligible: np.ndarray
    ) -> Iterable[int]:
        match self.order:
            case "greedy":
                return _farthest_first(self.start, gaps, eligible)
            case "index":
                return range(len(space))
            case "random":
                return space.random().permutation(len(space)).tolist()
            case "radius":
                return np.argsort(radii, kind="stable").tolist()
        return self.order


def _farthest_first(start: int, gaps: np.ndarray, eligible: np.ndarray) -> Iterator[int]:
    """Reads the arrays afresh at each step, as the caller changes them."""
    yield start
    while eligible.any():
        yield int(np.where(eligible, gaps, -1).argmax())
