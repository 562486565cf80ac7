"""`index_free` and its three rivals against brute force."""

import math

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle

CHOICES = {
    "index_free": {
        "alpha": st.sampled_from([0, 0.1, 0.5, 0.9, 7]),
        "support": st.sampled_from(["random", "farthest", "outermost"]),
        "former_supports": st.sampled_from([0, 3]),
        "cache": st.sampled_from([0, 1, 5000]),
    },
    "list_of_clusters": {"bucket_size": st.sampled_from([1, 4, 1000])},
    "disat": {},
    "pivot_table": {"pivots": st.sampled_from([1, 5]), "choice": st.sampled_from(["random", "farthest"])},
}
RIVALS = ["list_of_clusters", "disat", "pivot_table"]
each_method = pytest.mark.parametrize("name", CHOICES)
each_rival = pytest.mark.parametrize("name", RIVALS)


def float32_distance(a, b):
    return np.linalg.norm(np.float32(a) - np.float32(b))


SPACES = st.one_of(
    st.tuples(oracle.vectors(), st.just("euclidean")),
    st.tuples(oracle.vectors(sizes=(2, 40)), st.just(ms.metric(math.dist))),
    st.tuples(oracle.words(), st.sampled_from(["edit_distance", ms.metric(Levenshtein.distance)])),
)


def variants(name):
    return st.fixed_dictionaries({"name": st.just(name)}, optional=CHOICES[name])


@each_method
@given(SPACES, st.integers(1, 12), st.data())
def test_neighbours_are_those_of_brute_force(name, space, k, data):
    (points, metric), method = space, data.draw(variants(name))
    k, seed = min(k, len(points) - 1), data.draw(st.integers(0, 9))
    expected = ms.all_knn(points, k, metric=metric, algorithm="brute_force")
    oracle.assert_same(ms.all_knn(points, k, metric=metric, algorithm=method, seed=seed), expected)
    loose = ms.all_knn(points, k, metric=metric, algorithm=method, seed=seed, ties="any")
    np.testing.assert_array_equal(loose.distances, expected.distances)
    assert all(len({row, *neighbours}) == k + 1 for row, neighbours in enumerate(loose.indices.tolist()))


@each_method
@given(SPACES, st.floats(0, 1), st.data())
def test_pairs_are_those_of_brute_force(name, space, quantile, data):
    points, metric = space
    graph = ms.all_knn(points, len(points) - 1, metric=metric, algorithm="brute_force")
    radius = np.quantile(graph.distances, quantile**3, method="nearest")
    expected = ms.within(points, radius, metric=metric, algorithm="brute_force")
    pairs = ms.within(points, radius, metric=metric, algorithm=data.draw(variants(name)))
    oracle.assert_same(pairs, expected)


@each_rival
@given(SPACES, st.integers(1, 12), st.data())
def test_queries_get_the_answers_of_brute_force(name, space, k, data):
    everything, metric = space
    points, queries = everything[: len(everything) // 2], everything[len(everything) // 3 :]
    index = ms.Index(points, metric=metric, algorithm=data.draw(variants(name)))
    reference = ms.Index(points, metric=metric, algorithm="brute_force")
    expected = reference.knn(queries, min(k, len(points)))
    oracle.assert_same(index.knn(queries, min(k, len(points))), expected)
    radius = expected.distances[-1, -1]
    oracle.assert_same(index.within(queries, radius), reference.within(queries, radius))


@each_method
def test_the_count_is_that_of_the_function_and_of_any_workers(name):
    points, counted = np.random.default_rng(0).random((400, 3)), oracle.Counted(math.dist)
    assert ms.all_knn(points, 3, metric=ms.metric(counted), algorithm=name).cost.evaluations == counted.calls
    assert len({ms.all_knn(points, 3, algorithm=name, workers=w).cost.evaluations for w in (1, 3)}) == 1


@pytest.mark.parametrize(("name", "most"), [("list_of_clusters", 175), ("disat", 175), ("pivot_table", 42)])
def test_a_rival_is_charged_its_build_and_prunes(name, most):
    cost = ms.all_knn(np.random.default_rng(0).random((2000, 3)), 5, algorithm=name).cost
    assert list(cost.phases) == ["build", "search"]
    assert min(cost.phases.values()) >= 2000
    assert cost.per_element < most


@each_method
def test_a_contradiction_stops_the_run(name):
    squared = ms.metric(lambda a, b: math.dist(a, b) ** 2)
    with pytest.raises(ms.NotAMetricError, match=r"rows \d+ and \d+ .* their distances to row \d+"):
        ms.all_knn(np.random.default_rng(0).random((200, 2)), 5, metric=squared, algorithm=name)


@each_method
@pytest.mark.parametrize("metric", ["euclidean", ms.metric(float32_distance)])
def test_rounding_on_a_line_is_no_contradiction(name, metric):
    points = np.float32(np.outer(np.arange(120) * 0.1, [1, 1]))
    expected = ms.all_knn(points, 3, metric=metric, algorithm="brute_force")
    oracle.assert_same(ms.all_knn(points, 3, metric=metric, algorithm=name), expected)


@each_method
def test_a_bare_function_is_refused(name):
    with pytest.raises(ms.ConfigError, match="triangle inequality"):
        ms.all_knn([[0], [1], [2]], 1, metric=math.dist, algorithm=name)


def test_copies_do_not_make_the_tree_a_chain():
    assert ms.Index([0.0] * 2000 + [1.0] * 2000, algorithm="disat").cost.evaluations < 3 * 4000
