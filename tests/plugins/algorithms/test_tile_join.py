import math
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms import tile_join
from metricspace_plugins.algorithms.tile_join import list_search, plan
from tests import oracle

hard_vectors = oracle.vectors(sizes=(2, 1500), dimensions=(1, 2, 3, 8, 11, 20, 33, 70))


def both(function, *arguments, **options):
    return (function(*arguments, algorithm=name, **options) for name in ("tile_join", "brute_force"))


@given(hard_vectors, st.sampled_from([1, 2, 10, 31, 40, 200]))
def test_neighbours_equal_brute_force(points, k):
    oracle.assert_same(*both(ms.all_knn, points, min(k, len(points) - 1)))


@given(oracle.vectors(sizes=(2, 1500), dimensions=(33, 70)), st.integers(1, 20))
def test_the_dense_join_equals_brute_force(points, k):
    def radius_plan(space, sketch, k, **options):  # which is the join, at any n
        return plan.searcher_for(space, sketch, 0, **options)

    with mock.patch.object(tile_join, "searcher_for", radius_plan):
        oracle.assert_same(*both(ms.all_knn, points, min(k, len(points) - 1)))


@pytest.mark.parametrize("shape", sorted(oracle.SHAPES))
def test_a_sweep_of_the_matrix_equals_brute_force(shape):
    points = oracle.SHAPES[shape](np.random.default_rng(5), 700, 333)
    with mock.patch.object(plan, "all_sums", wraps=plan.all_sums) as all_sums:
        oracle.assert_same(*both(ms.all_knn, points, 7))
    assert all_sums.called or shape == "duplicates"  # which are thinned to fewer points


@given(hard_vectors, st.integers(1, 30))
def test_any_ties_gives_the_same_distances(points, k):
    ours, expected = both(ms.all_knn, points, min(k, len(points) - 1), ties="any")
    np.testing.assert_array_equal(ours.distances, expected.distances)
    assert all(len({i, *row}) == len(row) + 1 for i, row in enumerate(ours.indices.tolist()))


@given(hard_vectors, st.floats(0, 1))
def test_pairs_equal_brute_force(points, quantile):
    reached = ms.all_knn(points, min(5, len(points) - 1)).distances
    oracle.assert_same(*both(ms.within, points, np.quantile(reached, quantile, method="nearest")))


@given(hard_vectors, st.integers(1, 40), st.sampled_from([1, 3, 100]), st.sampled_from([1, 1.01, -50, 1e60]))
def test_queries_equal_brute_force(points, k, count, stretch):
    points, queries = points[::2], points[-count:] * stretch
    ours, expected = both(ms.Index, points)
    graph = expected.knn(queries, min(k, len(points)))
    oracle.assert_same(ours.knn(queries, min(k, len(points))), graph)
    radius = graph.distances[0, -1]
    oracle.assert_same(ours.within(queries, radius), expected.within(queries, radius))


@pytest.mark.parametrize("shape", sorted(oracle.SHAPES))
@pytest.mark.parametrize(("n", "dimension"), [(20_000, 2), (9_000, 6), (6_000, 48)])
def test_deep_trees_and_many_tiles(shape, n, dimension):
    points = oracle.SHAPES[shape](np.random.default_rng(1), n, dimension)
    rows = np.arange(0, n, 97)
    expected = ms.Index(points, algorithm="brute_force").knn(points[rows], 8)
    np.testing.assert_array_equal(ms.all_knn(points, 7).distances[rows], expected.distances[:, 1:])
    oracle.assert_same(ms.Index(points).knn(points[rows], 8), expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize("rank", [3, 25])
def test_principal_axes_lose_no_neighbour(dtype, rank):
    rng = np.random.default_rng(2)
    points = rng.normal(size=(5000, rank)) @ rng.normal(size=(rank, 90)) + rng.normal(0, 0.02, (5000, 90))
    points = (128 + 20 * points / points.std()).clip(0, 255).astype(dtype)
    assert len(plan.principal_axes(points).axes) < 90 or dtype == np.uint8
    oracle.assert_same(*both(ms.all_knn, points, 6))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("rank", "dimension", "dense"), [(3, 70, False), (25, 90, True), (41, 41, True)])
def test_single_queries_on_every_filter(metric, rank, dimension, dense):
    rng = np.random.default_rng(8)
    points = rng.normal(size=(5020, rank)) @ np.linalg.qr(rng.normal(size=(dimension, rank)))[0].T
    queries = points[:20] * rng.choice([1, 1, 30, 1e-3, 1e40], (20, 1))
    ours, expected = both(ms.Index, points[20:], metric=metric)
    assert bool(ours._searcher.panels) == dense
    for query in queries:
        graph = expected.knn([query], 7)
        oracle.assert_same(ours.knn(query, 7), graph)
        radius = float(graph.distances[0, -1])
        oracle.assert_same(ours.within(query, radius), expected.within([query], radius))
    assert all(single._ask for single in ours._threads.singles.values())


@given(st.integers(96, 400), st.sampled_from(["index", "any"]), st.integers(1, 3))
def test_a_scan_for_many_neighbours_equals_brute_force(k, ties, workers):
    rng = np.random.default_rng(k)
    words = ["".join(rng.choice(list("abc"), rng.integers(9))) for _ in range(k + rng.integers(21, 900))]
    points, queries, options = words[20:], words[:20], {"metric": "edit_distance", "workers": workers}
    asked = (index.knn(queries, k, ties=ties) for index in both(ms.Index, points, **options))
    for ours, expected in (both(ms.all_knn, points, k, ties=ties, **options), asked):
        np.testing.assert_array_equal(ours.distances, expected.distances)
        assert ties == "any" or np.array_equal(ours.indices, expected.indices)


@pytest.mark.parametrize("dimension", [3, 40])
def test_counts_do_not_depend_on_the_workers(dimension):
    points = np.random.default_rng(3).random((12_000, dimension))
    one, many = (ms.all_knn(points, 5, workers=workers) for workers in (1, 5))
    oracle.assert_same(one, many)
    assert one.cost == many.cost
    assert one.cost.share < 0.01


def test_far_clusters_are_not_blurred_into_quadratic_work():
    points = oracle.SHAPES["far apart"](np.random.default_rng(4), 30_000, 3)
    assert ms.all_knn(points, 5).cost.per_element < 10


def test_constant_columns_do_not_turn_the_dense_filter_off():
    points = np.random.default_rng(7).random((3000, 100))
    points[:, :40] = 0
    assert ms.Index(points)._searcher.panels


@pytest.mark.parametrize("metric", ["angular", "cosine"])
@pytest.mark.parametrize("spread", [3e-7, 1e-5])
@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8"), ("f4", "f4")])
def test_queries_may_be_sketched_more_roughly_than_the_points(metric, spread, types):
    rng = np.random.default_rng(9)
    vectors = 0.5 + rng.random(128) + spread * rng.normal(size=(700, 128))
    points, queries = vectors[200:].astype(types[0]), vectors[:200].astype(types[1])
    ours, expected = both(ms.Index, points, metric=metric)
    for some in (queries, queries[0]):
        oracle.assert_same(ours.knn(some, 5), expected.knn(some, 5))


@compiled.distance
def scaled_taxi(a, b, parameters, bound):
    total = 0.0
    for at in range(len(a)):
        total += abs(a[at] - b[at])
    return parameters[0] * total


class InFloat32(ms.Metric):
    """It gives its numbers as NumPy's float32, and has a loose sketch."""

    def distance(self, a, b):
        return 1.5 * np.abs(a - b).sum()

    def kernel(self, points):
        return ms.Kernel(scaled_taxi, points, (np.float32(1.5),))

    def sketch(self, points):
        return ms.Sketch(points.astype(np.float32), error=4 * np.finfo(np.float32).eps)


@pytest.mark.parametrize("dimension", [3, 40])
def test_a_metric_may_give_its_numbers_in_float32(dimension):
    points = 1000 * np.random.default_rng(10).random((300, dimension))
    graph, expected = ms.all_knn(points, 5, metric=InFloat32()), ms.all_knn(points, 5, metric="manhattan")
    np.testing.assert_array_equal(graph.indices, expected.indices)
    np.testing.assert_allclose(graph.distances, 1.5 * expected.distances, rtol=1e-12)


def test_a_loose_sketch_leaves_the_caller_free_for_ctrl_c():
    threads, search_tiles = set(), list_search.search_tiles

    def noting(*arguments):
        threads.add(threading.current_thread())
        search_tiles(*arguments)

    with mock.patch.object(list_search, "search_tiles", noting):
        ms.all_knn(np.random.default_rng(11).random((300, 3)), 5, metric=InFloat32())
    assert threads
    assert threading.current_thread() not in threads


class Sketched(ms.Metric):
    """Manhattan distance, with a sketch that is loose or, past `stretch` 1, false."""

    norm: str = "l1"
    stretch: float = 1.0

    def distance(self, a, b):
        return np.abs(a - b).sum()

    def distances(self, a, b, bounds):
        return np.abs(a - b).sum(axis=1)

    def sketch(self, points):
        return ms.Sketch(points * self.stretch, self.norm)


@given(oracle.vectors(sizes=(2, 300)), st.sampled_from(["l1", "l2", "max"]), st.sampled_from([0.0, 0.5, 1.0]))
def test_a_loose_sketch_in_numpy_is_exact(points, norm, stretch):
    metric = Sketched(norm=norm, stretch=stretch)
    oracle.assert_same(*both(ms.all_knn, points, min(4, len(points) - 1), metric=metric))


@pytest.mark.parametrize("dimension", [2, 40])
def test_a_false_sketch_stops_the_run(dimension):
    points = np.random.default_rng(5).random((500, dimension))
    with pytest.raises(ms.NotAMetricError, match=r"rows \d+ and \d+"):
        ms.all_knn(points, 3, metric=Sketched(norm="l2", stretch=20))


@given(oracle.vectors(sizes=(2, 200), dimensions=(2, 8)), st.integers(1, 6))
def test_a_black_box_is_sketched_by_pivots(points, k):
    metric, k = ms.metric(math.dist), min(k, len(points) - 1)
    oracle.assert_same(*both(ms.all_knn, points, k, metric=metric))
    ours, expected = both(ms.Index, points[::2], metric=metric)
    oracle.assert_same(ours.knn(points * 1.5, 1), expected.knn(points * 1.5, 1))
    oracle.assert_same(*both(ms.within, points, math.dist(*points[:2]), metric=metric))


def test_a_radius_that_holds_every_pair_is_refused_at_once():
    seen = []
    with pytest.raises(ms.TooLargeError, match="lower the radius"):
        ms.within(np.random.default_rng(6).random((500_000, 2)), 2.0, progress=seen.append)
    assert seen[-1].evaluations < 500_000
