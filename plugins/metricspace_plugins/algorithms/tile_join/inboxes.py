"""Where k is large, a row's new neighbours wait in a short sorted list, and enter the row together.

One insertion moves half the row, and so does a whole inbox. The price is a radius that is a little stale.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled

_SMALLEST_K = 96


class Inboxes(NamedTuple):
    """By position."""

    lists: compiled.Collector
    counts: np.ndarray


def new_inboxes(found: compiled.Collector) -> Inboxes | None:
    """None where insertion is as quick."""
    rows, k = found.indices.shape
    if k < _SMALLEST_K:
        return None
    shape = rows, int(3 * k**0.5)
    lists = found._replace(distances=np.empty(shape), indices=np.empty(shape, np.int64))
    return Inboxes(lists, np.zeros(rows, np.int64))


@compiled.inline
def post(inboxes: Inboxes, position: int, other: int, distance: float) -> bool:
    """Add a neighbour. Returns whether the inbox is now full."""
    compiled.insert(inboxes.lists, position, inboxes.counts[position], other, distance)
    inboxes.counts[position] += 1
    return inboxes.counts[position] == inboxes.lists.indices.shape[1]


@compiled.inline
def deliver(inboxes: Inboxes, position: int, found: compiled.Collector, row: int) -> None:
    """Empty an inbox into its row."""
    lists, count = inboxes.lists, inboxes.counts[position]
    compiled.offer_sorted(found, row, lists.indices[position, :count], lists.distances[position, :count])
    inboxes.counts[position] = 0
