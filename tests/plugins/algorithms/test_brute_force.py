import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle


@given(oracle.vectors(sizes=(2, 60)), st.integers(1, 12))
def test_neighbours_are_those_of_a_full_sort(points, k):
    k = min(k, len(points) - 1)
    graph = ms.all_knn(points, k, metric=math.dist, algorithm="brute_force")
    indices, distances = oracle.nearest(oracle.matrix(points, math.dist), k)
    np.testing.assert_array_equal(graph.indices, indices)
    np.testing.assert_array_equal(graph.distances, distances)


@given(oracle.vectors(sizes=(2, 60)), st.floats(0, 1))
def test_pairs_are_those_of_the_matrix(points, quantile):
    table = oracle.matrix(points, math.dist)
    radius = np.quantile(table, quantile, method="nearest")
    pairs = ms.within(points, radius, metric=math.dist, algorithm="brute_force")
    i, j = np.nonzero(np.triu(table <= radius, 1))
    oracle.assert_same(pairs, ms.Pairs(i, j, table[i, j]))


def test_threads_evaluate_each_pair_once():
    points = np.random.default_rng(0).random((700, 21))
    graph = ms.all_knn(points, 5, algorithm="brute_force", workers=3)
    assert graph.cost.evaluations == graph.cost.pairs == 700 * 699 // 2
    indices, distances = oracle.nearest(np.linalg.norm(points[:, None] - points, axis=2), 5)
    np.testing.assert_array_equal(graph.indices, indices)
    np.testing.assert_allclose(graph.distances, distances, rtol=1e-14)


def test_queries_meet_every_point():
    points, queries = np.random.default_rng(0).random((2, 50, 3))
    counted = oracle.Counted(math.dist)
    graph = ms.Index(points, metric=counted).knn(queries, 4)
    indices, _ = oracle.nearest(oracle.matrix(points, math.dist, queries), 4, leave_out_self=False)
    np.testing.assert_array_equal(graph.indices, indices)
    assert graph.cost.evaluations == counted.calls == 2500
