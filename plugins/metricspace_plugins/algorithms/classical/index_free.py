"""All-k-NN without an index: Section 3 of Chávez, Ludueña and Reyes, "Solving All-k-Nearest Neighbor Problem
without an Index".

The paper's x_i is the `support`, and its x_j1, the element being solved, is the `element`. Its "estimate" of
the distance from the element to a candidate is the `bound` |d(support, candidate) − d(support, element)|.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.classical.distance_cache import (
    DistanceCache,
    distance_cache,
    recall_or_evaluate,
)
from metricspace_plugins.algorithms.classical.shortlist import (
    Shortlist,
    consider,
    flush,
    in_reach,
    report,
    shortlist,
)


class _Support(NamedTuple):
    """An element, and the other n − 1 in order of their distance to it."""

    point: int
    others: np.ndarray
    distances: np.ndarray


class _Former(NamedTuple):
    """Beyond the paper: the latest former supports, and a column of distances to each."""

    points: np.ndarray
    distances: np.ndarray


class IndexFree(ms.NeighbourMethod):
    """The method of Chávez, Ludueña and Reyes: one support at a time bounds the distances of the others."""

    alpha: ms.Number = Field(0.1, ge=0)
    """The support is replaced once fewer elements than this are discarded. Below 1 it is a fraction of n."""
    support: Literal["random", "farthest", "outermost"] = "random"
    """Which unsolved element is the next support: any, as in the paper; the farthest from its nearest former
    support; or the one with the largest sum of distances to them."""
    former_supports: ms.Count = Field(0, ge=0)
    """How many former supports still help to discard. Each takes 8 bytes for each point."""
    cache: ms.Count = Field(0, ge=0)
    """How many distances are kept, so that the other end need not evaluate them. Each takes 16 bytes."""

    def search(self, space: ms.Space, answer: ms.Answer) -> dict[str, Any]:
        supports: list[int] = []
        solved_after: list[int] = []

        def solve_all(meter: compiled.Meter) -> None:
            n = len(space)
            alpha = self.alpha * n if self.alpha < 1 else self.alpha
            solved, remoteness = np.zeros(n, bool), np.zeros(n)
            found, waiting = answer.collector(), shortlist(distance_cache(self.cache, solved))
            former = _no_former_supports(n, min(self.former_supports, n))
            for point in self._choose_supports(space.random(), solved, remoteness):
                row = _distances_from(meter, waiting.cache, point)
                _use_support(meter, found, waiting, _sorted(point, row), former, solved, alpha)
                if len(former.points):
                    column = len(supports) % len(former.points)
                    former.points[column], former.distances[:, column] = point, row
                if self.support == "outermost" or not supports:
                    remoteness += row
                elif self.support == "farthest":
                    np.minimum(remoteness, row, out=remoteness)
                supports.append(point)
                solved_after.append(int(np.count_nonzero(solved)))

        with space.phase("search", total=len(space)):
            space.call(solve_all)
        return {"supports": np.array(supports, np.int64), "solved": solved_after}

    def _choose_supports(
        self, random: np.random.Generator, solved: np.ndarray, remoteness: np.ndarray
    ) -> Iterator[int]:
        """Unsolved elements, until there is none. The caller updates both arrays in between."""
        if self.support == "random":
            yield from (point for point in random.permutation(len(solved)).tolist() if not solved[point])
        else:
            yield int(random.integers(len(solved)))
            while not solved.all():
                yield int(np.where(solved, -1.0, remoteness).argmax())


@compiled.jit
def _use_support(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    support: _Support,
    former: _Former,
    solved: np.ndarray,
    alpha: float,
) -> None:
    """Solve the support, and then the others, nearest first, until one discards fewer than `alpha`."""
    for position in range(len(support.others)):
        report(found, support.point, support.others[position], support.distances[position])
    solved[support.point] = True
    compiled.advance(meter, 1)
    for position in range(len(support.others)):
        if not solved[support.others[position]]:
            discarded = _solve(meter, found, waiting, support, former, position)
            solved[support.others[position]] = True
            compiled.advance(meter, 1)
            if discarded < alpha:
                return


@compiled.inline
def _solve(
    meter: compiled.Meter,
    found: compiled.Collector,
    waiting: Shortlist,
    support: _Support,
    former: _Former,
    position: int,
) -> int:
    """Solve the element at `position` of the support's row. Returns how many others it discarded."""
    element, to_support = support.others[position], support.distances[position]
    size, k = len(support.others), found.indices.shape[1]
    report(found, element, support.point, to_support)
    below, above = position - 1, max(position + 1, k)
    screened = compared = 0
    for step in range(size):
        if step < k:
            # The support's own neighbours give the first covering radius.
            at = step
            if at == position:
                continue
            bound = compiled.lower_bound(meter, to_support, support.distances[at])
        else:
            # The rest go by ascending bound, which is outward from the element in the support's row.
            downward = _bound_at(meter, support, to_support, below) if below >= k else np.inf
            upward = _bound_at(meter, support, to_support, above) if above < size else np.inf
            bound, down = min(downward, upward), downward < upward
            if bound == np.inf or not in_reach(found, element, bound):
                break
            at, below, above = (below if down else above), below - down, above + (not down)
        candidate, witness = support.others[at], support.point
        for column in range(len(former.points)):
            a, b = former.distances[element, column], former.distances[candidate, column]
            if compiled.lower_bound(meter, a, b) > bound:
                bound, witness = compiled.lower_bound(meter, a, b), former.points[column]
        screened += 1
        compared += consider(meter, found, waiting, element, candidate, bound, witness)
    flush(meter, found, waiting, element)
    compiled.screen(meter, screened)
    return size - 1 - compared


@compiled.inline
def _bound_at(meter: compiled.Meter, support: _Support, to_support: float, position: int) -> float:
    return compiled.lower_bound(meter, to_support, compiled.simd.item(support.distances, position))


def _distances_from(meter: compiled.Meter, cache: DistanceCache, point: int) -> np.ndarray:
    """The support's n − 1 distances, and 0 for itself."""
    others = np.arange(len(cache.solved) - 1)
    others[point:] += 1
    row = np.empty(len(others) + 1)
    if len(cache.pairs):
        recall_or_evaluate(meter, cache, point, others, row)
    else:
        compiled.evaluate(meter, np.full(len(others), point), others, np.full(len(others), np.inf), row)
    row[point + 1 :], row[point] = row[point:-1], 0.0
    return row


def _sorted(point: int, row: np.ndarray) -> _Support:
    """Ties go by index, so that counts repeat on every processor. A stable sort is several times slower."""
    order = np.argsort(row)
    distances = row[order]
    if not (rises := distances[1:] > distances[:-1]).all():
        order[1:] |= np.cumsum(rises) << 32
        order = np.sort(order) & 0xFFFFFFFF
    return _Support(point, order[order != point], distances[1:])


def _no_former_supports(n: int, room: int) -> _Former:
    """Columns of zeros, which bound nothing."""
    ms.require_room(8 * n * room, f"the distances to {room:,} former supports", "lower former_supports")
    return _Former(np.zeros(room, np.int64), np.zeros((n, room)))
