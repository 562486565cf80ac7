"""A bounded memory of distances, for a method that meets each pair once from either end."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd

_EMPTY = -1
_CHUNK = 256


class DistanceCache(NamedTuple):
    """Each pair has one slot, and the newest pair wins it. With no slots, nothing is kept."""

    pairs: np.ndarray
    distances: np.ndarray
    solved: np.ndarray
    """The rows that will never ask again, so that nothing is kept for them."""


def distance_cache(size: int, solved: np.ndarray) -> DistanceCache:
    """An empty cache of at most `size` distances."""
    size = min(size, 4 * len(solved) ** 2, 2**32)
    ms.require_room(16 * size, f"a cache of {size:,} distances", "lower cache")
    return DistanceCache(np.full(size, _EMPTY, np.int64), np.empty(size), solved)


@compiled.inline
def _slot(cache: DistanceCache, pair: int) -> np.int64:
    scrambled = (np.uint64(pair) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
    return np.int64((scrambled * np.uint64(len(cache.pairs))) >> np.uint64(32))


@compiled.jit
def recall_or_evaluate(
    meter: compiled.Meter, cache: DistanceCache, row: int, points: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to the exact distances of `row` to `points`, evaluating those that the cache lacks."""
    rows, missing = simd.scratch(np.int64, _CHUNK), simd.scratch(np.int64, _CHUNK)
    bounds, distances = simd.scratch(np.float64, _CHUNK), simd.scratch(np.float64, _CHUNK)
    places, count = simd.scratch(np.int64, _CHUNK), 0
    for place in range(len(points)):
        pair = (row << 32) | points[place]
        if cache.pairs[_slot(cache, pair)] == pair:
            out[place] = cache.distances[_slot(cache, pair)]
        else:
            rows[count], missing[count], bounds[count], places[count] = row, points[place], np.inf, place
            count += 1
        if count == _CHUNK or place == len(points) - 1:
            compiled.evaluate(meter, rows[:count], missing, bounds, distances)
            for t in range(count):
                out[places[t]] = distances[t]
                if not cache.solved[missing[t]]:
                    pair = (missing[t] << 32) | row
                    cache.pairs[_slot(cache, pair)], cache.distances[_slot(cache, pair)] = pair, distances[t]
            count = 0
