import math
import zlib
from concurrent.futures import ThreadPoolExecutor

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from metricspace.evaluation import PythonEvaluator
from metricspace_plugins.algorithms.pivot_join import witnesses
from tests import oracle


def manhattan(a, b):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True))


def in_float32(a, b):
    return np.float32(math.dist(a, b))


def jittered(a, b):
    """Off by nearly all of the default tolerance, either way."""
    distance = math.dist(a, b)
    return distance * (1 + (0.99e-5 if zlib.crc32(distance.hex().encode()) % 2 else -0.99e-5))


METRICS = st.sampled_from(
    [
        (manhattan, False),
        *((f, hilbert) for f in (math.dist, in_float32, jittered) for hilbert in (False, True)),
    ]
)


class Recorded:
    """A metric on indices that notes each pair it is asked for."""

    def __init__(self, table):
        self.table, self.pairs = table, []

    def __call__(self, a, b):
        self.pairs.append((min(a, b), max(a, b)))
        return self.table[a, b]


def uniform(n, dimension):
    return [tuple(row) for row in np.random.default_rng(0).random((n, dimension)).tolist()]


def assert_exact(graph, table, k, ties="index", **options):
    indices, distances = oracle.nearest(table, k, **options)
    np.testing.assert_array_equal(graph.distances, distances)
    np.testing.assert_array_equal(np.take_along_axis(table, graph.indices, axis=1), distances)
    assert all(len(set(row)) == k for row in graph.indices.tolist())
    if ties == "index":
        np.testing.assert_array_equal(graph.indices, indices)


@given(oracle.vectors(), METRICS, st.integers(1, 30), st.sampled_from(["index", "any"]), st.integers(0, 9))
def test_neighbours_are_exact_and_no_pair_is_evaluated_twice(points, metric, k, ties, seed):
    n, table = len(points), oracle.matrix(points.tolist(), metric[0])
    k, recorded = min(k, n - 1), Recorded(table)
    graph = ms.all_knn(range(n), k, metric=ms.metric(recorded, hilbert=metric[1]), ties=ties, seed=seed)
    assert graph.method == "pivot_join"
    assert_exact(graph, table, k, ties)
    assert graph.cost.evaluations == len(recorded.pairs) == len(set(recorded.pairs))
    assert all(a != b for a, b in recorded.pairs)


@given(oracle.vectors(), METRICS, st.floats(0, 0.5))
def test_pairs_within_a_radius_are_exact(points, metric, quantile):
    table = oracle.matrix(points.tolist(), metric[0])
    radius, recorded = np.quantile(table, quantile, method="nearest"), Recorded(table)
    pairs = ms.within(range(len(points)), radius, metric=ms.metric(recorded, hilbert=metric[1]))
    i, j = np.nonzero(np.triu(table <= radius, 1))
    oracle.assert_same(pairs, ms.Pairs(i, j, table[i, j]))
    assert len(recorded.pairs) == len(set(recorded.pairs))


@given(oracle.vectors(), METRICS, st.integers(1, 12), st.sampled_from(["index", "any"]))
def test_new_queries_are_exact(points, metric, k, ties):
    cut = len(points) // 4 + 1
    queries, points = [*points[:cut].tolist(), (3 * points[0]).tolist()], points[cut - 1 :].tolist()
    k, table = min(k, len(points)), oracle.matrix(points, metric[0], queries)
    index = ms.Index(points, metric=ms.metric(metric[0], hilbert=metric[1]))
    assert_exact(index.knn(queries, k, ties=ties), table, k, ties, leave_out_self=False)
    radius = np.quantile(table, 0.1, method="nearest")
    i, j = np.nonzero(table <= radius)
    oracle.assert_same(index.within(queries, radius), ms.Pairs(i, j, table[i, j]))


@given(oracle.words(max_size=150), st.integers(1, 8), st.sampled_from(["index", "any"]))
def test_integer_distances_prune_ties_correctly(words, k, ties):
    k = min(k, len(words) - 1)
    graph = ms.all_knn(words, k, metric=ms.metric(Levenshtein.distance), ties=ties)
    assert_exact(graph, oracle.matrix(words, Levenshtein.distance), k, ties)


@pytest.mark.parametrize("thickness", [1e-1, 1e-2, 1e-3, 1e-5, 1e-8])
@pytest.mark.parametrize("function", [in_float32, jittered])
def test_nearly_dependent_pivots_are_safe(thickness, function):
    points = (np.random.default_rng(0).random((300, 6)) * [1, 1, 1, thickness, thickness, thickness]).tolist()
    graph = ms.all_knn(points, 4, metric=ms.metric(function, hilbert=True))
    assert_exact(graph, oracle.matrix(points, function), 4)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("hilbert", [False, True])
def test_distances_whose_squares_are_out_of_range(scale, hilbert):
    points = (np.array([*uniform(300, 3), (1e100, 0, 0), (1e85, 0, 0), (1e-100, 0, 0)]) * scale).tolist()
    graph = ms.all_knn(points, 3, metric=ms.metric(math.dist, hilbert=hilbert))
    assert_exact(graph, oracle.matrix(points, math.dist), 3)
    assert graph.cost.evaluations < graph.cost.pairs / 4


def test_a_false_hilbert_declaration_stops_the_run():
    with pytest.raises(ms.NotAMetricError, match=r"rows \d+ and \d+.*hilbert=True"):
        ms.all_knn(uniform(300, 5), 5, metric=ms.metric(manhattan, hilbert=True))


@pytest.mark.parametrize("verb", [ms.all_knn, ms.within])
def test_a_false_triangle_inequality_stops_the_run(verb):
    with pytest.raises(ms.NotAMetricError, match=r"rows \d+ and \d+.*their distances to row \d+"):
        verb(uniform(100, 2), 1, metric=ms.metric(lambda a, b: math.dist(a, b) ** 2))


def test_a_query_that_breaks_the_promise_stops_the_search():
    index = ms.Index(uniform(100, 2), metric=ms.metric(lambda a, b: 0.0 if a == "liar" else math.dist(a, b)))
    with pytest.raises(ms.NotAMetricError, match="query 0"):
        index.knn(["liar"], 1)


@pytest.mark.parametrize("ties", ["index", "any"])
@pytest.mark.parametrize("hilbert", [False, True])
def test_mass_duplicates_among_any_objects_cost_linear_work(ties, hilbert):
    n = 20_000
    metric = ms.metric(lambda a, b: abs(a["at"] - b["at"]), hilbert=hilbert)
    graph = ms.all_knn([{"at": 0.3 * (row % 3), "row": row} for row in range(n)], 2, metric=metric, ties=ties)
    assert not graph.distances.any()
    if ties == "index":
        assert graph.indices[[0, 4, n - 1]].tolist() == [[3, 6], [1, 7], [1, 4]]
    assert graph.cost.evaluations < 8 * n
    assert graph.cost.screened < 300 * n


@pytest.mark.parametrize(
    ("function", "dimension", "hilbert", "most"),
    [
        (math.dist, 2, False, 17),
        (math.dist, 8, False, 110),
        (math.dist, 8, True, 17),
        (math.dist, 20, True, 31),
        (math.dist, 100, True, 135),
        (manhattan, 6, False, 40),
    ],
)
def test_evaluations_per_element(function, dimension, hilbert, most):
    graph = ms.all_knn(uniform(1500, dimension), 10, metric=ms.metric(function, hilbert=hilbert), ties="any")
    assert graph.cost.evaluations / 1500 < most


def test_known_distances_rule_out_pairs_and_a_full_log_does_no_harm(monkeypatch):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdef"), size)) for size in random.integers(2, 12, 1000)]
    metric = ms.metric(Levenshtein.distance)
    graph = ms.all_knn(words, 5, metric=metric)
    monkeypatch.setattr(witnesses, "MOST_PAIRS", 2000)
    forgetful = ms.all_knn(words, 5, metric=metric)
    oracle.assert_same(forgetful, graph)
    assert graph.cost.evaluations < 0.95 * forgetful.cost.evaluations


def test_sorted_points_on_a_line_cost_little_more_than_their_neighbours():
    graph = ms.all_knn([(float(x),) for x in range(3000)], 10, metric=ms.metric(math.dist))
    assert graph.cost.evaluations / 3000 < 9


def test_batches_are_wide(monkeypatch):
    sizes, many_at = [], PythonEvaluator.many_at
    monkeypatch.setattr(PythonEvaluator, "many_at", lambda *given: sizes.append(given[-1]) or many_at(*given))
    graph = ms.all_knn(uniform(2000, 8), 10, metric=ms.metric(math.dist))
    assert sum(size for size in sizes if size >= 100) > 0.98 * graph.cost.evaluations


def test_counts_do_not_depend_on_workers():
    class Batched(ms.Metric):
        def distance(self, a, b):
            return manhattan(a, b)

        def distances(self, a, b, bounds):
            return np.abs(a - b).sum(axis=1)

    points = np.array(uniform(2000, 8))
    one, three = (ms.all_knn(points, 10, metric=Batched(), algorithm="pivot_join", workers=w) for w in (1, 3))
    oracle.assert_same(one, three)
    assert one.cost.evaluations == three.cost.evaluations


def test_an_index_saves_evaluations_and_serves_several_threads():
    points = uniform(2040, 4)
    index = ms.Index(points[40:], metric=ms.metric(math.dist))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda query: index.knn([query], 5), points[:40]))
    expected, _ = oracle.nearest(oracle.matrix(points[40:], math.dist, points[:40]), 5, leave_out_self=False)
    np.testing.assert_array_equal([answer.indices[0] for answer in answers], expected)
    assert sum(answer.cost.evaluations for answer in answers) < 40 * 30
