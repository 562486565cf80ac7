import logging
import math

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle
from tests.plugins.algorithms.sampling.reference import METHODS, kth, sample_of, table_of

each_method = pytest.mark.parametrize("method", METHODS)
DIST = ms.metric(math.dist)


def chosen(points, k, method="knn_sample", **options):
    return ms.knn_sample(points, k, algorithm=method, **options).indices.tolist()


@each_method
def test_section_7(method):
    line = [(i, 5) for i in range(10, 600, 10)]
    assert len(chosen([(1.2**i, 5) for i in range(10, 100)], 10, method)) == 23
    assert len(chosen(line, 10, method)) == 17
    assert len(chosen(line, 20, method)) == 9


@each_method
@pytest.mark.parametrize(
    ("points", "k", "expected"),
    [
        pytest.param([0, 1, 4], 2, [0, 2, 1], id="a point is in its own ball"),
        pytest.param([0, 0], 2, [0, 1], id="two copies"),
        pytest.param([5, 5, 5, 5, 9, 9], 3, [0, 4, 1], id="two of k copies, one of fewer"),
    ],
)
def test_small_cases(method, points, k, expected):
    assert chosen(points, k, method) == expected


@each_method
def test_rounding_does_not_break_the_bound(method):
    points = [(0.1, 0.3), (-0.1, 0.2), (0.3, 0.4), (1000, 0)]
    assert ms.verify_sample(points, ms.knn_sample(points, 3, algorithm=method)).holds


@given(oracle.vectors(), st.sampled_from(["euclidean", "manhattan", DIST]), st.data())
def test_methods_agree_on_vectors(points, metric, data):
    k, start = data.draw(st.integers(2, min(len(points), 40))), data.draw(st.integers(0, len(points) - 1))
    rule = {"start": start, "threshold": data.draw(st.sampled_from([2.0, 2.0, 3.5]))}
    expected = sample_of(table_of(points, metric), k, **rule)
    for method in METHODS:
        assert chosen(points, k, method, metric=metric, **rule) == expected, method


@given(oracle.words(), st.sampled_from(["edit_distance", ms.metric(Levenshtein.distance)]), st.data())
def test_methods_agree_on_words(words, metric, data):
    k = data.draw(st.integers(2, len(words)))
    expected = sample_of(table_of(words, metric), k)
    for method in METHODS:
        assert chosen(words, k, method, metric=metric) == expected, method


@given(oracle.vectors(), st.sampled_from(["euclidean", DIST, math.dist]), st.data())
def test_any_neighbour_and_threshold(points, metric, data):
    n = len(points)
    k = data.draw(st.integers(2, n))
    rule = {
        "neighbour": data.draw(st.integers(2, min(k, 6))),
        "threshold": data.draw(st.sampled_from([2.0, 2.5, 6.0])),
        "start": data.draw(st.integers(0, n - 1)),
    }
    expected = sample_of(table_of(points, metric), k, **rule)
    for method in ("knn_sample", "knn_sample_simple"):
        assert chosen(points, k, method, metric=metric, **rule) == expected, method


@pytest.mark.parametrize("shape", ["uniform", "grid", "crowded", "heavy tail", "falling line", "far apart"])
@pytest.mark.parametrize("k", [12, 150])
def test_turns_out_of_order_give_the_same_sample(shape, k):
    rng, n = np.random.default_rng(k), 20_000
    special = {
        "grid": lambda *_: rng.permutation(np.indices((125, 160)).reshape(2, -1).T * 0.1),
        "crowded": lambda *_: rng.integers(0, 40, (n, 2)) * 1.0,
        "falling line": lambda *_: np.arange(n, 0.0, -1),
    }
    points = (oracle.SHAPES | special)[shape](rng, n, 2)
    assert chosen(points, k, start=7) == chosen(points, k, "knn_sample_cluster_graph", start=7)


@given(oracle.vectors(sizes=(2, 60), dimensions=(1, 2, 3)), st.sampled_from(["greedy", "random"]), st.data())
def test_the_bounds_hold_everywhere(points, order, data):
    """Half of the rows are only queries, as are the midpoints of pairs."""
    everywhere = np.concatenate([points, (points + points[::-1]) / 2])
    n = max(2, len(points) // 2)
    assert_bounds(everywhere, n, "euclidean", order, data)


@given(oracle.words(max_size=40), st.sampled_from(["greedy", "index", "radius"]), st.data())
def test_the_bounds_hold_for_words(words, order, data):
    assert_bounds(words, max(2, 2 * len(words) // 3), "edit_distance", order, data)


@given(
    st.sampled_from([1.05, 1.5, 2.0, 3.0, 10.0]), st.sampled_from(["greedy", "index", "random"]), st.data()
)
def test_the_bounds_hold_for_exponential_spacing(base, order, data):
    assert_bounds(base ** np.r_[:40, -2:42:0.37], 40, "euclidean", order, data)


def assert_bounds(everywhere, n, metric, order, data):
    k = data.draw(st.integers(2, n))
    j, c = data.draw(st.just((2, 2.0)) | st.tuples(st.integers(2, k), st.sampled_from([2.0, 3.0, 10.0])))
    order = None if order == "greedy" else order
    sample = ms.knn_sample(everywhere[:n], k, neighbour=j, threshold=c, metric=metric, order=order)
    table = table_of(everywhere, metric)
    full, thin = kth(table[:, :n], k), kth(table[:, sample.indices], j)
    assert sample.bounds == (1 / (2 * c + 1), 1 + 2 / c)
    assert (full / (2 * c + 1) <= thin * (1 + 1e-8)).all()
    assert (thin <= (1 + 2 / c) * full * (1 + 1e-8)).all()


def test_a_given_order():
    rng = np.random.default_rng(0)
    points, order = rng.random((80, 2)), rng.permutation(80)
    assert ms.knn_sample(points, 9, order=order).indices.tolist() == sample_of(
        table_of(points), 9, order=order
    )


def test_a_bare_function_is_not_pruned():
    points, squared = np.random.default_rng(1).random((150, 2)), lambda a, b: math.dist(a, b) ** 2
    for k in (10, 140):
        assert chosen(points, k, metric=squared) == sample_of(table_of(points, squared), k)
    with pytest.raises(ms.ConfigError, match=r"ms\.metric"):
        chosen(points, 10, "knn_sample_cluster_graph", metric=squared)


@pytest.mark.parametrize("method", ["knn_sample", "knn_sample_cluster_graph"])
def test_a_false_promise_stops_the_run(method):
    with pytest.raises(ms.NotAMetricError, match="distances to row"):
        chosen(
            np.random.default_rng(1).random((300, 2)),
            10,
            method,
            metric=ms.metric(lambda a, b: math.dist(a, b) ** 2),
        )


@each_method
def test_cosine_is_sampled_by_angle(method):
    points = np.random.default_rng(2).normal(size=(300, 3))
    sample = ms.knn_sample(points, 15, metric="cosine", algorithm=method)
    assert sample.indices.tolist() == sample_of(table_of(points, "angular"), 15)
    assert ms.verify_sample(points, sample, points + 1).holds


@each_method
def test_haversine(method):
    places = np.random.default_rng(3).uniform((-90, -180), (90, 180), (500, 2)).round(-1)
    assert chosen(places, 12, method, metric="haversine") == sample_of(table_of(places, "haversine"), 12)


@each_method
def test_evaluations_are_counted(method):
    counted = oracle.Counted(math.dist)
    sample = ms.knn_sample(
        np.random.default_rng(4).random((200, 2)), 8, metric=ms.metric(counted), algorithm=method
    )
    assert sample.cost.evaluations == counted.calls > 0


def test_a_black_box_is_evaluated_sparingly():
    points = np.random.default_rng(5).random((5000, 2)).tolist()
    assert ms.knn_sample(points, 20, metric=DIST).cost.per_element < 122 / 5


def test_work_does_not_grow_with_k():
    points = np.random.default_rng(6).random((50_000, 2))
    small, large = (ms.knn_sample(points, k).cost for k in (20, 2000))
    assert large.evaluations < small.evaluations < 15 * len(points)
    assert large.screened < small.screened


@pytest.mark.parametrize("method", ["knn_sample", "knn_sample_cluster_graph"])
def test_mass_duplicates(method):
    sample = ms.knn_sample(np.repeat([0.0, 1.0], 50_000), 2, algorithm=method)
    assert sample.indices.tolist() == [0, 50_000, 1, 50_001]
    assert sample.cost.evaluations + sample.cost.screened < 3_000_000


@pytest.mark.parametrize(("dimension", "size"), [(1, 2), (2, 100), (2, 1000), (16, 60)])
def test_size_finds_a_k(dimension, size):
    rng = np.random.default_rng(7)
    points = (
        rng.random((3000, dimension)) if dimension < 16 else rng.random((600, 16)) * 0.75 ** np.arange(16)
    )
    sample = ms.knn_sample(points, size=size)
    assert 0.9 * size <= len(sample) <= size
    assert sample.indices.tolist() == chosen(points, sample.k, "knn_sample_simple")


def test_size_beyond_reach():
    assert len(ms.knn_sample([0, 1, 4], size=10)) == 3
    with pytest.raises(ms.ConfigError, match="even k=n=30"):
        ms.knn_sample(np.eye(30), size=10)


def test_the_user_is_told_when_little_is_dropped(caplog):
    rng = np.random.default_rng(8)
    with caplog.at_level(logging.WARNING, "metricspace"):
        assert ms.knn_sample(rng.random((300, 2)), 20).advice() == caplog.text == ""
        assert ms.knn_sample(rng.random((300, 8)), 10).advice() in caplog.text
    assert "larger k" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4}, "k=4 is too large for n=3 points: the largest k allowed is 3"),
        ({"k": 1}, "k=1"),
        ({"k": 2, "size": 2}, "k or size"),
        ({"k": 2, "neighbour": 3}, "neighbour=3 is larger than k=2"),
        ({"k": 2, "threshold": 1.9}, "threshold=1.9"),
        ({"k": 2, "start": 3}, "start=3 is not a row"),
        ({"k": 2, "order": [0, 1, 1]}, "each of the rows 0 to 2 once"),
        ({"k": 2, "order": "gredy"}, "one of greedy"),
        ({"k": 3, "neighbour": 3, "algorithm": "knn_sample_cluster_graph"}, "neighbour=3"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ms.ConfigError, match=message):
        ms.knn_sample([0, 1, 2], **options)


class Shadowed(ms.Metric):
    """The plane, with a sketch of the first coordinate alone, stretched and perhaps called tight."""

    stretch: float = 1.0
    tight: bool = False

    def distance(self, a, b):
        return math.dist(a, b)

    def sketch(self, points):
        return ms.Sketch(self.stretch * points[:, :1], tight=self.tight)


def test_a_loose_sketch_is_only_a_filter():
    points = np.random.default_rng(9).random((400, 2))
    assert chosen(points, 12, metric=Shadowed()) == sample_of(table_of(points, DIST), 12)


@pytest.mark.parametrize("lie", [{"stretch": 3.0}, {"tight": True}])
def test_a_false_sketch_stops_the_run(lie):
    with pytest.raises(ms.NotAMetricError, match="its sketch"):
        chosen(np.random.default_rng(9).random((400, 2)), 12, metric=Shadowed(**lie))
