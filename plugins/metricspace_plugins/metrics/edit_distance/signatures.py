"""A cheap lower bound on edit distance, from lengths and from which letters occur how often.

A feature is "has a third e". An insertion or deletion changes one feature and the length, and a substitution
two features. So twice the distance is at least the features that differ plus the difference in length. Each
feature flips one bit of a signature; features that share a bit only weaken the bound.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

LANES = 32
PLANES = 3
BITS = 16 * PLANES
LONGEST = 2**14
"""Lengths are clipped to this, which keeps the bound valid and within int16."""

_REPEATS = 255
_SHARED_BITS = 8
_SAMPLE = 512


class Boxes(NamedTuple):
    """What the members of each set of strings have in common. Signatures lie in planes of 16 bits."""

    shortest: np.ndarray
    longest: np.ndarray
    every: np.ndarray
    """The bits that every member has, by (plane, set)."""
    some: np.ndarray
    """The bits that some member has."""


@compiled.inline
def bounds(left: Boxes, at: int, right: Boxes, first: int) -> Any:
    """A lower bound from any member of one left set to any member of each of `LANES` right sets."""
    shorter = simd.load(right.shortest, first, LANES) - simd.item(left.longest, at)
    longer = simd.item(left.shortest, at) - simd.load(right.longest, first, LANES)
    twice = excess = simd.maximum(simd.maximum(shorter, longer), 0)
    for plane in range(PLANES):
        here, there = plane * left.every.shape[1] + at, plane * right.every.shape[1] + first
        lost = simd.item(left.every, here) & ~simd.load(right.some, there, LANES)
        gained = simd.load(right.every, there, LANES) & ~simd.splat(simd.item(left.some, here), lost, LANES)
        twice += simd.popcount(lost | gained)
    return simd.maximum(excess, (twice + 1) >> 1)


def choose_features(strings: compiled.Ragged, letters: int) -> np.ndarray:
    """The bit of each (letter, earlier occurrences). The features that split a sample best get the top."""
    holders, size = np.zeros((letters, _REPEATS + 1), np.int64), len(strings.offsets) - 1
    sample = np.arange(0, size, 1 + size // _SAMPLE)
    _count_holders(strings, sample, holders)
    # Common letters and first occurrences break ties, so that features beyond the sample get spare bits too.
    spread = (holders * (len(sample) - holders)).T.ravel()
    best = np.argsort(-spread, kind="stable")[: 4 * BITS]
    ranks, own = np.arange(len(best)), BITS - _SHARED_BITS
    features = np.zeros(len(spread), np.int64)
    features[best] = 1 << np.where(ranks < own, BITS - 1 - ranks, (BITS - 1 - ranks) % _SHARED_BITS)
    features = features.reshape(-1, letters).T.copy()
    features[:, _REPEATS] = 0
    return features


@compiled.jit
def _count_holders(strings: compiled.Ragged, sample: np.ndarray, holders: np.ndarray) -> None:
    seen = simd.scratch(np.int64, 256)
    for index in sample:
        for letter in range(len(holders)):
            seen[letter] = 0
        for letter in compiled.row(strings, index):
            holders[letter, min(seen[letter], _REPEATS)] += seen[letter] < _REPEATS
            seen[letter] += 1


@compiled.inline
def signature(string: np.ndarray, features: np.ndarray) -> int:
    """The signature of a string of codes below 128."""
    seen, bits = simd.scratch(np.uint8, 128), 0
    simd.store(seen, 0, simd.splat(0, seen, 128))
    for at in range(len(string)):
        letter = simd.item(string, at)
        bits ^= simd.item(features, letter * (_REPEATS + 1) + seen[letter])
        seen[letter] = min(seen[letter] + 1, _REPEATS)
    return bits
