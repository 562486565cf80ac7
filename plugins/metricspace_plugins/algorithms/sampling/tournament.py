"""The heap of the greedy order: a complete binary tree in which each node holds the winner below it."""

from typing import NamedTuple

import numpy as np

from metricspace import compiled

GONE = -1.0
"""The gap of a point that has been visited, or of an empty slot."""


class Tournament(NamedTuple):
    """Node 1 is the root, and the slots are the second half. The larger gap wins, and then the lower tag."""

    gaps: np.ndarray
    tags: np.ndarray


def tournament(slots: int) -> Tournament:
    """An empty one, with room for this many slots."""
    nodes = 2 << (slots - 1).bit_length()
    return Tournament(np.full(nodes, GONE), np.zeros(nodes, np.int64))


@compiled.inline
def tag_of(index: int, place: int) -> np.int64:
    """A tag that ranks by a point's index, and carries where the point is kept."""
    return (np.int64(index) << 32) | np.int64(place)


@compiled.inline
def place_of(tag: int) -> int:
    return tag & 0xFFFFFFFF


@compiled.inline
def beats(gap: float, tag: int, other_gap: float, other_tag: int) -> bool:
    return (gap > other_gap) | ((gap == other_gap) & (tag < other_tag))


@compiled.inline
def gap_in(heap: Tournament, slot: int) -> float:
    return heap.gaps[len(heap.gaps) // 2 + slot]


@compiled.jit
def enter(heap: Tournament, slot: int, gap: float, tag: int) -> None:
    """Set a slot, and replay its matches."""
    node, one = np.uint64(len(heap.gaps) // 2 + slot), np.uint64(1)
    while node and (heap.gaps[node] != gap or heap.tags[node] != tag):
        heap.gaps[node], heap.tags[node] = gap, tag
        rival_gap, rival_tag = heap.gaps[node ^ one], heap.tags[node ^ one]
        tag = rival_tag if beats(rival_gap, rival_tag, gap, tag) else tag
        gap = max(gap, rival_gap)
        node >>= one


@compiled.inline
def shrink(nearest: np.ndarray, distance: float) -> float:
    """Merge a smaller distance into a point's sorted distances to the sample. Returns the last, its gap."""
    at = len(nearest) - 1
    while at and nearest[at - 1] > distance:
        nearest[at] = nearest[at - 1]
        at -= 1
    nearest[at] = distance
    return nearest[len(nearest) - 1]
