"""The edit distance of single pairs, for any alphabet and any length."""

from typing import Any

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.edit_distance.myers import advance

_ZERO, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)
_GREW, _SHRANK = 1, 2


@compiled.inline
def _bytes_of(letters: np.ndarray) -> int:
    """`itemsize`, as a constant that the compiler knows."""
    return np.iinfo(letters.dtype).bits // 8


@compiled.inline
def _toggle(masks: np.ndarray, pattern: np.ndarray) -> None:
    """Enter up to 64 letters in `masks`, or remove them again.

    Two letters match if each of their bytes does, so 256 masks for each byte serve any alphabet.
    """
    for at in range(len(pattern)):
        for byte in range(_bytes_of(pattern)):
            masks[256 * byte + ((pattern[at] >> 8 * byte) & 255)] ^= _ONE << np.uint64(at)


@compiled.inline
def _matches(masks: np.ndarray, text: np.ndarray, at: int) -> Any:
    matches = _ALL
    for byte in range(_bytes_of(text)):
        matches &= simd.item(masks, 256 * byte + ((simd.item(text, at) >> 8 * byte) & 255))
    return matches


@compiled.inline
def _climb(rises: Any, falls: Any, rows: int) -> int:
    """How much a column gains over its first `rows` rows, from 1 to 64."""
    spare = np.uint64(64 - rows)
    return np.int64(simd.popcount(rises << spare)) - np.int64(simd.popcount(falls << spare))  # type: ignore[return-value]


@compiled.inline
def _short(masks: np.ndarray, rows: int, text: np.ndarray) -> int:
    """The distance of a text to the pattern of `rows` letters that is in `masks`."""
    rises, falls = _ALL, _ZERO
    for at in range(len(text)):
        rises, falls, _, _ = advance(rises, falls, _matches(masks, text, at), _ONE, _ZERO)
    return len(text) + _climb(rises, falls, rows)


@compiled.jit
def _banded(masks: np.ndarray, pattern: np.ndarray, text: np.ndarray, limit: int, steps: np.ndarray) -> int:
    """The distance if it is at most `limit`, and else more. The pattern is the shorter.

    It works down in blocks of 64 rows, each over the columns that a path within the limit can reach
    (Ukkonen, 1985). `steps` holds the changes along the last row so far.
    """
    excess = len(text) - len(pattern)
    margin = (limit - excess) // 2
    corner = reached = distance = 0
    for top in range(0, len(pattern), 64):
        block = pattern[top : top + 64]
        bottom = top + len(block)
        start, stop = max(0, top - margin), min(len(text), bottom + excess + margin)
        for column in range(reached, stop):
            steps[column] = _GREW
        rises, falls, last, reached = _ALL, _ZERO, np.uint64(len(block) - 1), stop
        _toggle(masks, block)
        for column in range(start, stop):
            step = np.uint64(simd.item(steps, column))
            rises, falls, grew, shrank = advance(
                rises, falls, _matches(masks, text, column), step & _ONE, step >> _ONE
            )
            steps[np.uint64(column)] = ((grew >> last) & _ONE) | (((shrank >> last) & _ONE) << _ONE)
        _toggle(masks, block)
        turn = max(0, bottom - margin)
        corner += len(block) + _gain(steps[start:turn])
        # Cells never fall along a diagonal, and this one ends in the answer.
        distance = corner + _gain(steps[turn : bottom + excess])
        if distance > limit:
            break
    return distance


@compiled.inline
def _gain(steps: np.ndarray) -> int:
    gain = 0
    for at in range(len(steps)):
        gain += (steps[at] & _GREW) - ((steps[at] & _SHRANK) >> 1)
    return gain


@compiled.allocating
def _long(masks: np.ndarray, a: np.ndarray, b: np.ndarray, limit: int) -> int:
    pattern, text = (a, b) if len(a) <= len(b) else (b, a)
    start, rows = 0, len(pattern)
    excess = len(text) - rows
    while start < rows and pattern[start] == text[start]:
        start += 1
    while start < rows and pattern[rows - 1] == text[rows - 1 + excess]:
        rows -= 1
    if start == rows:
        return excess
    pattern, text = pattern[start:rows], text[start : rows + excess]
    steps, limit = np.empty(len(text), np.uint8), min(limit, len(text))
    # A narrow band gives up early, so trying it first costs little, and near copies take linear time.
    trial = excess + 64
    while True:
        trial = trial if 8 * trial < limit else limit
        distance = _banded(masks, pattern, text, trial, steps)
        if distance <= trial or trial == limit:
            return distance
        trial *= 4


@compiled.batch
def evaluate(left: compiled.Ragged, right: compiled.Ragged, parameters: Any, pairs: compiled.Batch) -> None:
    """Fill a batch. A run of pairs with one short left point shares its masks."""
    masks = simd.scratch(np.uint64, 1024)
    for at in range(256 * _bytes_of(left.values)):
        masks[at] = 0
    nothing = compiled.row(left, 0)[:0]
    held, holder = nothing, -1
    for t in range(len(pairs.i)):
        a, b = compiled.row(left, pairs.i[t]), compiled.row(right, pairs.j[t])
        excess = abs(len(a) - len(b))
        if excess > pairs.bounds[t] or len(a) == 0:
            pairs.out[t] = excess
            continue
        if holder != pairs.i[t]:
            _toggle(masks, held)
            held, holder = a if len(a) <= 64 else nothing, pairs.i[t]
            _toggle(masks, held)
        if len(held):
            pairs.out[t] = _short(masks, len(a), b)
        else:
            pairs.out[t] = _long(masks, a, b, int(min(pairs.bounds[t], len(a) + len(b))))
