"""A heap of (key, point), greatest first. Ties go by index, so every order is the same on every machine."""

import numpy as np

from metricspace import compiled


@compiled.inline
def before(key: float, point: int, other_key: float, other: int) -> bool:
    return (key < other_key) | ((key == other_key) & (point < other))


@compiled.jit
def _sink(keys: np.ndarray, points: np.ndarray, size: int, at: int, key: float, point: int) -> None:
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += before(keys[child], points[child], keys[child + 1], points[child + 1])
        if not before(key, point, keys[child], points[child]):
            break
        keys[at], points[at] = keys[child], points[child]
        at = child
    keys[at], points[at] = key, point


@compiled.inline
def keep_least(keys: np.ndarray, points: np.ndarray, key: float, point: int) -> None:
    """Put an entry in place of the greatest, if it is less."""
    if before(key, point, keys[0], points[0]):
        _sink(keys, points, len(keys), np.int64(0), key, np.int64(point))


@compiled.jit
def sort(keys: np.ndarray, points: np.ndarray) -> None:
    """Sort both arrays in place, by (key, point)."""
    size = len(keys)
    for at in range(size // 2 - 1, -1, -1):
        _sink(keys, points, size, at, keys[at], points[at])
    for last in range(size - 1, 0, -1):
        key, point = keys[last], points[last]
        keys[last], points[last] = keys[0], points[0]
        _sink(keys, points, last, np.int64(0), key, point)


def shortlists(rows: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """An empty heap for each row. A place that is never filled keeps the point -1."""
    return np.full((rows, length), np.inf), np.full((rows, length), -1)
