"""The dense kernel: eight rows meet a slab of columns as integer dot products, all in registers.

Each sum is minus half a squared distance, so a pair passes if its sum plus either end's allowance, half its
squared radius, is not negative.
"""

from typing import Any

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.frame import TILE
from metricspace_plugins.algorithms.tile_join.panels import BOXED, Grid, Panels

ROWS = 8
SLAB = {64: 32, 32: 8, 16: 4}[simd.REGISTER_BYTES]
"""Eight sums of this many lanes fill half the registers."""
BLOCK = ROWS * SLAB
SLAB_LANES = np.arange(SLAB, dtype=np.int32)

# Above half of any squared distance, yet safe to add to a sum that rounding left just over 0.
_EVERYTHING = 2.1e9


@compiled.inline
def allowance(square: float) -> Any:
    """That of a squared radius in integer units."""
    return np.int32(min(0.5 * square + 1, _EVERYTHING))


@compiled.inline
def half_box_gap(left: Panels, right: Panels, a: int, b: int) -> float:
    """At most half the squared distance of any pair from two panels."""
    first = simd.convert(
        simd.maximum(simd.load(left.lows, a * BOXED, BOXED), simd.load(right.lows, b * BOXED, BOXED)),
        np.int32,
    )
    last = simd.convert(
        simd.minimum(simd.load(left.highs, a * BOXED, BOXED), simd.load(right.highs, b * BOXED, BOXED)),
        np.int32,
    )
    gaps = simd.convert(simd.maximum(first - last, 0), np.float32)
    return 0.4999 * simd.total(gaps * gaps) - 16


@compiled.inline
def _products(sums: Any, columns: Any, word: int) -> Any:
    return simd.add_pair_products(sums, columns, simd.recast(simd.splat(word, np.int32, SLAB), np.int16))


@compiled.inline
def spare(sums: Any, columns: Any, allowance: int) -> Any:
    return sums + simd.maximum(columns, allowance)


@compiled.inline
def block(
    grid: Grid,
    left: Panels,
    right: Panels,
    row: int,
    column: int,
    rows_allow: np.ndarray,
    columns_allow: Any,
    out: np.ndarray,
    upcoming: int | None,
) -> bool:
    """Whether any pair of eight rows and a slab passes. If so, `out` has all their sums.

    Meanwhile it fetches from memory the slab at any column `upcoming`.
    """
    pairs, stages = left.words.shape[1], len(grid.stages) - 1
    a, b = (row >> 5) * pairs * TILE + (row & 31), (column >> 5) * pairs * TILE + (column & 31)
    h, g = (row >> 5) * stages * TILE + (row & 31), (column >> 5) * stages * TILE + (column & 31)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(0, np.int32, SLAB)
    for stage in range(stages):
        halves, own = simd.load(right.halves, g + stage * TILE, SLAB), _eight(left.halves, h + stage * TILE)
        s0, s1, s2, s3 = (
            s0 + halves + own[0],
            s1 + halves + own[1],
            s2 + halves + own[2],
            s3 + halves + own[3],
        )
        s4, s5, s6, s7 = (
            s4 + halves + own[4],
            s5 + halves + own[5],
            s6 + halves + own[6],
            s7 + halves + own[7],
        )
        at, stop = simd.item(grid.stages, stage) * TILE, simd.item(grid.stages, stage + 1) * TILE
        while at < stop:
            slab, own = (
                simd.recast(simd.load(right.words, b + at, SLAB), np.int16),
                _eight(left.words, a + at),
            )
            s0, s1 = _products(s0, slab, own[0]), _products(s1, slab, own[1])
            s2, s3 = _products(s2, slab, own[2]), _products(s3, slab, own[3])
            s4, s5 = _products(s4, slab, own[4]), _products(s5, slab, own[5])
            s6, s7 = _products(s6, slab, own[6]), _products(s7, slab, own[7])
            if upcoming is not None:
                simd.prefetch(right.words, (upcoming >> 5) * pairs * TILE + (upcoming & 31) + at)
            at += TILE
        own = _eight(rows_allow, 0)
        signs = spare(s0, columns_allow, own[0]) & spare(s1, columns_allow, own[1])
        signs &= spare(s2, columns_allow, own[2]) & spare(s3, columns_allow, own[3])
        signs &= spare(s4, columns_allow, own[4]) & spare(s5, columns_allow, own[5])
        signs &= spare(s6, columns_allow, own[6]) & spare(s7, columns_allow, own[7])
        if not simd.bits(signs >= 0):
            return False
    for place, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
        simd.store(out, place * SLAB, sums)
    return True


@compiled.inline
def _eight(array: np.ndarray, at: int) -> tuple[int, ...]:
    first = simd.item(array, at), simd.item(array, at + 1), simd.item(array, at + 2), simd.item(array, at + 3)
    return (
        *first,
        simd.item(array, at + 4),
        simd.item(array, at + 5),
        simd.item(array, at + 6),
        simd.item(array, at + 7),
    )
