"""A binary heap of the regions that a search has yet to open, with the least lower bound on top."""

from typing import NamedTuple

import numpy as np

from metricspace import compiled


class Frontier(NamedTuple):
    """The heap fills places 1 to `size`. Its user keeps the size, which `push` and `pop` return."""

    bounds: np.ndarray
    regions: np.ndarray


@compiled.inline
def push(frontier: Frontier, size: int, bound: float, region: int) -> int:
    """Add a region."""
    at, one = np.uint64(size + 1), np.uint64(1)
    while at > one and frontier.bounds[at >> one] > bound:
        frontier.bounds[at], frontier.regions[at] = frontier.bounds[at >> one], frontier.regions[at >> one]
        at >>= one
    frontier.bounds[at], frontier.regions[at] = bound, region
    return size + 1


@compiled.inline
def pop(frontier: Frontier, size: int) -> int:
    """Remove the region in place 1."""
    at, last, one = np.uint64(1), np.uint64(size), np.uint64(1)
    # The hole sinks to a leaf without a branch to mispredict, and the last region rises from there.
    while at << one < last:
        child = at << one
        child += np.uint64(frontier.bounds[child + one] < frontier.bounds[child])
        frontier.bounds[at], frontier.regions[at] = frontier.bounds[child], frontier.regions[child]
        at = child
    if at != last:
        push(frontier, np.int64(at) - 1, frontier.bounds[last], frontier.regions[last])
    return size - 1
