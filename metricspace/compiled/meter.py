"""The only way from a compiled algorithm to the metric. It counts, checks, and stops on request.

A meter is one record of a `Space`, private to a thread. Algorithms pass it on and never write to it.
"""

from typing import Any

import numpy as np

from metricspace.compiled import simd
from metricspace.compiled.calls import call_compiled, call_python
from metricspace.compiled.decorators import inline, jit
from metricspace.compiled.foreign import Batch, Meeting

Meter = Any

_WORDS = (
    "evaluations",
    "screened",
    "done",  # the units of the phase's work that are finished
    "stop",
    "kernel",  # the compiled metric's entry point, or 0; then the addresses of its three tables
    "left",
    "right",
    "parameters",
    "reach",  # the entry point of the sketch's reach, or 0
    "one",  # the ids of the Python functions for one pair, for a batch, and for raising an error
    "many",
    "fail",
    "batch",  # how many pairs it pays to hand over at once
)
# Padded, so that no two threads write to one cache line.
METER = np.dtype(
    [
        *((name, np.int64) for name in _WORDS),
        ("tolerance", float),
        ("noise", float),
        ("padding", np.int64, 17),
    ]
)

STOPPED, CRASHED, INVALID, REFUTED = range(4)


@jit
def _fail(meter: Meter, cause: int, i: int, j: int, witness: int, distance: float, bound: float) -> None:
    call_python(meter.fail, (cause, i, j, witness, distance, bound))


@inline
def _stop(meter: Meter, cause: int, i: int, j: int, distance: float) -> None:
    _fail(meter, np.int64(cause), np.int64(i), np.int64(j), np.int64(-1), distance, 0.0)


@inline
def advance(meter: Meter, units: int) -> None:
    """Report finished units of the phase's total. Call it every few milliseconds: it also serves Ctrl-C."""
    meter.done += units
    if meter.stop:
        _stop(meter, STOPPED, 0, 0, 0.0)


@inline
def screen(meter: Meter, pairs: int) -> None:
    """Report pairs that were tested against a bound."""
    meter.screened += pairs


@inline
def _is_distance(distance: float, bound: float) -> bool:
    return (distance >= 0) & ((distance < np.inf) | (bound < np.inf))


@inline
def _run_kernel(meter: Meter, pairs: Batch) -> None:
    meter.evaluations += len(pairs.i)
    if not call_compiled(meter.kernel, meter.left, meter.right, meter.parameters, pairs):
        _stop(meter, CRASHED, pairs.i[0], pairs.j[0], 0.0)


@jit
def evaluate(meter: Meter, i: np.ndarray, j: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """Set `out[t]` to the distance of point (or query) `i[t]` to point `j[t]`, for each t of `i`.

    The arrays are contiguous, of int64 and float64. A distance above its bound may come back as any value
    above the bound, so pass infinity where the value itself is needed.
    """
    count = len(i)
    advance(meter, 0)
    if count == 0:
        return
    if meter.kernel:
        _run_kernel(meter, Batch(i, j[:count], bounds[:count], out[:count]))
    else:
        call_python(meter.many, (i.ctypes.data, j.ctypes.data, bounds.ctypes.data, out.ctypes.data, count))
    valid = True
    for t in range(count):
        valid &= _is_distance(out[t], bounds[t])
    if not valid:
        for t in range(count):
            if not _is_distance(out[t], bounds[t]):
                _stop(meter, INVALID, i[t], j[t], out[t])


@jit
def evaluate_one(meter: Meter, i: int, j: int, bound: float) -> float:
    """`evaluate` for one pair. A batch is cheaper by the pair, and can be spread over workers."""
    advance(meter, 0)
    if meter.kernel:
        ends, numbers = simd.scratch(np.int64, 2), simd.scratch(np.float64, 2)
        ends[0], ends[1], numbers[0] = i, j, bound
        _run_kernel(meter, Batch(ends[:1], ends[1:], numbers[:1], numbers[1:]))
        distance = numbers[1]
    else:
        distance = call_python(meter.one, (i, j, bound))
    if not _is_distance(distance, bound):
        _stop(meter, INVALID, i, j, distance)
    return distance


@inline
def run_scan(meter: Meter, entry: int, left: int, right: int, parameters: int, meeting: Meeting) -> int:
    """Run a `Scan` on two tiles, given its entry point and tables. Returns how many pairs it reported."""
    meeting.counts[0] = meeting.counts[1] = meeting.counts[2] = 0
    if not call_compiled(entry, left, right, parameters, meeting):
        _stop(meter, CRASHED, -1, -1, 0.0)
    meter.evaluations += meeting.counts[1]
    meter.screened += meeting.counts[2]
    return meeting.counts[0]


@inline
def slack(meter: Meter, size: float) -> float:
    """How far rounding can break a triangle inequality whose two known sides add up to `size`.

    Each of the three sides is off by at most its length times the tolerance, plus the noise. The slack is 0
    for a metric that has returned only integers.
    """
    return 3 * (meter.tolerance * size + meter.noise)


@inline
def lower_bound(meter: Meter, a: float, b: float) -> float:
    """The least that the metric can return for two points that lie `a` and `b` from a third."""
    return abs(a - b) - slack(meter, a + b)


@inline
def reach_of(meter: Meter, distance: float) -> float:
    """The largest sketch distance of a pair for which the metric returns at most `distance`."""
    distance = distance * (1 + 2 * meter.tolerance) + 2 * meter.noise
    if meter.reach and 0 <= distance < np.inf:
        return call_compiled(meter.reach, meter.parameters, meter.parameters, meter.parameters, distance)
    return distance


@inline
def refute(meter: Meter, i: int, j: int, witness: int, distance: float, bound: float) -> None:
    """Stop the run: the `distance` of i and j contradicts a `bound` from the point `witness`, or from -1."""
    _fail(meter, np.int64(REFUTED), np.int64(i), np.int64(j), np.int64(witness), distance, bound)
