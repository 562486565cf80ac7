"""A slow reference for neighbour methods, and point sets that are hard for them."""

import numpy as np
from hypothesis import strategies as st


def matrix(points, distance, queries=None):
    """Every distance, by plain calls, with the lower index first within one set."""
    if queries is not None:
        return np.array([[distance(q, p) for p in points] for q in queries], float)
    table = np.zeros((len(points), len(points)))
    for i, j in zip(*np.triu_indices(len(points), 1), strict=True):
        table[i, j] = table[j, i] = distance(points[i], points[j])
    return table


def nearest(table, k, *, leave_out_self=True):
    """The indices and distances of each row's k best, by (distance, index)."""
    table = table + np.diag(np.full(len(table), np.inf)) if leave_out_self else table
    indices = np.argsort(table, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(table, indices, axis=1)


def assert_same(result, expected):
    """Two graphs, or two sets of pairs, have equal arrays."""
    for name in ("indices", "distances") if hasattr(expected, "indices") else ("i", "j", "distances"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name), err_msg=name)


class Counted:
    """A distance function that counts its calls."""

    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, a, b):
        self.calls += 1
        return self.function(a, b)


SHAPES = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "lattice": lambda rng, n, d: rng.integers(0, 4, (n, d)) * 0.1,
    "duplicates": lambda rng, n, d: rng.random((max(1, n // 20), d))[rng.integers(0, max(1, n // 20), n)],
    "clusters": lambda rng, n, d: rng.random((5, d))[rng.integers(0, 5, n)] + rng.normal(0, 1e-3, (n, d)),
    "huge offset": lambda rng, n, d: 1e9 + rng.random((n, d)),
    "far apart": lambda rng, n, d: 1e9 * rng.integers(0, 2, (n, 1)) + rng.random((n, d)),
    "tiny gaps": lambda rng, n, d: 1 + rng.integers(0, 50, (n, d)) * 2.0**-52,
    "mixed scales": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.integers(-30, 30, (n, 1)),
    "heavy tail": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "line": lambda rng, n, d: np.outer(np.arange(n), rng.random(d)),
}


@st.composite
def vectors(draw, sizes=(2, 200), dimensions=(1, 2, 3, 8, 20)):
    """A matrix of one of the `SHAPES`."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = SHAPES[draw(st.sampled_from(sorted(SHAPES)))]
    return shape(rng, draw(st.integers(*sizes)), draw(st.sampled_from(dimensions)))


def words(min_size=2, max_size=80):
    """Short strings over a small alphabet, so with many ties and duplicates."""
    return st.lists(st.text("abcé", max_size=7), min_size=min_size, max_size=max_size)
