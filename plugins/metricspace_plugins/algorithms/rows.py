"""Whole rows of distances, for where no bound helps."""

from functools import partial

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd

LONGEST_LIST = 128
"""A k-best list costs k² to fill, so past this k it is better to select from unsorted distances."""
_BATCH = 256
_ROWS_A_TASK = 16


@compiled.jit
def fill_row(meter: compiled.Meter, p: int, itself: int, bound: float, row: np.ndarray) -> None:
    """The distances from p to every point. That to `itself`, unless this is −1, is 0 without asking."""
    sources, points = simd.scratch(np.int64, _BATCH), simd.scratch(np.int64, _BATCH)
    bounds = simd.scratch(np.float64, _BATCH)
    start = 0
    while start < len(row):
        if start == itself:
            row[start] = 0.0
            start += 1
        count = min(_BATCH, (itself if start < itself else len(row)) - start)
        for t in range(count):
            sources[t], points[t], bounds[t] = p, start + t, bound
        compiled.evaluate(meter, sources[:count], points, bounds, row[start:])
        start += count
    compiled.advance(meter, 1)


def ranked(space: ms.Space, ranks: np.ndarray) -> np.ndarray:
    """By whole rows: for each point or query, d_{P,k} for each k of `ranks`."""
    with space.phase("radii", total=space.rows):
        parts = ms.map_blocks(space, partial(_rank_rows, ranks), range(0, space.rows, _ROWS_A_TASK))
    return np.concatenate(parts)


def _rank_rows(ranks: np.ndarray, space: ms.Space, meter: compiled.Meter, first: int) -> np.ndarray:
    rows = np.arange(first, min(first + _ROWS_A_TASK, space.rows))
    selves = rows if space.queries is None else np.full(len(rows), -1)
    if space.query_numbers is not None and space.numbers is None:
        selves = space.query_numbers[rows]
    out, row = np.empty((len(rows), len(ranks))), np.empty(len(space))
    for at, p in enumerate(rows.tolist()):
        fill_row(meter, p, int(selves[at]), np.inf, row)
        if len(ranks) == 1:
            row.partition(ranks[0] - 1)
        else:
            row.sort()
        out[at] = row[ranks - 1]
    return out
