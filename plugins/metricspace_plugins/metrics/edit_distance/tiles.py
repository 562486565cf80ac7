"""Arranges strings for the scan: by length and signature, in groups that fill the lanes of a vector."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.edit_distance.signatures import (
    BITS,
    FIELDS,
    LANES,
    LONGEST,
    PLANES,
    signature,
)

TILE = LANES * LANES
"""The most strings in a tile: one vector then bounds the distance to each of its groups."""
MOST_LETTERS = 128
MASKED = 2**16 - 1
"""Longer strings get no masks, which could take far more memory than the strings."""

# Several tiles give every thread work, but a meeting of small ones is not worth its overhead.
_FEWEST_TILES = 8
_SMALL_TILE_LETTERS, _LARGE_TILE_LETTERS = 2**11, 2**15
_CENTRE_BITS = 5


class Masks(NamedTuple):
    """Where each letter occurs, by (group, block of 64 rows, letter, lane). The three arrays are one memory.

    A group uses the narrowest that holds its longest string. After the letters comes a mask of all rows.
    """

    narrow: np.ndarray
    middle: np.ndarray
    wide: np.ndarray
    starts: np.ndarray
    """The first byte of each group's masks."""
    letters: int


class Strings(NamedTuple):
    """What the scan reads. Arrays by position are filled up to whole groups."""

    starts: np.ndarray
    order: np.ndarray
    text: compiled.Ragged
    """By index, not by position."""
    lengths: np.ndarray
    fields: np.ndarray
    """Lengths and signatures, by (group, field, lane)."""
    boxes: np.ndarray
    """Their ranges, by (tile, low or high end, field, group)."""
    widths: np.ndarray
    """For each tile, the bytes in a lane: 2, 4, 8 or a multiple of 8."""
    masks: Masks


def arrange(text: compiled.Ragged, features: np.ndarray) -> ms.Tiles:
    """The tiles of strings whose codes are below `len(features)`."""
    size, letters = len(text.offsets) - 1, len(features)
    keys, signatures = np.empty(size, np.uint64), np.empty(size, np.int64)
    _sign(text, features, keys, signatures)
    keys.sort()
    groups = -(-size // LANES)
    order, lengths = compiled.aligned((2, groups * LANES), np.int32)
    fields = compiled.aligned((groups, FIELDS, LANES), np.int16)
    _describe(text, keys, signatures, order, lengths, fields)
    starts, widths, mask_starts = _cut(lengths, size, letters)
    boxes, centres = (
        compiled.aligned((len(widths), 2, FIELDS, LANES), np.int16),
        np.empty((len(widths), 1 + _CENTRE_BITS)),
    )
    _summarise(starts, fields, boxes, centres)
    memory = compiled.aligned((int(mask_starts[-1]),), np.uint8)
    masks = Masks(
        memory.view(np.uint16), memory.view(np.uint32), memory.view(np.uint64), mask_starts, letters
    )
    _mark(text, order[:size], memory, masks)
    strings = Strings(starts, order, text, lengths, fields, boxes, widths, masks)
    return ms.Tiles(order[:size], starts, centres, strings)


@compiled.jit
def _sign(text: compiled.Ragged, features: np.ndarray, keys: np.ndarray, signatures: np.ndarray) -> None:
    for index in range(len(keys)):
        string = compiled.row(text, index)
        signatures[index] = signature(string, features)
        # In the order of the Gray code, neighbouring runs of signatures differ in one bit.
        rank = signatures[index] >> (BITS - 16)
        for shift in (1, 2, 4, 8):
            rank ^= rank >> shift
        keys[index] = (min(len(string), MASKED + 1) << 47) | (rank << 31) | index


@compiled.jit
def _describe(
    text: compiled.Ragged,
    keys: np.ndarray,
    signatures: np.ndarray,
    order: np.ndarray,
    lengths: np.ndarray,
    fields: np.ndarray,
) -> None:
    for position in range(len(order)):
        # Spare lanes repeat the last string, so they leave their group's box as it is.
        index = np.int64(keys[min(position, len(keys) - 1)]) & (2**31 - 1)
        order[position], lengths[position] = index, len(compiled.row(text, index))
        fields[position // LANES, 0, position % LANES] = min(lengths[position], LONGEST)
        for plane in range(PLANES):
            fields[position // LANES, 1 + plane, position % LANES] = signatures[index] >> 16 * plane


@compiled.jit
def _summarise(starts: np.ndarray, fields: np.ndarray, boxes: np.ndarray, centres: np.ndarray) -> None:
    for tile in range(len(boxes)):
        first, last = starts[tile] // LANES, (starts[tile + 1] - 1) // LANES
        for place in range(LANES):
            group = min(first + place, last)
            boxes[tile, 0, 0, place], boxes[tile, 1, 0, place] = (
                fields[group, 0, 0],
                fields[group, 0, LANES - 1],
            )
            for field in range(1, FIELDS):
                every, some = -1, 0
                for lane in range(LANES):
                    every, some = every & fields[group, field, lane], some | fields[group, field, lane]
                boxes[tile, 0, field, place], boxes[tile, 1, field, place] = every, some
        middle = (starts[tile] + starts[tile + 1]) // 2
        centres[tile, 0] = fields[middle // LANES, 0, middle % LANES]
        for bit in range(_CENTRE_BITS):
            centres[tile, 1 + bit] = (fields[middle // LANES, PLANES, middle % LANES] >> (15 - bit)) & 1


@compiled.inline
def _width(lengths: np.ndarray, group: int) -> int:
    rows = 0
    for lane in range(LANES):
        length = simd.item(lengths, group * LANES + lane)
        rows = max(rows, length if length <= MASKED else 65)
    return 2 if rows <= 16 else 4 if rows <= 32 else (rows + 63) // 64 * 8


@compiled.allocating
def _cut(lengths: np.ndarray, size: int, letters: int) -> tuple[np.ndarray, ...]:
    """The starts and widths of the tiles, and the starts of the groups' masks."""
    groups = len(lengths) // LANES
    starts, widths = np.empty(groups + 1, np.int64), np.empty(groups, np.int64)
    mask_starts = np.empty(groups + 1, np.int64)
    tiles = load = mask_starts[0] = 0
    for group in range(groups):
        width, first = _width(lengths, group), group * LANES
        mask_starts[group + 1] = mask_starts[group] + (letters + 1) * LANES * width
        if (
            group == 0
            or min(width, 16) != min(widths[tiles - 1], 16)
            or first - starts[tiles - 1] == TILE
            or load
            >= (
                _SMALL_TILE_LETTERS
                if (first - starts[tiles - 1]) * _FEWEST_TILES >= size
                else _LARGE_TILE_LETTERS
            )
        ):
            starts[tiles], widths[tiles], tiles, load = first, width, tiles + 1, 0
        load += LANES * lengths[first + LANES - 1]
    starts[tiles] = size
    return starts[: tiles + 1], widths[:tiles], mask_starts


@compiled.inline
def _mark_lane(masks: np.ndarray, first: int, letters: int, rows: np.ndarray) -> None:
    for at in range(len(rows)):
        masks[np.uint64(first + simd.item(rows, at) * LANES)] |= 1 << at
    masks[first + letters * LANES] = (2 << (len(rows) - 1)) - 1 if len(rows) else 0


@compiled.jit
def _mark(text: compiled.Ragged, order: np.ndarray, memory: np.ndarray, masks: Masks) -> None:
    block = (masks.letters + 1) * LANES
    for position in range(len(order)):
        group, lane = position // LANES, position % LANES
        start, stop = masks.starts[group], masks.starts[group + 1]
        if lane == 0:
            for at in range(start, stop, 64):
                simd.store(memory, at, simd.splat(0, memory, 64))
        string = compiled.row(text, order[position])
        if stop - start == 2 * block:
            _mark_lane(masks.narrow, start // 2 + lane, masks.letters, string)
        elif stop - start == 4 * block:
            _mark_lane(masks.middle, start // 4 + lane, masks.letters, string)
        elif len(string) <= MASKED:
            for top in range(0, len(string), 64):
                first = start // 8 + top // 64 * block + lane
                _mark_lane(masks.wide, first, masks.letters, string[top : top + 64])
