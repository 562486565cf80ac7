"""Adds pivots while they save more than they cost. A pivot is evaluated against every point."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join import heap
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, estimate, lower_bound
from metricspace_plugins.algorithms.pivot_join.known import Known
from metricspace_plugins.algorithms.pivot_join.simplex import SQUARE
from metricspace_plugins.algorithms.pivot_join.table import with_pivot

_MOST_PIVOTS = 512
_TABLE_CELLS = 2**23
"""The table of distances to pivots stays below this size, or else has `_ALWAYS_ALLOWED` columns."""
_ALWAYS_ALLOWED = 48
_FEWEST_PROBES, _MOST_PROBES = 8, 64
_SMOOTHING = 0.35
"""The weight of the latest pivot in the forecast for the next."""
_COST = 0.8
"""A pivot's cost for each element. Below 1, since a pivot also improves the estimates."""
_OVERLAP, _OVERLAP_POWER = 25, 0.7
"""The sweep's witnesses would rule out much of what a pivot does, the more so the more pairs are undecided.
So a pivot must save more. The total is flat over a factor of two in the number of pivots."""
_HOPE = 3
"""A simplex grows in any case while this many times its cost so far is less than what is undecided."""
_SECOND_CHANCE = 8
"""Random pivots get their turn only where a pivot's cost is this many times less than what is undecided."""


class Probes(NamedTuple):
    """A few points that look for their neighbours early, to measure what each new pivot rules out."""

    points: np.ndarray
    candidates: np.ndarray
    """A row for each probe. Its first `counts` are the points that it could still want."""
    counts: np.ndarray


def choose_pivots(space: ms.Space, known: Known) -> Bounds:
    """Evaluate pivots until the next would not pay.

    They are the farthest points while those pay, and then random ones, which do better among outliers. A
    simplex gains most from typical directions, so its vertices are random from the start.
    """
    n, random, k = len(space), space.random(), known.found.indices.shape[1]
    points = random.choice(n, min(n, max(_FEWEST_PROBES, min(n // 128, _MOST_PROBES))), replace=False)
    probes = Probes(points, np.tile(np.arange(n, dtype=np.int32), (len(points), 1)), np.full(len(points), n))
    bounds, nearest_pivot, farthest, share = Bounds.empty(n), np.full(n, np.inf), True, 1.0
    most = min(_MOST_PIVOTS, max(_ALWAYS_ALLOWED, _TABLE_CELLS // n))
    while len(bounds.pivots) < most and nearest_pivot.any():
        point = _next_pivot(bounds, nearest_pivot, random, farthest=farthest)
        bounds = with_pivot(space, known, bounds, point)
        np.minimum(nearest_pivot, bounds.right.table[:, len(bounds.pivots) - 1], out=nearest_pivot)
        ruled_out = _probe(known, bounds, probes)
        # For each element, where a pair counts half at each end.
        undecided = max(probes.counts.mean() - k, 0) / 2
        latest = ruled_out / max(ruled_out + 2 * undecided, 1e-9)
        # Once a simplex spans the space, what its vertices saved says nothing of further pivots.
        vertex = len(bounds.pivots) - 1 in bounds.simplex.columns
        share += (latest - share) * (_SMOOTHING if share and (vertex or not bounds.spanned) else 1)
        # The pairs of a pivot that nothing rules out would be evaluated anyway, so they cost nothing.
        cost = 1 - probes.counts.mean() / max(n - len(bounds.pivots), 1)
        cost *= _COST if bounds.spanned else max(_COST, (undecided / _OVERLAP) ** _OVERLAP_POWER)
        # In high dimension a simplex rules out nothing at first, and then nearly all.
        hopeful = vertex and _HOPE * len(bounds.pivots) * cost < undecided
        if share * undecided < cost and not hopeful:
            if not farthest or bounds.spanned or undecided < _SECOND_CHANCE * cost:
                break
            farthest, share = False, 0.0
    return bounds


def _next_pivot(
    bounds: Bounds, nearest_pivot: np.ndarray, random: np.random.Generator, *, farthest: bool
) -> int:
    """A point that is no copy of a pivot, and if possible a sound vertex."""
    places, points = bounds.right, np.flatnonzero(nearest_pivot)
    if len(bounds.simplex.columns):
        sound = points[bounds.simplex.eligible(places.apexes, places.table)[points]]
        if len(sound):
            # The higher of two keeps the simplex well conditioned.
            rivals = random.choice(sound, 2)
            return int(rivals[places.apexes.measures[rivals, SQUARE].argmax()])
    return int(nearest_pivot.argmax() if farthest and len(bounds.pivots) else random.choice(points))


def _probe(known: Known, bounds: Bounds, probes: Probes) -> float:
    """How many candidates of a probe the latest pivot rules out, on average. Then shrink their radii."""
    space, found, k = known.space, known.found, known.found.indices.shape[1]
    keys, shortlists = heap.shortlists(len(probes.points), min(k + k // 2, len(space)) + 1)
    ruled_out = _narrow(space.meter, found, bounds, probes, keys, shortlists)
    if k and len(bounds.pivots) > 1 and known.offer(bounds, probes.points, shortlists):
        _narrow(space.meter, found, bounds, probes, *heap.shortlists(len(probes.points), 1))
    return ruled_out / len(probes.points)


@compiled.jit
def _narrow(
    meter: compiled.Meter,
    found: compiled.Collector,
    bounds: Bounds,
    probes: Probes,
    keys: np.ndarray,
    shortlists: np.ndarray,
) -> int:
    """Drop the candidates that are now ruled out, and shortlist the rest. Returns how many it dropped."""
    pivot, dropped = bounds.pivots[-1], 0
    for probe, x in enumerate(probes.points):
        candidates, radius, kept = probes.candidates[probe], compiled.radius_of(found, x), 0
        for t in range(0 if x == pivot else probes.counts[probe]):
            y = np.int64(candidates[t])
            if y in (pivot, x):
                continue
            if compiled.admits(found, x, y, lower_bound(meter, bounds, x, y, radius)):
                candidates[kept] = y
                kept += 1
                heap.keep_least(keys[probe], shortlists[probe], estimate(bounds, x, y), y)
            else:
                dropped += 1
        compiled.screen(meter, probes.counts[probe])
        probes.counts[probe] = kept
        heap.sort(keys[probe], shortlists[probe])
    return dropped
