"""Linked lists of (item, distance) in one pool of cells, for the cluster graph's edges and marked points."""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled

END = -1


class Lists(NamedTuple):
    first: np.ndarray
    """The first cell of each list."""
    following: np.ndarray
    items: np.ndarray
    distances: np.ndarray
    spare: np.ndarray
    """The first unused cell, and how many there are."""


def empty_lists(count: int) -> Lists:
    return Lists(
        np.full(count, END), np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.array([END, 0])
    )


def with_room(lists: Lists, cells: int) -> Lists:
    """The lists, in a pool that has at least this many unused cells."""
    if lists.spare[1] >= cells:
        return lists
    size = len(lists.following)
    more = max(size, 2 * cells, 4096)
    remedy = "it suits only a low dimension and a small k, so use knn_sample"
    ms.require_room(20 * (2 * size + more), "the cluster graph", remedy)
    following = np.concatenate([lists.following, np.arange(size + 1, size + more), lists.spare[:1]])
    items, distances = np.pad(lists.items, (0, more)), np.pad(lists.distances, (0, more))
    return Lists(lists.first, following, items, distances, np.array([size, lists.spare[1] + more]))


@compiled.inline
def prepend(lists: Lists, owner: int, item: int, distance: float) -> None:
    cell = lists.spare[0]
    lists.spare[0], lists.spare[1] = lists.following[cell], lists.spare[1] - 1
    lists.following[cell], lists.items[cell], lists.distances[cell] = lists.first[owner], item, distance
    lists.first[owner] = cell


@compiled.inline
def remove(lists: Lists, owner: int, before: int, cell: int) -> int:
    """Unlink a cell, given the one before it or END. Returns the one after it."""
    after = lists.following[cell]
    if before == END:
        lists.first[owner] = after
    else:
        lists.following[before] = after
    lists.following[cell] = lists.spare[0]
    lists.spare[0], lists.spare[1] = cell, lists.spare[1] + 1
    return after
