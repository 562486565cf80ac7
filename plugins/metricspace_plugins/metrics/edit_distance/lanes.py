"""The edit distance of one text to a whole group of patterns, one in each lane of a vector."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.edit_distance.myers import advance
from metricspace_plugins.metrics.edit_distance.signatures import LANES
from metricspace_plugins.metrics.edit_distance.tiles import MASKED, Masks

NO_LIMIT = 2**15 - 1

_CHECK_EVERY = 32


class Jobs(NamedTuple):
    """Texts of one length, each to be compared with one group."""

    positions: np.ndarray
    texts: np.ndarray
    """Where each text starts among the letters."""
    groups: np.ndarray
    limits: np.ndarray
    """By (job, lane), the most that is wanted: -1 for nothing, or `NO_LIMIT`."""
    distances: np.ndarray
    """By (job, lane). Above the limit, any value above it."""


@compiled.inline
def _climb(rises: Any, falls: Any, rows: Any) -> Any:
    """How much each column gains over the rows of a mask."""
    return simd.convert(simd.popcount(rises & rows) - simd.popcount(falls & rows), np.int16)


def _within_a_word(width: int) -> Callable[..., None]:
    """The routine for patterns that fit a lane of `width` bytes.

    Each step waits for the last, so four streams of 64 bytes run side by side to keep the processor busy.
    """
    lanes, streams_a_job = 64 // width, width // 2

    @compiled.inline
    def start(masks: Masks, jobs: Jobs, stream: int) -> tuple[int, int]:
        job = stream // streams_a_job
        first = simd.item(masks.starts, simd.item(jobs.groups, job)) // width
        return simd.item(jobs.texts, job), first + stream % streams_a_job * lanes

    @compiled.inline
    def step(words: np.ndarray, letters: np.ndarray, place: Any, at: int, column: Any) -> Any:
        matches = simd.load(words, place[1] + simd.item(letters, place[0] + at) * LANES, lanes)
        return advance(column[0], column[1], matches, 1, 0)[:2]

    @compiled.inline
    def finish(words: np.ndarray, masks: Masks, place: Any, column: Any) -> Any:
        rows = simd.load(words, place[1] + masks.letters * LANES, lanes)
        return simd.convert(_climb(column[0], column[1], rows), np.int32)

    @compiled.inline
    def measure(
        words: np.ndarray, masks: Masks, letters: np.ndarray, length: int, jobs: Jobs, count: int
    ) -> None:
        for batch in range((count * streams_a_job + 3) // 4):
            first = 4 * batch
            p, q = start(masks, jobs, first), start(masks, jobs, first + 1)
            r, s = start(masks, jobs, first + 2), start(masks, jobs, first + 3)
            a = b = c = d = ~simd.splat(0, words, lanes), simd.splat(0, words, lanes)
            for at in range(length):
                a, b = step(words, letters, p, at, a), step(words, letters, q, at, b)
                c, d = step(words, letters, r, at, c), step(words, letters, s, at, d)
            simd.store(jobs.distances, first * lanes, finish(words, masks, p, a) + length)
            simd.store(jobs.distances, (first + 1) * lanes, finish(words, masks, q, b) + length)
            simd.store(jobs.distances, (first + 2) * lanes, finish(words, masks, r, c) + length)
            simd.store(jobs.distances, (first + 3) * lanes, finish(words, masks, s, d) + length)

    return measure


measure_narrow, measure_middle, measure_wide = map(_within_a_word, (2, 4, 8))


@compiled.inline
def _diagonal(columns: np.ndarray, blocks: int, rows: Any) -> Any:
    """How much each lane's column gains over its first `rows` rows."""
    gain, one = simd.splat(0, np.int32, LANES), simd.splat(1, np.uint64, LANES)
    for block in range(blocks):
        inside = simd.convert(simd.minimum(simd.maximum(rows - 64 * block, 0), 64), np.uint64)
        mask = simd.where(inside == 64, ~(one - 1), (one << (inside & 63)) - 1)
        rises, falls = (
            simd.load(columns, 2 * block * LANES, LANES),
            simd.load(columns, (2 * block + 1) * LANES, LANES),
        )
        gain += simd.convert(_climb(rises, falls, mask), np.int32)
    return gain


@compiled.inline
def _banded(
    masks: Masks, group: int, text: np.ndarray, lengths: Any, limits: Any, columns: np.ndarray
) -> Any:
    """The distances that are within their limits, from the blocks that such a path can reach.

    Blocks above the band keep their last steps and blocks below it their first, so the cells that they stand
    for are too large, never too small.
    """
    excess, active = lengths - len(text), limits >= 0
    above = simd.largest(simd.where(active, (limits - excess) >> 1, 0))
    below = simd.largest(simd.where(active, (limits + excess) >> 1, 0))
    blocks = (simd.largest(simd.where(active, lengths, 0)) + 63) // 64
    zero, stride = simd.splat(0, np.uint64, LANES), (masks.letters + 1) * LANES
    for block in range(blocks):
        simd.store(columns, 2 * block * LANES, ~zero)
        simd.store(columns, (2 * block + 1) * LANES, zero)
    done, distances = 0, lengths
    while done < len(text):
        # A check reads every block, so long patterns get fewer.
        stop = min(len(text), done + _CHECK_EVERY + 4 * blocks)
        for at in range(done, stop):
            first, grew, shrank = masks.starts[group] // 8 + simd.item(text, at) * LANES, zero + 1, zero
            for block in range(max(0, at - above) >> 6, min(blocks, ((at + below) >> 6) + 1)):
                here = 2 * block * LANES
                rises, falls = simd.load(columns, here, LANES), simd.load(columns, here + LANES, LANES)
                matches = simd.load(masks.wide, first + block * stride, LANES)
                rises, falls, grew, shrank = advance(rises, falls, matches, grew, shrank)
                simd.store(columns, here, rises)
                simd.store(columns, here + LANES, falls)
                grew, shrank = grew >> 63, shrank >> 63
        # Cells never fall along a diagonal, and this one ends in the answer.
        done, rows = stop, excess + stop
        distances = simd.where(rows < 0, 0 - excess, _diagonal(columns, blocks, rows) + done)
        if not simd.bits(distances <= limits):
            break
    return distances


@compiled.allocating
def measure_long(masks: Masks, lengths: np.ndarray, text: np.ndarray, jobs: Jobs, job: int) -> None:
    """One job whose patterns need several words. Those without masks get only a lower bound."""
    group = jobs.groups[job]
    rows = simd.load(lengths, group * LANES, LANES)
    excess, ceiling = simd.absolute(rows - len(text)), simd.maximum(rows, len(text))
    limits = simd.convert(simd.load(jobs.limits, job * LANES, LANES), np.int32)
    limits = simd.where(limits == NO_LIMIT, ceiling, simd.minimum(limits, ceiling))
    limits = simd.where((rows <= MASKED) & (excess <= limits), limits, -1)
    memory = np.empty((min(simd.largest(rows), MASKED) + 63) // 64 * 2 * LANES + 8, np.uint64)
    columns = memory[-np.int64(memory.ctypes.data) % 64 // 8 :]
    # A narrow band gives up early, so trying it first costs little, and near copies take linear time.
    distances, trial = excess, 64
    while simd.bits(limits >= 0):
        tried = simd.minimum(limits, trial) if 16 * trial < simd.largest(limits) else limits
        tried = simd.where(excess <= tried, tried, -1)
        if simd.bits(tried >= 0):
            distances = simd.where(tried >= 0, _banded(masks, group, text, rows, tried, columns), distances)
        limits = simd.where((distances <= tried) | (tried == limits), -1, limits)
        trial *= 4
    simd.store(jobs.distances, job * LANES, distances)
