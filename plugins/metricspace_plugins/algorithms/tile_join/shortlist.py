"""Each query's list of the positions whose key is under its threshold.

Positions are only appended, and now and then the list is cut back to about its best k. That is cheaper than a
heap at every k, and keeps the ties and near ties that rounding makes it unsafe to drop.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE, Rule, distance_of, key_of

_LANES = 16


class Shortlists(NamedTuple):
    """One list for each lane of a tile of queries."""

    keys: np.ndarray
    positions: np.ndarray
    counts: np.ndarray
    limits: np.ndarray
    """The count at which a list is next relieved."""
    thresholds: np.ndarray
    """Every key up to this is listed. Negative where that no longer holds, or the lane is idle."""
    ranks: np.ndarray
    """Scratch for `rank`."""


def new_shortlists(keep: int, dtype: Any) -> Shortlists:
    room = (2 * keep + 6 * TILE) // TILE * TILE
    keys, positions = np.empty((TILE, room), dtype), np.empty((TILE, room), np.int32)
    counts, limits = np.zeros((2, TILE), np.int64)
    return Shortlists(keys, positions, counts, limits, np.empty(TILE, dtype), np.empty((3, room), np.int32))


@compiled.inline
def capacity(lists: Shortlists) -> int:
    """The count past which a list must be relieved before another tile is added."""
    return lists.keys.shape[1] - 2 * TILE


@compiled.inline
def append(lists: Shortlists, lane: int, keys: Any, positions: Any) -> None:
    """List those of up to a tile of positions whose keys are under the threshold."""
    under = keys <= lists.thresholds[lane]
    if simd.bits(under):
        at = lane * lists.keys.shape[1] + lists.counts[lane]
        simd.store_selected(lists.positions, at, positions, under)
        lists.counts[lane] += simd.store_selected(lists.keys, at, keys, under)


@compiled.inline
def loosen(meter: compiled.Meter, rule: Rule, key: float, margin: float) -> float:
    """The threshold under which lies all that can beat a point at this key, unless the sketch is loose."""
    growth = rule.growth * (1 + 4 * meter.tolerance)
    margin += 2 * meter.noise * rule.scale
    return key_of(rule, (distance_of(rule, key) * (growth + rule.looseness) + margin) * growth + margin)


@compiled.inline
def _count_under(keys: np.ndarray, count: int, threshold: float) -> int:
    under = 0
    for at in range(0, count, _LANES):
        under += simd.popcount(simd.bits(simd.load(keys, at, _LANES) <= threshold))
    return under


@compiled.inline
def _bisect(keys: np.ndarray, count: int, keep: int) -> float:
    """A key with `keep` or a few more under it."""
    largest = simd.splat(0.0, keys, _LANES)
    for at in range(0, count, _LANES):
        vector = simd.load(keys, at, _LANES)
        largest = simd.maximum(largest, simd.where(vector < np.inf, vector, 0.0))
    low, high, under = 0.0, np.float64(simd.largest(largest)), count
    for step in range(40):
        if under <= keep + 1 + keep // 16:
            break
        # Halving finds the usual threshold fastest, and the geometric mean one that is many scales down.
        guess = 0.5 * (low + high) if step < 10 else np.sqrt(max(low, 1e-300)) * np.sqrt(high)
        tried = _count_under(keys, count, guess)
        if tried >= keep:
            high, under = guess, tried
        else:
            low = guess
    return high


@compiled.inline
def _keys_below(keys: np.ndarray, count: int, vector: Any) -> Any:
    """For each lane, how many of the keys are smaller."""
    below = simd.splat(0, np.int32, TILE)
    for other in range(count):
        below = simd.where(vector > simd.item(keys, other), below + 1, below)
    return below


@compiled.jit
def tighten(
    meter: compiled.Meter, rule: Rule, lists: Shortlists, lane: int, keep: int, margin: float
) -> None:
    """Lower the threshold of a list of `keep` or more until about that many are left."""
    keys, positions, count = (
        compiled.row(lists.keys, lane),
        compiled.row(lists.positions, lane),
        lists.counts[lane],
    )
    simd.store(keys, count, simd.splat(np.inf, keys, TILE))
    if count <= TILE:  # counting has no branch to mispredict
        first = simd.load(keys, 0, TILE)
        high = np.float64(simd.largest(simd.where(_keys_below(keys, count, first) < keep, first, 0.0)))
    else:
        high = _bisect(keys, count, keep)
    lists.thresholds[lane] = min(lists.thresholds[lane], loosen(meter, rule, high, margin))
    left = 0
    for at in range(0, count, _LANES):
        vector = simd.load(keys, at, _LANES)
        stay = vector <= lists.thresholds[lane]
        simd.store_selected(positions, left, simd.load(positions, at, _LANES), stay)
        left += simd.store_selected(keys, left, vector, stay)
    if left + _LANES > capacity(lists):
        lists.thresholds[lane] = -1  # too many ties to list: the caller must search again
    lists.counts[lane], lists.limits[lane] = left, min(left + max(keep, 16), capacity(lists))


@compiled.inline
def rank(lists: Shortlists, lane: int) -> None:
    """Put in `lists.ranks[0]` the list's entries in order of key, by counting the keys below each."""
    keys, count = compiled.row(lists.keys, lane), lists.counts[lane]
    ranked, below, ties = (
        compiled.row(lists.ranks, 0),
        compiled.row(lists.ranks, 1),
        compiled.row(lists.ranks, 2),
    )
    for at in range(0, count, TILE):
        simd.store(ties, at, simd.splat(0, np.int32, TILE))
        simd.store(below, at, _keys_below(keys, count, simd.load(keys, at, TILE)))
    for entry in range(count):
        place = np.uint64(below[entry])
        ranked[place + np.uint64(ties[place])] = entry
        ties[place] += 1
