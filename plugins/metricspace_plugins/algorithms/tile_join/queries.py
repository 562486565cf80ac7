"""The state of a search in which each query lists its own candidates, a tile of queries at a time."""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace_plugins.algorithms.tile_join import shortlist
from metricspace_plugins.algorithms.tile_join.frame import TILE, Rule, distance_of, key_of, narrow, widen
from metricspace_plugins.algorithms.tile_join.refine import (
    Candidates,
    Side,
    new_batch,
    new_candidates,
    refine,
)
from metricspace_plugins.algorithms.tile_join.shortlist import Shortlists, new_shortlists


class Queries(NamedTuple):
    """Queries by position, in tiles."""

    margins: np.ndarray
    homes: np.ndarray
    """The tile of points at which each starts. Empty if the queries are those points themselves."""
    side: Side


class Work(NamedTuple):
    """One thread's scratch."""

    lists: Shortlists
    listed: np.ndarray
    """For each query of a group of tiles: the key up to which its first pass evaluated everything."""
    ends: np.ndarray
    """Likewise: where its pairs end in the batch."""
    candidates: Candidates
    waiting: np.ndarray
    """How many candidates there are."""
    batch: compiled.Batch


class Search(NamedTuple):
    """All that stays the same during one thread's passes."""

    found: compiled.Collector
    rule: Rule
    order: np.ndarray
    """The point at each position."""
    queries: Queries
    work: Work
    walk: Any
    sweep: Any
    """The filter that fills the lists: a `Walk` or a `Sweep`. The other is None."""


def new_work(k: int, dtype: Any, batch: int, group: int) -> Work:
    """Scratch for searches of k neighbours that evaluate `group` tiles of queries at once."""
    lists = new_shortlists(k + 1, dtype)
    room = max(group * lists.keys.size, batch + lists.keys.shape[1])
    listed, ends = np.full(group * TILE, -1.0, dtype), np.empty(group * TILE, np.int64)
    return Work(lists, listed, ends, new_candidates(room), np.zeros(1, np.int64), new_batch(room))


@compiled.inline
def itself(queries: Queries, position: int) -> int:
    """A query's own position among the points, or -1."""
    return -1 if len(queries.homes) else position


@compiled.inline
def home(queries: Queries, position: int) -> int:
    return queries.homes[position] if len(queries.homes) else position // TILE


@compiled.inline
def slot(work: Work, position: int) -> int:
    """A query's place in its group of tiles, whose size is a power of two."""
    return position & (len(work.listed) - 1)


@compiled.inline
def reachable_key(rule: Rule, queries: Queries, position: int) -> float:
    return key_of(rule, widen(rule, queries.side.radii[position], queries.margins[position]))


@compiled.inline
def refine_waiting(meter: compiled.Meter, search: Search) -> None:
    work, side = search.work, search.queries.side
    right = Side(search.order, side.radii, side.rivals)
    refine(meter, search.found, side, right, work.candidates, work.waiting[0], work.batch)
    work.waiting[0] = 0


@compiled.jit
def pass_on(meter: compiled.Meter, search: Search, position: int) -> None:
    """Empty a query's list into the candidates, less itself and what it has met already."""
    work, lane, rule, queries = search.work, position % TILE, search.rule, search.queries
    keys, others = compiled.row(work.lists.keys, lane), compiled.row(work.lists.positions, lane)
    listed, margin, count = (
        work.listed[slot(work, position)],
        queries.margins[position],
        np.uint64(work.waiting[0]),
    )
    own, first = itself(queries, position), position if search.found.symmetric else 0
    for entry in range(work.lists.counts[lane]):
        work.candidates.left[count], work.candidates.right[count] = position, others[entry]
        work.candidates.floors[count] = narrow(rule, distance_of(rule, keys[entry]), margin)
        count += np.uint64((keys[entry] > listed) & (others[entry] != own) & (others[entry] >= first))
    work.lists.counts[lane], work.waiting[0] = 0, count
    if work.waiting[0] >= meter.batch:
        refine_waiting(meter, search)
    work.lists.thresholds[lane] = reachable_key(rule, queries, position)


@compiled.inline
def relieve(meter: compiled.Meter, search: Search, position: int, keep: int) -> None:
    """Shorten a list that is at its limit: to its `keep` nearest, or for 0 by evaluating it."""
    if keep:
        margin = search.queries.margins[position]
        shortlist.tighten(meter, search.rule, search.work.lists, position % TILE, keep, margin)
    else:
        pass_on(meter, search, position)
