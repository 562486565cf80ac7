"""Balls in the tree of a sketch: the tiles that one meets, and how many points it holds.

Nothing here evaluates the metric. Radii are keys, as the tree stores them.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE, accumulate, distance_of, key_of, widen
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import Tree, child_keys, tile_keys

TREE_DIMENSIONS = 16
"""With more coordinates than this, a tree prunes too little to pay for cheap distances."""
LANES = np.arange(TILE, dtype=np.int32)

# A sketch's reach may be rounded up a little, which is safe only for an outer radius.
_SHORT_OF_REACH = 1 - 1e-6
_WIDER = 1.4


class Ball(NamedTuple):
    """One thread's room for a ball."""

    centre: np.ndarray
    queue: np.ndarray
    """Nodes and tiles that a walk has yet to open."""
    keys: np.ndarray
    positions: np.ndarray
    """The points that were last listed."""


def new_ball(tree: Tree) -> Ball:
    padded, dtype = (len(tree.tiles) + 1) * TILE, tree.tiles.dtype
    queue = np.empty(len(tree.tiles) + len(tree.lows) + 2 * FAN, np.int32)
    return Ball(
        np.empty(tree.tiles.shape[1], dtype), queue, np.empty(padded, dtype), np.empty(padded, np.int32)
    )


@compiled.inline
def outer_key(meter: compiled.Meter, tree: Tree, radius: float, margin: float) -> float:
    """No point with a larger key is within `radius` by the metric."""
    return key_of(tree.rule, widen(tree.rule, compiled.reach_of(meter, radius), margin))


@compiled.inline
def inner_key(meter: compiled.Meter, tree: Tree, radius: float, margin: float) -> float:
    """If the sketch is tight, every point with at most this key is within `radius` by the metric."""
    reach = compiled.reach_of(meter, radius * (1 - 6 * meter.tolerance) - 6 * meter.noise)
    stored = reach * _SHORT_OF_REACH * tree.rule.scale / tree.rule.growth - margin
    return key_of(tree.rule, stored) if stored > 0 else -1.0


@compiled.inline
def _enqueue(ball: Ball, end: int, node: int, children: Any) -> int:
    return end + simd.store_selected(ball.queue, end, simd.load(LANES, 0, FAN) + node * FAN, children)


@compiled.inline
def tiles_within(tree: Tree, ball: Ball, key: float, own_keys: np.ndarray) -> int:
    """Start the queue with the tiles within `key` of the centre, or within their own. Says how many."""
    start = len(tree.tiles) + FAN
    ball.queue[start], end = 0, start + 1
    for level in range(len(tree.levels) - 1, -1, -1):
        stop, end = end, end if level else 0
        for at in range(start, stop):
            node = simd.item(ball.queue, at)
            number = simd.item(tree.levels, level) + node
            limits = (
                simd.load(own_keys, number * FAN, FAN) if len(own_keys) else simd.splat(key, own_keys, FAN)
            )
            end = _enqueue(ball, end, node, child_keys(tree, number, ball.centre) <= limits)
        start = stop
    return end


@compiled.inline
def _far_keys(tree: Tree, node: int, point: np.ndarray) -> Any:
    """The key from a point to the farthest corner of each child's box."""
    keys = simd.splat(0.0, point, FAN)
    for column in range(len(point)):
        at = (node * len(point) + column) * FAN
        below, above = simd.load(tree.lows, at, FAN), simd.load(tree.highs, at, FAN)
        keys = accumulate(tree.rule.norm, keys, simd.maximum(point[column] - below, above - point[column]))
    return keys


@compiled.jit
def count(
    meter: compiled.Meter, tree: Tree, ball: Ball, inner: float, outer: float, k: int
) -> tuple[int, int]:
    """How many points are within each of two keys of the centre. It stops once k are within the inner.

    A subtree that lies inside counts by its size, so the work follows the ball's rim and not its content.
    """
    ball.queue[0], start, end, inside = 0, 0, 1, 0
    for level in range(len(tree.levels) - 1, -1, -1):
        stop, size = end, TILE * FAN**level
        for at in range(start, stop):
            node = simd.item(ball.queue, at)
            number = simd.item(tree.levels, level) + node
            met = child_keys(tree, number, ball.centre) <= outer
            if size < k:
                whole = simd.load(LANES, 0, FAN) < min(FAN, len(tree.order) // size - node * FAN)
                whole &= _far_keys(tree, number, ball.centre) <= inner
                inside += size * simd.popcount(simd.bits(whole))
                met &= ~whole
            end = _enqueue(ball, end, node, met)
            if inside >= k:
                return inside, inside
        start = stop
    within, at = inside, start
    while at < end and inside < k:
        keys = tile_keys(tree, simd.item(ball.queue, at), ball.centre)
        inside += simd.popcount(simd.bits(keys <= inner))
        within += simd.popcount(simd.bits(keys <= outer))
        at += 1
    compiled.screen(meter, TILE * (at - start))
    return inside, within


@compiled.inline
def gather(meter: compiled.Meter, tree: Tree, ball: Ball, above: float, key: float) -> int:
    """List the points with keys from just over `above` to `key`. Returns how many."""
    listed = 0
    for tile in ball.queue[: tiles_within(tree, ball, key, ball.keys[:0])]:
        keys = tile_keys(tree, tile, ball.centre)
        wanted = (keys > above) & (keys <= key)
        simd.store_selected(ball.keys, listed, keys, wanted)
        listed += simd.store_selected(ball.positions, listed, simd.load(LANES, 0, TILE) + tile * TILE, wanted)
        compiled.screen(meter, TILE)
    return listed


@compiled.inline
def widest_sparse_key(meter: compiled.Meter, tree: Tree, ball: Ball, k: int, key: float) -> tuple[float, int]:
    """A larger key within which there are fewer than k points, given one such.

    It starts the queue with tiles that hold that ball, and also returns how many they are.
    """
    crowded = key_of(tree.rule, _WIDER * distance_of(tree.rule, key))
    tiles, listed = tiles_within(tree, ball, crowded, ball.keys[:0]), 0
    if tiles > 64 + k:  # a dense cluster lies just outside
        return key, tiles_within(tree, ball, key, ball.keys[:0])
    for tile in ball.queue[:tiles]:
        keys = tile_keys(tree, tile, ball.centre)
        listed += simd.store_selected(ball.keys, listed, keys, keys <= crowded)
    compiled.screen(meter, TILE * tiles)
    if listed < k:
        return crowded, tiles
    simd.store(ball.keys, listed, simd.splat(np.inf, ball.keys, TILE))
    for _ in range(4):
        middle, found = (key + crowded) / 2, 0
        for at in range(0, listed, TILE):
            found += simd.popcount(simd.bits(simd.load(ball.keys, at, TILE) <= middle))
        key, crowded = (middle, crowded) if found < k else (key, middle)
    return key, tiles


@compiled.inline
def least_key_of(meter: compiled.Meter, tree: Tree, ball: Ball, k: int, key: float) -> float:
    """A key within which there are k points and not many more, given one within which there are k."""
    low, high = 0.0, key
    for _ in range(40):
        # Falls fast at first, for `key` may be too large by any factor.
        middle = np.sqrt(low * high) if low else high * min(0.5, high / key) if high < key else 0.5 * key
        found = count(meter, tree, ball, middle, middle, k + k // 8 + 1)[0]
        if found < k:
            low = middle
        else:
            high = middle
        if k <= found <= k + k // 8 or high <= 1.01 * low or middle == 0:
            break
    return high
