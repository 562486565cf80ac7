"""Small inputs on which neighbour libraries go wrong, for every method."""

import math

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle

PRUNING = ["all_knn", "tile_join", "pivot_join", "index_free", "list_of_clusters", "disat", "pivot_table"]
METHODS = ["brute_force", *PRUNING]

every_method = pytest.mark.parametrize("method", METHODS)


def nearest(points, method, **options):
    graph = ms.all_knn(points, 1, algorithm=method, **options)
    return graph.indices.ravel().tolist(), graph.distances.ravel().tolist()


@every_method
@pytest.mark.parametrize(
    ("points", "indices", "distances"),
    [
        pytest.param([5, 5, 5, 9], [1, 0, 0, 0], [0, 0, 0, 4], id="self among duplicates"),
        pytest.param([1e9, 1e9 + 1, 1e9 + 3], [1, 0, 1], [1, 1, 2], id="cancellation"),
        pytest.param([0, 1, 3, 1e9, 1e9 + 1, 1e9 + 3], [1, 0, 1, 4, 3, 4], [1, 1, 2] * 2, id="far clusters"),
        pytest.param(np.array([0, 10, 250], np.uint8), [1, 0, 1], [10, 10, 240], id="integer wrap"),
        pytest.param([(3e200, 0), (0, 4e200)], [1, 0], [5e200] * 2, id="huge"),
        pytest.param([(3e-200, 0), (0, 4e-200)], [1, 0], [5e-200] * 2, id="tiny"),
        pytest.param(
            [(0, 0), (0.1, 0.1), (1, 1)], [1, 0, 1], [0.02**0.5] * 2 + [1.62**0.5], id="rounded bound"
        ),
    ],
)
def test_vectors(method, points, indices, distances):
    assert nearest(points, method) == (indices, pytest.approx(distances, rel=1e-15, abs=0))


@every_method
def test_ties_go_to_the_lowest_index(method):
    rows = [ms.all_knn([0, 1, -1, 2, -2], k, algorithm=method).indices[0].tolist() for k in (1, 2, 3)]
    assert rows == [[1], [1, 2], [1, 2, 3]]


@pytest.mark.parametrize("method", ["within", "brute_force", "tile_join", "pivot_join"])
def test_a_radius_is_inclusive_and_keeps_zeros(method):
    pairs = ms.within([0, 2, 4], 2, algorithm=method)
    assert (pairs.i.tolist(), pairs.j.tolist()) == ([0, 1], [1, 2])
    assert ms.within([0, 0, 7], 1, algorithm=method).distances.tolist() == [0]
    assert len(ms.within([], 1, algorithm=method)) == len(ms.within([3], 1, algorithm=method)) == 0


@every_method
def test_strings(method):
    assert nearest(["cat", "cart", "dog", ""], method, metric="edit_distance") == ([1, 0, 0, 0], [1, 1, 3, 3])
    for a, b in [
        ("né", "ne"),
        ("a😀", "a😃"),
        ("a\0", "a"),
        *(("ab" * n, "ba" * n) for n in (35, 150, 2500)),
    ]:
        assert nearest([a, b], method, metric="edit_distance")[1] == [Levenshtein.distance(a, b)] * 2


@every_method
def test_any_object(method):
    metric = ms.metric(lambda a, b: len(a ^ b))
    assert nearest([{1}, {1, 2}, {7, 8, 9}], method, metric=metric) == ([1, 0, 0], [1, 1, 4])


@every_method
def test_quadratic_form(method):
    metric = {"name": "quadratic_form", "matrix": [[4, 0], [0, 1]]}
    graph = ms.all_knn([(0, 0), (1, 0), (0, 1.5)], 2, metric=metric, algorithm=method)
    assert (graph.indices[0].tolist(), graph.distances[0].tolist()) == ([2, 1], [1.5, 2])


@every_method
def test_k_out_of_range(method):
    with pytest.raises(ValueError, match=r"k=3 .* n=3 .* largest k allowed is 2"):
        ms.all_knn([0, 1, 2], 3, algorithm=method)
    with pytest.raises(ms.ConfigError, match="n=0"):
        ms.all_knn([], 1, algorithm=method)
    for k in (0, -1, 1.5, True):
        with pytest.raises(ms.ConfigError, match="k="):
            ms.all_knn([0, 1, 2], k, algorithm=method)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([0, math.nan, 2], "row 1 has NaN"),
        ([(0, 0), (1, 1), (2, -math.inf)], "row 2 has an infinity in column 1"),
        ([(0, 0), (1,), (2, 2)], "row 1 has 1 coordinates"),
        (["1", "2"], "row 0 .* edit_distance"),
        ([1j, 2j], "row 0"),
        (np.ma.masked_equal([1.0, 2.0, 3.0], 2), "row 1 has a masked value"),
        ([-1.5e308, 1.5e308], "returned inf for rows 0 and 1"),
        ("abc", "not str"),
    ],
)
def test_bad_points_are_named(points, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.all_knn(points, 1)


@every_method
@pytest.mark.parametrize(
    "bad", [lambda: math.nan, lambda: -1, lambda: None, lambda: "1", lambda: math.inf, lambda: 1 / 0]
)
def test_a_bad_distance_names_its_pair(method, bad):
    metric = ms.metric(lambda a, b: bad() if {a, b} == {1, 2} else abs(a - b))
    with pytest.raises(ms.MetricError, match="rows 1 and 2"):
        ms.all_knn([0, 1, 2], 2, metric=metric, algorithm=method)


def test_a_bare_function_need_not_be_a_metric():
    def squared(a, b):
        return (a - b) ** 2

    assert nearest([0, 1, 2], "all_knn", metric=squared) == ([1, 0, 1], [1, 1, 1])
    for method in PRUNING[1:]:
        with pytest.raises(ms.ConfigError, match=r"ms\.metric"):
            nearest([0, 1, 2], method, metric=squared)


@every_method
def test_array_layouts(method, tmp_path):
    points = np.random.default_rng(0).random((60, 3))
    np.save(tmp_path / "points.npy", points)
    expected = ms.all_knn(points.copy(), 3, algorithm="brute_force")
    strided, mapped = points.repeat(2, axis=1)[:, ::2], np.load(tmp_path / "points.npy", mmap_mode="r")
    for layout in (points.copy(), np.asfortranarray(points), strided, points.astype(">f8"), mapped):
        oracle.assert_same(ms.all_knn(layout, 3, algorithm=method), expected)
        np.testing.assert_array_equal(layout, points)


@pytest.mark.parametrize("method", PRUNING)
@pytest.mark.parametrize(("values", "metric"), [((0, 1), "euclidean"), (("a", "b"), "edit_distance")])
def test_mass_duplicates(method, values, metric):
    graph = ms.all_knn([values[0]] * 50_000 + [values[1]] * 50_000, 2, metric=metric, algorithm=method)
    assert graph.indices[[0, 9, 99_999]].tolist() == [[1, 2], [0, 1], [50_000, 50_001]]
    assert graph.cost.evaluations + graph.cost.screened < 100_000


@pytest.mark.parametrize("method", PRUNING)
@given(oracle.vectors(sizes=(2, 120), dimensions=(2,)), oracle.words(), st.integers(1, 8))
def test_every_method_equals_brute_force(method, vectors, words, k):
    form = {"name": "quadratic_form", "matrix": [[2, 1], [1, 3]]}
    cases = [(vectors, "euclidean"), (vectors, form), (words, "edit_distance")]
    cases += [(vectors, ms.metric(math.dist)), (words, ms.metric(Levenshtein.distance))]
    for points, metric in cases:
        graphs = (
            ms.all_knn(points, min(k, len(points) - 1), metric=metric, algorithm=a)
            for a in (method, METHODS[0])
        )
        oracle.assert_same(*graphs)


@every_method
def test_evaluations_equal_a_counter_in_the_metric(method):
    points = [tuple(point) for point in np.random.default_rng(1).integers(0, 30, (600, 2)).tolist()]
    own = set(map(id, points))

    def distance(a, b):
        assert {id(a), id(b)} <= own
        return math.dist(a, b)

    counted = oracle.Counted(distance)
    cost = ms.all_knn(points, 4, metric=ms.metric(counted), algorithm=method).cost
    assert cost.evaluations == counted.calls == sum(cost.phases.values())
