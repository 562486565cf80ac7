"""Evaluates each pair once, in O(n·k) memory. It is the oracle of every other method."""

from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.schedule import cut, rounds

_BLOCK = 512
_LONGEST_RUN = 4096
"""A checkpoint waits for the blocks that are running, so none should be long."""


@compiled.allocating
def _meet(
    meter: compiled.Meter,
    found: compiled.Collector,
    rows: tuple[int, int],
    columns: tuple[int, int],
    room: int,
) -> None:
    i, j = np.empty(room, np.int64), np.empty(room, np.int64)
    bounds, distances = np.full(room, np.inf), np.empty(room)
    count = 0
    for start in range(columns[0], columns[1], _BLOCK):
        for row in range(rows[0], rows[1]):
            for column in range(
                max(start, row + 1) if found.symmetric else start, min(start + _BLOCK, columns[1])
            ):
                i[count], j[count] = row, column
                count += 1
                if count == room:
                    _hand_over(meter, found, i, j, bounds, distances)
                    count = 0
    _hand_over(meter, found, i[:count], j, bounds, distances)


@compiled.jit
def _hand_over(
    meter: compiled.Meter,
    found: compiled.Collector,
    i: np.ndarray,
    j: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    compiled.evaluate(meter, i, j, bounds, out)
    for t in range(len(i)):
        compiled.collect(found, i[t], j[t], out[t])
    compiled.advance(meter, len(i))


def _blocks(space: ms.Space, answer: ms.Answer, cores: int) -> ms.Blocks:
    """A block is two runs of the points, or a run of queries with all the points."""
    n, own = len(space), space.queries is None
    room = max(int(space.meter["batch"]), space.breadth, 256)
    if own:
        runs = cut(n, max(min(8 * cores, 1 + n // 128) if cores > 1 else 1, min(n // _LONGEST_RUN, 1024)))
    else:
        runs = cut(space.rows, max(8 * cores, space.rows * n // _LONGEST_RUN**2))

    def task(meter: compiled.Meter, pair: tuple[int, int]) -> None:
        _meet(meter, answer.collector(), runs[pair[0]], runs[pair[1]] if own else (0, n), room)

    def positions(pairs: Any) -> np.ndarray:
        return np.concatenate([np.arange(*runs[run]) for run in np.unique(pairs)])

    schedule = rounds(len(runs)) if own else [[(run, run) for run in range(len(runs))]]
    return ms.Blocks(schedule, task, np.arange(space.rows), positions)


class _EveryPoint(ms.Searcher):
    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        with space.phase("search", total=space.rows * len(space)):
            ms.run_blocks(space, answer, _blocks)


class BruteForce(ms.NeighbourMethod):
    """Evaluate each pair once. It needs no promise from the metric but symmetry."""

    prunes: ClassVar[bool] = False

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        n = len(space)
        with space.phase("search", total=n * (n - 1) // 2):
            ms.run_blocks(space, answer, _blocks)

    def index(self, space: ms.Space) -> ms.Searcher:
        return _EveryPoint()
