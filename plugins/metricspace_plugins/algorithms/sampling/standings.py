"""The gaps of the unvisited points, laid over the tree of a sketch so that the tree is also their heap."""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.sampling.tournament import GONE, tag_of
from metricspace_plugins.algorithms.tile_join.frame import TILE
from metricspace_plugins.algorithms.tile_join.split import FAN
from metricspace_plugins.algorithms.tile_join.tree import Tree

_NO_TAG, _NO_INDEX = np.iinfo(np.int64).max, np.iinfo(np.int32).max


class Standings(NamedTuple):
    """Slot FAN·v + c stands for child c of node v, so tiles come first. The last slot is the root's."""

    gaps: np.ndarray
    reaches: np.ndarray
    """By position: the gap, and the key within which a new point of the sample may shrink it."""
    indices: np.ndarray
    nearest: np.ndarray
    """By position: the j − 1 smallest distances to the sample. For j = 2 it is `gaps` itself."""
    top_gaps: np.ndarray
    top_tags: np.ndarray
    top_reaches: np.ndarray
    """By slot: the point that comes first in greedy order, and the largest reach."""
    slots: np.ndarray
    """The slot of each node."""


def _filled(size: int, dtype: Any, value: float, count: int = 0, first: Any = 0) -> np.ndarray:
    array = compiled.aligned((size,), dtype)
    array[:count], array[count:] = first, value
    return array


def new_standings(tree: Tree, neighbour: int) -> Standings:
    """With an empty sample, so that every gap is infinite."""
    n, padded, dtype = len(tree.order), len(tree.tiles) * TILE, tree.tiles.dtype
    nodes = len(tree.lows)
    gaps = _filled(padded, np.float64, GONE, n, np.inf)
    starts = np.append(tree.levels, nodes)
    slots = np.arange(nodes) + np.repeat(FAN * starts[1:] - starts[:-1], np.diff(starts))
    standings = Standings(
        gaps,
        _filled(padded, dtype, GONE, n, np.finfo(dtype).max),
        _filled(padded, np.int32, _NO_INDEX, n, tree.order),
        gaps.reshape(-1, 1) if neighbour == 2 else np.full((n, neighbour - 1), np.inf),
        _filled(FAN * nodes + 1, np.float64, GONE),
        _filled(FAN * nodes + 1, np.int64, _NO_TAG),
        _filled(FAN * nodes + 1, dtype, GONE),
        slots,
    )
    replay(standings, np.arange(len(tree.tiles), dtype=np.int32))
    return standings


@compiled.inline
def retire(standings: Standings, position: int) -> None:
    standings.gaps[np.uint64(position)] = standings.reaches[np.uint64(position)] = GONE


@compiled.jit
def replay(standings: Standings, changed: np.ndarray) -> None:
    """Bring the slots up to date, after changes in some tiles, given in order. It overwrites `changed`."""
    for tile in changed:
        slot, first = np.uint64(tile), np.int64(tile) * TILE
        gaps = simd.load(standings.gaps, first, TILE)
        top = simd.largest(gaps)
        lanes = simd.bits(gaps == top)
        if lanes & (lanes - 1):
            indices = simd.where(gaps == top, simd.load(standings.indices, first, TILE), _NO_INDEX)
            lanes = simd.bits(indices == simd.smallest(indices))
        position = first + simd.lowest_bit(lanes)
        standings.top_gaps[slot] = top
        standings.top_tags[slot] = tag_of(simd.item(standings.indices, position), position)
        standings.top_reaches[slot] = simd.largest(simd.load(standings.reaches, first, TILE))
    count = len(changed)
    while count and changed[0] < len(standings.top_gaps) - 1:
        parents, last = 0, -1
        for at in range(count):
            node = simd.item(changed, at) // FAN
            if node != last:
                slot, last = np.uint64(simd.item(standings.slots, node)), node
                children = simd.load(standings.top_gaps, node * FAN, FAN)
                top = simd.largest(children)
                tags = simd.where(children == top, simd.load(standings.top_tags, node * FAN, FAN), _NO_TAG)
                standings.top_gaps[slot], standings.top_tags[slot] = top, simd.smallest(tags)
                standings.top_reaches[slot] = simd.largest(simd.load(standings.top_reaches, node * FAN, FAN))
                changed[np.uint64(parents)] = slot
                parents += 1
        count = parents
