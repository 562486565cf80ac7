"""The rule that every kNN sampling method applies, and the search for a k that gives a size.

Each point p is visited once, and added to the sample M if and only if

    d_{P,k}(p) ≤ threshold·(1 + ε)·d_{M,j−1}(p)  and  d_{M,j}(p) > 0

where j is `neighbour`. The paper has threshold = j = 2. The second condition keeps M from taking every copy
of a point. In greedy order the next point is the unvisited one with the largest *gap* d_{M,j−1}, with ties
to the lowest index. Gaps only shrink, so a point that fails the rule early would fail it at its turn too.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

import metricspace as ms

# Below a threshold of 2 there is no upper bound at all, so rounding must not push the rule under it.
_EPSILON = 1e-9
_DEFAULT_K = 20
_NEAR_ENOUGH = 0.98


class Rule(NamedTuple):
    """With k=1 every point is added, which gives the greedy permutation."""

    k: int
    neighbour: int
    factor: float
    """threshold·(1 + ε)."""
    start: int
    limit: int
    """Stop when this many points are chosen."""
    floor: float = -0.5
    """Stop when no gap is larger. A visited point has the gap −1."""


Sampler = Callable[[Rule], np.ndarray]
"""Gives the chosen indices, in order. It may be called with several values of k."""


def require_k(k: int, n: int) -> None:
    """Refuse a k that n points cannot supply. A point counts itself, so k may be n."""
    if k > n:
        raise ms.ConfigError(f"k={k} is too large for n={n} points: the largest k allowed is {n}")


def require_row(start: int, n: int) -> None:
    """Refuse a start that is no row."""
    if start >= n:
        raise ms.ConfigError(f"start={start} is not a row: there are n={n} points")


class SamplingMethod(ms.Algorithm):
    """Takes a kNN sample."""

    k: ms.Count | None = Field(None, ge=2)
    """The sample stands in for the distance to the k-th nearest point, counting itself. The default is 20."""
    size: ms.Count | None = Field(None, ge=2)
    """In place of k: find a k whose sample has at most this many points, and nearly so."""
    neighbour: ms.Count = Field(2, ge=2)
    """Which nearest point of the sample takes the place of the k-th of the input."""
    threshold: ms.Number = Field(2.0, ge=2)
    """A larger one keeps more points, tightens the upper bound and loosens the lower."""
    start: ms.Count = Field(0, ge=0)
    """The row that the greedy order starts from."""
    verify: StrictBool = False
    """Whether to measure the bounds at every point, and report them in the details."""

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if self.k and self.size:
            raise ValueError("give k or size, not both")
        if self.neighbour > (most := self.size or self.k or _DEFAULT_K):
            raise ValueError(
                f"neighbour={self.neighbour} is larger than {'size' if self.size else 'k'}={most}"
            )
        return self

    @abstractmethod
    def sampler(self, space: ms.Space) -> tuple[Sampler, str]:
        """Prepare for one or more runs. Also return a word on how they will go, if there was a choice."""

    def run(self, space: ms.Space) -> ms.Sample:
        n, k = len(space), self.neighbour if self.size else self.k or _DEFAULT_K
        require_k(k, n)
        require_row(self.start, n)
        ms.require_room(8 * n * self.neighbour, f"neighbour={self.neighbour} for {n:,} points", "lower it")
        rule = Rule(k, self.neighbour, self.threshold * (1 + _EPSILON), self.start, n)
        sampler, reason = self.sampler(space)
        k, indices = _fit(sampler, rule, self.size) if self.size and self.size < n else (k, sampler(rule))
        sample = ms.Sample.of(space, indices, k=k, neighbour=self.neighbour, threshold=self.threshold)
        return replace(sample, reason=reason, details=asdict(sample.verify()) if self.verify else {})


def _fit(sampler: Sampler, rule: Rule, size: int) -> tuple[int, np.ndarray]:
    """The k of the largest sample found within `size`. Sizes fall about as 1/k, but not monotonically."""
    n = rule.limit
    too_small, large_enough = rule.k - 1, n + 1
    best: tuple[int, np.ndarray] | None = None
    k, trials = 8.0 * n / size, 0
    while large_enough - too_small > 1:
        k = min(max(round(k), too_small + 1), large_enough - 1)
        indices = sampler(rule._replace(k=k, limit=min(n, 4 * size)))
        if len(indices) > size:
            too_small = k
        else:
            large_enough = k
            if best is None or len(indices) >= len(best[1]):
                best = k, indices
            # So narrow a bracket holds only noise, or a jump in the size.
            if len(indices) >= _NEAR_ENOUGH * size or too_small > 0.995 * large_enough:
                break
        trials += 1
        k *= len(indices) / ((1 + _NEAR_ENOUGH) / 2 * size)
        if trials > 3 or not too_small < k < large_enough:
            k = math.sqrt(too_small * large_enough)
    if best is None:
        raise ms.ConfigError(
            f"no kNN sample has only {size:,} points: even k=n={n:,} keeps {len(indices):,} or more, "
            "since the points are all about equally far apart. Raise size, or use greedy_permutation"
        )
    return best
