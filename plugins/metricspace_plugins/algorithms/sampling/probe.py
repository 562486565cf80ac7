"""Evaluates the metric between positions of a tree, and holds the sketch to its promise."""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.sampling.balls import Ball, inner_key, outer_key
from metricspace_plugins.algorithms.tile_join.frame import TILE, distance_of, narrow
from metricspace_plugins.algorithms.tile_join.tree import Tree

BATCH = 512


class Probe(NamedTuple):
    rows: np.ndarray
    """The row of the evaluated space at each position. Empty if that space is itself in the tree's order."""
    tight: bool
    whole: bool
    """Whether the sketch is of exact integers, so that it can prune ties."""
    pivots: np.ndarray
    table: np.ndarray
    """If the sketch is of distances to pivots: their rows, and each row's distances to them."""
    pairs: compiled.Batch


def new_pairs() -> compiled.Batch:
    size = BATCH + TILE
    return compiled.Batch(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size), np.empty(size))


@compiled.inline
def _row(probe: Probe, position: int) -> np.int64:
    return np.int64(simd.item(probe.rows, position) if len(probe.rows) else position)


@compiled.jit
def _check(meter: compiled.Meter, tree: Tree, probe: Probe, p: int, key: float, t: int) -> None:
    i, j, distance, margin = probe.pairs.i[t], probe.pairs.j[t], probe.pairs.out[t], tree.margins[p]
    if distance > probe.pairs.bounds[t]:
        return
    if probe.tight and key <= inner_key(meter, tree, 0.999 * distance, margin):
        compiled.refute(meter, i, j, -1, distance, narrow(tree.rule, distance_of(tree.rule, key), 0.0))
    if key > 1.001 * outer_key(meter, tree, distance, margin):
        witness, bound = (
            -1,
            0.0 if len(probe.table) else narrow(tree.rule, distance_of(tree.rule, key), margin),
        )
        for column in range(probe.table.shape[1]):
            if abs(probe.table[i, column] - probe.table[j, column]) > bound:
                witness, bound = probe.pivots[column], abs(probe.table[i, column] - probe.table[j, column])
        compiled.refute(meter, i, j, witness, distance, bound)


@compiled.jit
def measure(
    meter: compiled.Meter, tree: Tree, probe: Probe, ball: Ball, p: int, start: int, count: int, bound: float
) -> None:
    """Put in `pairs.out` the distances from position p to `count` of the listed points, from `start` on."""
    pairs, source = probe.pairs, _row(probe, p)
    for t in range(count):
        pairs.i[t], pairs.j[t], pairs.bounds[t] = (
            source,
            _row(probe, simd.item(ball.positions, start + t)),
            bound,
        )
    for column in range(len(probe.pivots)):
        if probe.pivots[column] == source:
            for t in range(count):
                pairs.out[t] = probe.table[pairs.j[t], column]
            return
    compiled.evaluate(meter, pairs.i[:count], pairs.j, pairs.bounds, pairs.out)
    # Where a distance is as cheap as its check, one in many shows a false sketch as surely.
    for t in range(0, count if count >= 16 or not meter.kernel else 0, 64 if meter.kernel else 1):
        _check(meter, tree, probe, p, np.float64(ball.keys[start + t]), t)
