"""Sorts the pairs within a radius by (i, j), in no more memory than the result.

Pairs are dealt into buckets of consecutive rows, each small enough for the cache. There NumPy's vector sort
orders one integer for each pair, made of its row in the bucket, its partner, and the place of its distance.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace.compiled.decorators import jit
from metricspace.space import Space

Chunk = tuple[np.ndarray, np.ndarray]
"""Pairs, each as i << 32 | j, and their distances."""

_BUCKET = 2**14


class _Bits(NamedTuple):
    """The width of each part of a key."""

    row: int
    partner: int
    place: int


def in_order(space: Space, chunks: list[Chunk]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The i, j and distance of all the pairs."""
    size = sum(len(ends) for ends, _ in chunks)
    partner, place = len(space).bit_length(), size.bit_length()
    # No wider than a row's number, or the shift that finds a bucket could pass 63 bits.
    row = min(min(space.rows * _BUCKET // (size + 1), space.rows).bit_length(), 63 - partner - place)
    # A bucket of one row has no more pairs than there are points.
    bits = _Bits(row, partner, place) if row > 0 else _Bits(0, partner, partner)
    shares, brief = range(min(space.workers, 1 + size // _BUCKET // 4)), size < 64 * _BUCKET
    counts = np.zeros((len(shares), (space.rows >> bits.row) + 1), np.int64)
    i, j, distances = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    keys, dealt = i, j.view(np.float64)

    def count(_: Any, share: int) -> None:
        for ends, _ in chunks[share :: len(shares)]:
            _count(ends, bits, counts[share])

    def deal(_: Any, share: int) -> None:
        for chunk in chunks[share :: len(shares)]:
            _deal(*chunk, bits, starts, cursors[share], keys, dealt)

    def sort(_: Any, bucket: int) -> None:
        part = slice(starts[bucket], starts[bucket + 1])
        keys[part].sort()
        _unpack(bucket << bits.row, bits, dealt[part], i[part], j[part], distances[part])

    space.map(count, shares, brief=brief)
    starts = np.append(0, counts.sum(axis=0).cumsum())
    cursors = counts.cumsum(axis=0) - counts
    space.map(deal, shares, brief=brief)
    space.map(sort, np.flatnonzero(np.diff(starts)).tolist(), brief=brief)
    return i, j, distances


@jit
def _count(ends: np.ndarray, bits: _Bits, counts: np.ndarray) -> None:
    for pair in ends:
        counts[np.uint64(pair >> 32 + bits.row)] += 1


@jit
def _deal(
    ends: np.ndarray,
    distances: np.ndarray,
    bits: _Bits,
    starts: np.ndarray,
    cursors: np.ndarray,
    keys: np.ndarray,
    dealt: np.ndarray,
) -> None:
    for t, pair in enumerate(ends):
        bucket, row = np.uint64(pair >> 32 + bits.row), pair >> 32 & (1 << bits.row) - 1
        place = cursors[bucket]
        cursors[bucket], at = place + 1, np.uint64(starts[bucket] + place)
        keys[at], dealt[at] = (row << bits.partner | pair & 0xFFFFFFFF) << bits.place | place, distances[t]


@jit
def _unpack(
    first: int, bits: _Bits, dealt: np.ndarray, i: np.ndarray, j: np.ndarray, distances: np.ndarray
) -> None:
    """Turn a bucket's sorted keys, which lie in `i`, into its pairs. `dealt` is the memory of `j`."""
    for t, key in enumerate(i):
        distances[t] = dealt[np.uint64(key & (1 << bits.place) - 1)]
    for t, key in enumerate(i):
        i[t], j[t] = first + (key >> bits.place + bits.partner), key >> bits.place & (1 << bits.partner) - 1
