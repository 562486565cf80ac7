"""The pairs within a small radius, in about linear time, where such pairs must share one of a few keys."""

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.schedule import cut
from metricspace_plugins.algorithms.tile_join.refine import new_batch

# A scan is the faster for fewer points than this, or if more than one pair in this many shares a key.
_FEWEST_POINTS = 4096
_SCANNED_FOR_A_CANDIDATE = 256
_MOST_CANDIDATES = 2**23
_MOST_CANDIDATES_A_POINT = 16
_MOST_PARTS = 8
_BATCH = 256


def join_by_keys(space: ms.Space, answer: ms.Answer) -> bool:
    """Fill the answer, if the scan's keys single out few enough pairs. Returns whether it did."""
    n, scan = len(space), space.scan
    if n < _FEWEST_POINTS or scan is None or scan.keys is None or (keys := scan.keys(answer.radius)) is None:
        return False
    bits, parts = n.bit_length(), min(space.workers, _MOST_PARTS)

    def sort(_: compiled.Meter, part: int) -> tuple[np.ndarray, int]:
        entries = np.empty(len(keys.values) + 1, np.int64)
        entries = entries[: _select(keys, bits, part, parts, entries)]
        entries.sort()
        return entries, _pair_up(entries, bits, entries[:0])

    def evaluate(meter: compiled.Meter, share: tuple[int, int]) -> None:
        _evaluate(meter, answer.collector(), candidates, *share, new_batch(_BATCH))

    with space.phase("arrange"):
        tables, counts = zip(*space.map(sort, range(parts)), strict=True)
        room = max(_MOST_CANDIDATES, _MOST_CANDIDATES_A_POINT * n)
        if sum(counts) > min(room, n * (n - 1) // 2 // _SCANNED_FOR_A_CANDIDATE):
            return False
        candidates = np.empty(sum(counts), np.int64)
        shares = np.split(candidates, np.cumsum(counts)[:-1])
        space.map(lambda _, part: _pair_up(tables[part], bits, shares[part]), range(parts))
        candidates.sort()
    with space.phase("search", total=len(candidates)):
        space.map(evaluate, cut(len(candidates), 2 * space.workers))
    return True


@compiled.jit
def _select(keys: compiled.Ragged, bits: int, part: int, parts: int, entries: np.ndarray) -> int:
    """List one part of the keys, each with its point in place of its lowest `bits`. Returns their count."""
    count, last = 0, -1
    for point in range(len(keys.offsets) - 1):
        for key in compiled.row(keys, point):
            entry = key >> bits << bits | point
            entries[np.uint64(count)] = entry
            count += (((key >> 48) & 0xFFFF) * parts >> 16 == part) & (entry != last)
            last = entry
    return count


@compiled.jit
def _pair_up(entries: np.ndarray, bits: int, pairs: np.ndarray) -> int:
    """Count the pairs of sorted entries that share a key, and list them in `pairs` unless that is empty."""
    count, run, low = 0, 0, (1 << bits) - 1
    for at in range(1, len(entries)):
        entry = simd.item(entries, at)
        run = (run + 1) * ((entry ^ simd.item(entries, at - 1)) >> bits == 0)
        if len(pairs):
            for back in range(run):
                pairs[count + back] = (simd.item(entries, at - 1 - back) & low) << 32 | (entry & low)
        count += run
    return count


@compiled.jit
def _evaluate(
    meter: compiled.Meter,
    found: compiled.Collector,
    pairs: np.ndarray,
    start: int,
    stop: int,
    batch: compiled.Batch,
) -> None:
    batch.bounds.fill(found.radius)
    for first in range(start, stop, _BATCH):
        size = 0
        for at in range(first, min(first + _BATCH, stop)):
            i, j = pairs[at] >> 32, pairs[at] & 0xFFFFFFFF
            batch.i[size], batch.j[size] = i, j
            size += (i != j) & (at == 0 or pairs[at] != pairs[at - 1])
        compiled.evaluate(meter, batch.i[:size], batch.j, batch.bounds, batch.out)
        for t in range(size):
            compiled.collect(found, batch.i[t], batch.j[t], batch.out[t])
        compiled.advance(meter, min(_BATCH, stop - first))
