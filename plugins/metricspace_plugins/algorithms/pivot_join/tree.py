"""A k-d tree over rows of coordinates, so that the bookkeeping need not look at every pair."""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, triangle_bounds
from metricspace_plugins.algorithms.pivot_join.rows import LANES, blank, squared_gap
from metricspace_plugins.algorithms.pivot_join.simplex import feet_reach

_LEAF = 32
_DEPTH = 64
_HASTE = 2.0
"""`nearest` skips a box whose squared gap is within this factor of the worst kept, and seldom misses."""


class Tree(NamedTuple):
    """Node 1 is the root, node v has the children 2v and 2v + 1, and the second half are leaves."""

    points: np.ndarray
    """The point at each position."""
    rows: np.ndarray
    """The coordinates at each position."""
    spans: np.ndarray
    """Each node's first position, and that after its last."""
    low: np.ndarray
    high: np.ndarray
    lowest: np.ndarray
    """Each node's lowest index. It settles ties for a whole crowd of copies at once."""

    @classmethod
    def over(cls, coordinates: np.ndarray, points: np.ndarray) -> "Tree":
        nodes = 2 << (max(len(points) - 1, 0) // _LEAF).bit_length()
        low, high, rows = (blank(size, coordinates.shape[1]) for size in (nodes, nodes, len(points)))
        spans, lowest = np.zeros((nodes, 2), np.int64), np.zeros(nodes, np.int64)
        spans[1, 1] = len(points)
        tree, keys = cls(points.copy(), coordinates, spans, low, high, lowest), np.empty(len(points))
        for level in range(nodes.bit_length() - 1):
            _split(tree, keys, 1 << level)
        return tree._replace(rows=coordinates.take(tree.points, axis=0, out=rows, mode="clip"))


class Trees(NamedTuple):
    """The points that are no pivots, arranged for both kinds of search."""

    table: Tree
    sketch: Tree
    greatest: np.ndarray
    """The greatest of each of their apexes' measures."""

    @classmethod
    def over(cls, bounds: Bounds) -> "Trees":
        table, apexes, sketch = bounds.right
        points = np.delete(np.arange(len(table)), bounds.pivots)
        return cls(Tree.over(table, points), Tree.over(sketch, points), apexes.measures.max(axis=0))


@compiled.jit
def _split(tree: Tree, keys: np.ndarray, first: int) -> None:
    """Box the nodes of one level, and halve each along its widest side. `rows` is still by point."""
    width = tree.rows.shape[1]
    for node in range(first, 2 * first):
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        for column in range(width):
            tree.low[node, column], tree.high[node, column] = np.inf, -np.inf
        tree.lowest[node] = len(tree.rows)
        for point in tree.points[start:stop]:
            tree.lowest[node] = min(tree.lowest[node], point)
            for at in range(0, width, LANES):
                values, box = simd.load(tree.rows, point * width + at, LANES), node * width + at
                simd.store(tree.low, box, simd.minimum(values, simd.load(tree.low, box, LANES)))
                simd.store(tree.high, box, simd.maximum(values, simd.load(tree.high, box, LANES)))
        if 2 * node >= len(tree.spans):
            continue
        widest, low, high = 0, tree.low[node], tree.high[node]
        for column in range(width):
            if high[column] - low[column] > high[widest] - low[widest]:
                widest = column
        for position in range(start, stop):
            keys[position] = tree.rows[tree.points[position], widest]
        heap.sort(keys[start:stop], tree.points[start:stop])
        tree.spans[2 * node, 0], tree.spans[2 * node + 1, 1] = start, stop
        tree.spans[2 * node, 1] = tree.spans[2 * node + 1, 0] = (start + stop) // 2


@compiled.inline
def _nearest_in_box(tree: Tree, node: int, at: int, values: Any) -> Any:
    box = node * tree.rows.shape[1] + at
    return simd.minimum(
        simd.maximum(values, simd.load(tree.low, box, LANES)), simd.load(tree.high, box, LANES)
    )


@compiled.inline
def _squared_gap_to_box(tree: Tree, node: int, row: np.ndarray) -> float:
    total = simd.splat(0.0, np.float64, LANES)
    for at in range(0, len(row), LANES):
        values = simd.load(row, at, LANES)
        gap = values - _nearest_in_box(tree, node, at, values)
        total += gap * gap
    return simd.total(total)


@compiled.jit
def nearest(tree: Tree, sketch: np.ndarray, rows: np.ndarray, keys: np.ndarray, points: np.ndarray) -> None:
    """Fill a shortlist for each of `rows` with the points that are about the nearest in L2, nearest first."""
    nodes, gaps = simd.scratch(np.int64, _DEPTH), simd.scratch(np.float64, _DEPTH)
    for place, x in enumerate(rows):
        best_keys, best_points, row = keys[place], points[place], sketch[x]
        nodes[0], gaps[0], depth = 1, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if not heap.before(_HASTE * gaps[depth], tree.lowest[node], best_keys[0], best_points[0]):
                continue
            if 2 * node >= len(tree.spans):
                for position in range(tree.spans[node, 0], tree.spans[node, 1]):
                    key = squared_gap(sketch, x, tree.rows, position)
                    if key <= best_keys[0]:
                        heap.keep_least(best_keys, best_points, key, tree.points[position])
                continue
            first = _squared_gap_to_box(tree, 2 * node, row)
            second = _squared_gap_to_box(tree, 2 * node + 1, row)
            nearer = 2 * node + (second < first)
            nodes[depth], gaps[depth] = nearer ^ 1, max(first, second)
            nodes[depth + 1], gaps[depth + 1] = nearer, min(first, second)
            depth += 2
        heap.sort(best_keys, best_points)


@compiled.inline
def _box_bound(meter: compiled.Meter, tree: Tree, node: int, row: np.ndarray) -> float:
    best = simd.splat(0.0, np.float64, LANES)
    for at in range(0, len(row), LANES):
        values = simd.load(row, at, LANES)
        best = simd.maximum(triangle_bounds(meter, values, _nearest_in_box(tree, node, at, values)), best)
    return simd.largest(best)


@compiled.inline
def _keep_by_triangles(
    meter: compiled.Meter, tree: Tree, row: np.ndarray, reach: float, start: int, kept: int
) -> int:
    """Narrow a leaf's mask. A vector of pivots at a time, over the survivors so far, which saves branches."""
    width = len(row)
    for at in range(0, width, LANES):
        values, waiting = simd.load(row, at, LANES), kept
        while waiting:
            bit = simd.lowest_bit(waiting)
            bounds = triangle_bounds(meter, values, simd.load(tree.rows, (start + bit) * width + at, LANES))
            kept ^= np.int64(simd.bits(bounds > reach) != 0) << bit
            waiting &= waiting - 1
    return kept


@compiled.inline
def _keep_by_feet(tree: Tree, feet: np.ndarray, x: int, limit: float, start: int, kept: int) -> int:
    waiting = kept
    while waiting:
        bit = simd.lowest_bit(waiting)
        kept ^= np.int64(squared_gap(feet, x, tree.rows, start + bit) > limit) << bit
        waiting &= waiting - 1
    return kept


@compiled.jit
def within(
    meter: compiled.Meter,
    bounds: Bounds,
    trees: Trees,
    x: int,
    reach: float,
    rival: int,
    opened: np.ndarray,
    out: np.ndarray,
) -> int:
    """List the points, not yet opened, that could be within `reach` of x. Returns how many.

    At exactly `reach`, it may leave out those from the index `rival` on.
    """
    limit = np.inf
    if bounds.spanned:
        limit = feet_reach(bounds.simplex, bounds.left.apexes, x, trees.greatest, reach)
    by_feet = limit < np.inf
    tree, row = (trees.sketch, bounds.left.sketch[x]) if by_feet else (trees.table, bounds.left.table[x])
    nodes = simd.scratch(np.int64, _DEPTH)
    nodes[0], depth, count = 1, 1, 0
    while depth:
        depth -= 1
        node = nodes[depth]
        if by_feet:
            if _squared_gap_to_box(tree, node, row) > limit:
                continue
        elif not heap.before(_box_bound(meter, tree, node, row), tree.lowest[node], reach, rival):
            continue
        if 2 * node < len(tree.spans):
            nodes[depth], nodes[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
            continue
        start, kept = tree.spans[node, 0], np.int64(0)
        for bit in range(tree.spans[node, 1] - start):
            kept |= np.int64(not opened[np.uint64(simd.item(tree.points, start + bit))]) << bit
        compiled.screen(meter, simd.popcount(kept))
        if by_feet:
            kept = _keep_by_feet(tree, bounds.left.sketch, x, limit, start, kept)
        else:
            kept = _keep_by_triangles(meter, tree, row, reach, start, kept)
        while kept:
            out[count] = tree.points[start + simd.lowest_bit(kept)]
            count, kept = count + 1, kept & (kept - 1)
    return count
