"""Every neighbour method against brute force, across metrics, questions, ties, workers and types."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle

INDEXES = ["all_knn", "tile_join", "pivot_join", "list_of_clusters", "disat", "pivot_table"]
METHODS = [*INDEXES, "index_free"]
VECTOR_METRICS = [
    *("euclidean", "manhattan", "chebyshev", "minkowski", "quadratic_form", "mahalanobis"),
    *("angular", "cosine", "haversine", "jensen_shannon"),
]
METRICS = [*VECTOR_METRICS, "hamming", "jaccard", "edit_distance"]
SIZES = [1, 2, 3, 31, 32, 33, 65, 150, 600]  # either side of a tile, and enough for crowds to be thinned
LARGE_SIZES = [1300, 4000, 12_000]
QUERIES = 5

# Each metric and type is compiled anew, so the quick run takes one type for each metric.
IS_LONG = settings().max_examples > 100
TYPES = ["float64", "float32", "uint8", "bool", "int64"]
CASES = [
    (metric, dtype)
    for at, metric in enumerate(METRICS)
    for dtype in (TYPES if IS_LONG else [TYPES[at % len(TYPES)]])
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def draw_rows(rng, n, dimension, dtype):
    """Rows of a hard shape, at times with crowds of copies, parallel rows and rows of zeros."""
    if dtype.startswith("float"):
        rows = oracle.SHAPES[pick(rng, sorted(oracle.SHAPES))](rng, n, dimension)
    else:
        rows = rng.integers(-3 if dtype == "int64" else 0, pick(rng, [2, 4, 128]), (n, dimension))
    if rng.random() < 0.4:
        rows = rows[rng.integers(0, min(n, pick(rng, [1, 3, 20])), n)] * rng.integers(1, 3, (n, 1))
    rows[rng.random(n) < pick(rng, [0, 0, 0.3])] = 0
    return rows.astype(dtype)


def draw_case(rng, name, dtype, n):
    """A metric, and n points that it accepts."""
    dimension = 2 if name == "haversine" else pick(rng, [1, 2, 3, 8, 20, 70])
    rows, metric = draw_rows(rng, n, dimension, dtype), {"name": name}
    if name in ("angular", "cosine", "jensen_shannon"):
        rows = np.abs(rows) if name == "jensen_shannon" else rows
        rows[~rows.any(axis=1), 0] = 1
    elif name == "haversine" and dtype != "bool":
        rows = np.fmod(rows, np.array([90, 181], dtype))
    elif name == "minkowski":
        metric["p"] = pick(rng, [1.5, 3])
    elif name == "quadratic_form":
        factor = rng.integers(-2, 3, (dimension, pick(rng, [1, dimension])))
        metric["matrix"] = factor @ factor.T
    elif name == "mahalanobis" and n - QUERIES <= dimension:
        metric["covariance"] = np.diag(1 + rng.random(dimension))
    elif name == "hamming":
        metric["packed"] = dtype == "uint8" and bool(rng.integers(2))
    elif name == "jaccard":
        rows = [set(row.tolist()) - {0} for row in rows] if rng.integers(2) else rows
        metric["packed"] = dtype == "uint8" and isinstance(rows, np.ndarray) and bool(rng.integers(2))
    elif name == "edit_distance":
        rows = ["".join("abcé😀"[hash(value) % 5] for value in row.tolist() if value) for row in rows]
    return metric, rows


def assert_nearest(graph, table, k, ties, *, leave_out_self):
    indices, distances = oracle.nearest(table, k, leave_out_self=leave_out_self)
    np.testing.assert_array_equal(graph.distances, distances)
    if ties == "index":
        np.testing.assert_array_equal(graph.indices, indices)
    np.testing.assert_array_equal(np.take_along_axis(table, graph.indices, axis=1), distances)
    assert np.diff(np.sort(graph.indices, axis=1)).all()
    assert not (leave_out_self and (graph.indices == np.arange(len(table))[:, None]).any())


def assert_within(pairs, table, inside):
    np.testing.assert_array_equal([pairs.i, pairs.j], np.nonzero(inside))
    np.testing.assert_array_equal(pairs.distances, table[inside])


def every_distance(points, queries, metric):
    """The table of queries by points, from brute force with nothing to leave out."""
    graph = ms.Index(points, metric=metric, algorithm="brute_force", workers=1).knn(queries, k=len(points))
    return np.take_along_axis(graph.distances, graph.indices.argsort(axis=1), axis=1)


def check(name, dtype, seed):
    rng = np.random.default_rng(seed)
    n = pick(rng, SIZES)
    metric, rows = draw_case(rng, name, dtype, n + QUERIES)
    points, queries = rows[:n], rows[n - 1 :]
    if name in VECTOR_METRICS and dtype.startswith("float"):
        queries = queries.astype(pick(rng, TYPES[:2]))
    own, new = every_distance(points, points, metric), every_distance(points, queries, metric)
    for method in METHODS if IS_LONG else ["all_knn", pick(rng, METHODS[1:])]:
        options = {"metric": metric, "algorithm": method, "workers": pick(rng, [1, 2, 3])}
        k, ties = pick(rng, [1, 2, 10, 40, n - 1, n]), pick(rng, ["index", "any"])
        k, radius = int(np.clip(k, 1, n)), float(pick(rng, [0, rng.choice(own.flat), rng.choice(new.flat)]))
        if n > 1:
            graph = ms.all_knn(points, k=min(k, n - 1), ties=ties, **options)
            assert_nearest(graph, own, min(k, n - 1), ties, leave_out_self=True)
        assert_within(ms.within(points, radius=radius, **options), own, np.triu(own <= radius, 1))
        if method not in INDEXES:
            continue
        index = ms.Index(points, **options)
        for part in [slice(None), *(slice(at, at + 1) for at in range(len(queries)))]:
            table = new[part]
            assert_nearest(index.knn(queries[part], k=k, ties=ties), table, k, ties, leave_out_self=False)
            assert_within(index.within(queries[part], radius=radius), table, table <= radius)
            gc.collect(0)  # frees whatever compiled code holds by address alone


def check_large(name, dtype, seed):
    """Some rows of an input that is large enough for threads, rounds, buckets and principal axes."""
    rng = np.random.default_rng(seed)
    n, k = pick(rng, LARGE_SIZES), pick(rng, [1, 10, 100])
    metric, points = draw_case(rng, name, dtype, n)
    rows = np.sort(rng.choice(n, 20, replace=False))
    table = every_distance(points, [points[row] for row in rows], metric)
    table[np.arange(len(rows)), rows] = np.inf
    indices, distances = oracle.nearest(table, k, leave_out_self=False)
    graph = ms.all_knn(points, k, metric=metric)
    np.testing.assert_array_equal(graph.distances[rows], distances)
    np.testing.assert_array_equal(graph.indices[rows], indices)
    radius = float(distances[:, -1].min()) * pick(rng, [0, 1, 1])
    if (graph.distances[:, -1] <= radius).mean() * n * n < 10**7:  # or else crowds may make too many pairs
        pairs = ms.within(points, radius, metric=metric)
        assert (np.diff(pairs.i * n + pairs.j) > 0).all()
        for row, expected in zip(rows, table, strict=True):
            partners = np.r_[pairs.i[pairs.j == row], pairs.j[pairs.i == row]]
            np.testing.assert_array_equal(partners, np.flatnonzero(expected <= radius))


@pytest.mark.parametrize(("name", "dtype"), CASES)
@settings(max_examples=settings().max_examples // 40)
@given(seed=st.integers(0, 2**32))
def test_large_inputs_agree_with_brute_force(name, dtype, seed):
    check_large(name, dtype, [seed, METRICS.index(name), TYPES.index(dtype)])


@pytest.mark.parametrize(("name", "dtype"), CASES)
@settings(max_examples=settings().max_examples // 10)
@given(seed=st.integers(0, 2**32))
def test_methods_agree_with_brute_force(name, dtype, seed):
    check(name, dtype, [seed, METRICS.index(name), TYPES.index(dtype)])
