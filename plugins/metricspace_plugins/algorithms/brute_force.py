"""Evaluates each pair once, in O(n·k) memory. It is the oracle of every other method."""

from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.schedule import cut, rounds

_BLOCK = 512


@compiled.allocating
def _meet(
    meter: compiled.Meter, found: compiled.Collector, rows: tuple[int, int], columns: tuple[int, int]
) -> None:
    room = max(meter.batch, 256)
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


class _EveryPoint(ms.Searcher):
    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        def task(meter: compiled.Meter, rows: tuple[int, int]) -> None:
            _meet(meter, answer.collector(), rows, (0, len(space)))

        with space.phase("search", total=space.rows * len(space)):
            space.map(task, cut(space.rows, 8 * space.workers))


class BruteForce(ms.NeighbourMethod):
    """Evaluate each pair once. It needs no promise from the metric but symmetry."""

    prunes: ClassVar[bool] = False

    def search(self, space: ms.Space, answer: ms.Answer) -> None:
        n = len(space)
        blocks = cut(n, min(8 * space.workers, 1 + n // 128) if space.workers > 1 else 1)

        def task(meter: compiled.Meter, pair: Any) -> None:
            _meet(meter, answer.collector(), blocks[pair[0]], blocks[pair[1]])

        with space.phase("search", total=n * (n - 1) // 2):
            for pairs in rounds(len(blocks)):
                space.map(task, pairs)

    def index(self, space: ms.Space) -> ms.Searcher:
        return _EveryPoint()
