"""A cheap lower bound on edit distance, from lengths and from which letters occur how often.

A feature is "has a third e". Each feature that one string has and the other lacks costs a deletion or a
substitution, and if the other is longer, the excess costs insertions on top. Each feature sets one bit of a
signature; features that share a bit only weaken the bound.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

LANES = 32
PLANES = 3
BITS = 16 * PLANES
FIELDS = 1 + PLANES
"""A string is described by its length and the planes of its signature, each an int16."""
LONGEST = 2**14
"""Lengths are clipped to this, which keeps the bound valid and within int16."""

_REPEATS = 255
_SHARED_BITS = 8
_SAMPLE = 512


class Box(NamedTuple):
    """What some strings have in common."""

    shortest: int
    every: int
    """The bits that every one has."""
    longest: int
    some: int
    """The bits that at least one has."""


@compiled.inline
def _read(fields: np.ndarray, at: int) -> tuple[int, int]:
    bits = 0
    for plane in range(PLANES):
        bits |= (simd.item(fields, at + (1 + plane) * LANES) & 0xFFFF) << 16 * plane
    return simd.item(fields, at), bits


@compiled.inline
def box_of_string(strings: np.ndarray, position: int) -> Box:
    """From an array by (group, field, lane)."""
    length, bits = _read(strings, position + position // LANES * (FIELDS - 1) * LANES)
    return Box(length, bits, length, bits)


@compiled.inline
def box_of_group(groups: np.ndarray, tile: int, group: int) -> Box:
    """From an array by (tile, low or high end, field, group)."""
    low = 2 * tile * FIELDS * LANES + group
    (shortest, every), (longest, some) = _read(groups, low), _read(groups, low + FIELDS * LANES)
    return Box(shortest, every, longest, some)


@compiled.inline
def bounds_to_groups(box: Box, groups: np.ndarray, tile: int) -> Any:
    """A lower bound from anything in the box to anything in each group of a tile."""
    low, high = 2 * tile * FIELDS * LANES, (2 * tile + 1) * FIELDS * LANES
    losses = simd.maximum(simd.load(groups, low, LANES) - box.longest, 0)
    gains = simd.maximum(box.shortest - simd.load(groups, high, LANES), 0)
    for plane in range(PLANES):
        at = (1 + plane) * LANES
        losses += simd.popcount(~simd.load(groups, high + at, LANES) & (box.every >> 16 * plane))
        gains += simd.popcount(simd.load(groups, low + at, LANES) & ~(box.some >> 16 * plane))
    return simd.maximum(losses, gains)


@compiled.inline
def bounds_to_strings(string: Box, strings: np.ndarray, group: int) -> Any:
    """From one string to each of a group. The mean of losses and gains is half the work."""
    first = group * FIELDS * LANES
    twice = excess = simd.absolute(simd.load(strings, first, LANES) - string.longest)
    for plane in range(PLANES):
        twice += simd.popcount(
            simd.load(strings, first + (1 + plane) * LANES, LANES) ^ (string.some >> 16 * plane)
        )
    return simd.maximum(excess, (twice + 1) >> 1)


def choose_features(strings: compiled.Ragged, letters: int) -> np.ndarray:
    """The bit of each (letter, earlier occurrences). The features that split a sample best get the top."""
    holders, size = np.zeros((letters, _REPEATS + 1), np.int64), len(strings.offsets) - 1
    sample = np.arange(0, size, 1 + size // _SAMPLE)
    _count_holders(strings, sample, holders)
    spread = (holders * (len(sample) - holders)).T.ravel()
    best = np.argsort(-spread[:-letters], kind="stable")[: 4 * BITS]
    ranks, own = np.arange(len(best)), BITS - _SHARED_BITS
    features = np.zeros(len(spread), np.int64)
    features[best] = 1 << np.where(ranks < own, BITS - 1 - ranks, (BITS - 1 - ranks) % _SHARED_BITS)
    # A common feature would drown the others on a shared bit.
    features[best[own:][4 * holders.T.ravel()[best[own:]] > len(sample)]] = 0
    return features.reshape(-1, letters).T.copy()


@compiled.jit
def _count_holders(strings: compiled.Ragged, sample: np.ndarray, holders: np.ndarray) -> None:
    seen = simd.scratch(np.int64, 256)
    for index in sample:
        for letter in range(len(holders)):
            seen[letter] = 0
        for letter in compiled.row(strings, index):
            holders[letter, min(seen[letter], _REPEATS)] += 1
            seen[letter] += 1


@compiled.inline
def signature(string: np.ndarray, features: np.ndarray) -> int:
    """The signature of a string of codes below 128."""
    seen, bits = simd.scratch(np.uint8, 128), 0
    simd.store(seen, 0, simd.splat(0, seen, 128))
    for at in range(len(string)):
        letter = simd.item(string, at)
        bits |= simd.item(features, letter * (_REPEATS + 1) + seen[letter])
        seen[letter] = min(seen[letter] + 1, _REPEATS)
    return bits
