"""What every metric on vectors must do, against exact arithmetic, SciPy and brute force."""

import json
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import metricspace as ms
from tests import oracle

REGISTRY = ms.Registry()
POWERS = {"euclidean": 2, "manhattan": 1, **{f"p={p}": p for p in (1.25, 3, 4.5, 40)}}
NAMES = [*POWERS, "chebyshev", "angular", "cosine", "haversine", "jensen_shannon", "full rank", "singular"]


def case(name, points):
    """A metric, and the points moved into its domain."""
    if name.startswith("p="):
        name = {"name": "minkowski", "p": POWERS[name]}
    elif name in ("full rank", "singular"):
        d = points.shape[1]
        factor = np.random.default_rng(d).integers(-3, 4, (d, 2 * d if name == "full rank" else d // 2))
        name = {"name": "quadratic_form", "matrix": factor @ factor.T}
    elif name == "haversine":
        points = np.c_[(points[:, 0] * 300 + 90) % 180 - 90, points[:, -1] * 600 % 720 - 360]
    elif name in ("angular", "cosine", "jensen_shannon"):
        points = np.abs(points) if name == "jensen_shannon" else points
        points = np.where(points.any(axis=1, keepdims=True), points, 1.0)
    return REGISTRY.create("metric", name), points


def exact(name, metric, a, b):
    """The distance, in 150 digits as far as it could cancel."""
    with localcontext(prec=150):
        a, b = (np.array([Decimal(x) for x in point.tolist()]) for point in (a, b))
        if name in POWERS:
            total = sum(abs(a - b) ** Decimal(POWERS[name]))
            return float(total ** (1 / Decimal(POWERS[name])))
        if name == "chebyshev":
            return float(max(abs(a - b)))
        if name == "jensen_shannon":
            a, b = (np.array([Decimal(x) for x in p / p.sum()]) for p in (a.astype(float), b.astype(float)))
            terms = [x * (2 * x / m).ln() for p in (a, b) for x, m in zip(p, a + b, strict=True) if x]
            return float((sum(terms) / 2).sqrt())
        if name == "haversine":
            a, b = (unit_vector(*point) for point in (a, b))
        elif name not in ("angular", "cosine"):
            return float(abs((a - b) @ np.array(metric.matrix).astype(int).astype(object) @ (a - b)).sqrt())
        a, b = a / (a @ a).sqrt(), b / (b @ b).sqrt()
        near, far = (float(sum(side**2).sqrt()) for side in (a - b, a + b))
    if name == "cosine":
        return near**2 / 2
    return 2 * np.arctan2(near, far) * (6371.0088 if name == "haversine" else 1)


def unit_vector(latitude, longitude):
    def sine(degrees):
        x = degrees * Decimal("3.14159265358979323846264338327950288419716939937510") / 180
        total = term = x
        for n in range(2, 90, 2):
            term *= -x * x / (n * (n + 1))
            total += term
        return total

    width = sine(90 - latitude)
    return np.array([width * sine(90 - longitude), width * sine(longitude), sine(latitude)])


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=settings().max_examples // 2)
@given(points=oracle.vectors(sizes=(3, 3), dimensions=(1, 2, 3, 9, 27)))
def test_the_kernel_keeps_its_tolerance_and_has_the_bits_of_distance(name, points):
    metric, points = case(name, points)
    kernel = metric.kernel(metric.prepare(points))
    pairs = ms.within(points, 1e300, metric=metric, algorithm="brute_force")
    for i, j, found in zip(pairs.i, pairs.j, pairs.distances, strict=True):
        assert found == metric.distance(points[i], points[j]) == metric.distance(points[j], points[i])
        assert abs(found - exact(name, metric, points[i], points[j])) <= (
            (kernel.tolerance + 2**-52) * found + kernel.noise
        )
    assert metric.distance(points[0], points[0]) == 0


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=settings().max_examples // 4)
@given(points=oracle.vectors(sizes=(2, 16), dimensions=(1, 2, 3, 9, 140)))
def test_it_passes_its_check(name, points):
    report = ms.check_metric(*case(name, points))
    assert report.ok, report


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=settings().max_examples // 2)
@given(points=oracle.vectors(sizes=(4, 400)), k=st.integers(1, 12))
def test_the_engine_equals_brute_force(name, points, k):
    metric, points = case(name, points)
    k, half = min(k, len(points) // 2), len(points) // 2
    expected = ms.all_knn(points, k, metric=metric, algorithm="brute_force")
    oracle.assert_same(ms.all_knn(points, k, metric=metric, algorithm="tile_join"), expected)
    radius = np.quantile(expected.distances, 0.5, method="nearest")
    oracle.assert_same(
        *(
            ms.within(points, radius, metric=metric, algorithm=method)
            for method in ("tile_join", "brute_force")
        )
    )
    indexes = [ms.Index(points[:half], metric=metric, algorithm=m) for m in ("tile_join", "brute_force")]
    for queries in (points[half - 1 :], points[-1:], points[-2:-1]):
        oracle.assert_same(*(index.knn(queries, k) for index in indexes))


@pytest.mark.parametrize(
    "metric",
    [
        *({"name": name} for name in ("euclidean", "cityblock", "chebyshev", "cosine", "jensenshannon")),
        *({"name": "minkowski", "p": p} for p in (1, 1.5, 2, 3, np.inf)),
        {"name": "mahalanobis"},
    ],
    ids=str,
)
def test_it_agrees_with_scipy(metric):
    points = np.random.default_rng(0).integers(0, 5, (40, 21)).astype(float)
    expected = pdist(points, metric["name"], **{key: metric[key] for key in metric.keys() - {"name"}})
    found = ms.within(points, 1e9, metric=metric, algorithm="brute_force").distances
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "p=3", "cosine", "jensen_shannon", "singular"])
def test_small_types_give_the_bits_of_float64(name):
    metric, points = case(name, np.random.default_rng(0).integers(0, 256, (60, 19)).astype(float))
    expected = ms.all_knn(points, 3, metric=metric, algorithm="brute_force")
    for kind in (np.uint8, np.float32):
        oracle.assert_same(
            ms.all_knn(points.astype(kind), 3, metric=metric, algorithm="brute_force"), expected
        )


@pytest.mark.parametrize("name", NAMES)
def test_it_survives_pickling(name):
    metric, _ = case(name, np.ones((2, 4)))
    assert {pickle.loads(pickle.dumps(metric))} == {metric}


@pytest.mark.parametrize("name", ["manhattan", "chebyshev", "angular", "cosine", "haversine", "full rank"])
def test_a_tight_sketch_leaves_little_more_than_k_evaluations(name):
    metric, points = case(name, np.random.default_rng(0).normal(size=(4000, 4)))
    assert ms.all_knn(points, 10, metric=metric).cost.per_element < 12


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("euclidean", 5),
        ("manhattan", 7),
        ("chebyshev", 4),
        ({"name": "minkowski", "p": 3}, 91 ** (1 / 3)),
        ({"name": "minkowski", "p": 2.5}, (3**2.5 + 32) ** 0.4),
        ({"name": "quadratic_form", "matrix": [[4, 0], [0, 4]]}, 10),
    ],
    ids=str,
)
def test_the_whole_range_of_float64(metric, expected, scale):
    graph = ms.all_knn([(3 * scale, 0), (0, 4 * scale)], 1, metric=metric)
    np.testing.assert_allclose(graph.distances, expected * scale, rtol=1e-15)


@pytest.mark.parametrize(
    ("metric", "expected"), [("angular", np.pi / 2), ("cosine", 1), ("jensen_shannon", np.log(2) ** 0.5)]
)
def test_length_does_not_matter_to_a_direction(metric, expected):
    graph = ms.all_knn([(1.7e308, 1.7e308, 0), (0, 0, 5e-324), (3, 3, 0)], 1, metric=metric)
    assert graph.indices.ravel().tolist() == [2, 0, 0]
    np.testing.assert_allclose(graph.distances.ravel(), [0, expected, 0], rtol=1e-15)


def test_right_angles_and_whole_powers_are_exact():
    assert len(ms.within([(1, 1, 0, 0), (0, 0, 1, 2)], 1, metric="cosine")) == 1
    assert ms.all_knn([(1, 2), (-3, -6)], 1, metric="angular").distances[0, 0] == np.pi
    graph = ms.all_knn([(0, 0, 0), (3, 4, 5), (0, 6, 0)], 2, metric={"name": "minkowski", "p": 3})
    assert (graph.indices[0].tolist(), graph.distances[0].tolist()) == ([1, 2], [6, 6])


@pytest.mark.parametrize(("bins", "tightness"), [(2, 0.83), (12, 0.96)])
def test_the_sketch_of_jensen_shannon_holds_at_every_ratio_of_weights(bins, tightness):
    metric, ratios = REGISTRY.create("metric", "jensen_shannon"), np.exp(np.r_[1:1000] / 50)
    points = np.zeros((2, len(ratios), bins))
    points[0, :, 0] = points[1, :, 1] = ratios
    points[0, :, 1] = points[1, :, 0] = 1
    chords = np.linalg.norm(np.subtract(*(metric.sketch(side).coordinates for side in points)), axis=1)
    shares = chords / list(map(metric.distance, *points))
    assert tightness < shares.min() < shares.max() <= 1


def test_an_infinite_power_is_recorded_as_json_that_runs_again(tmp_path):
    config = {
        "dataset": {"name": "uniform", "n": 9, "dimension": 2},
        "metric": {"name": "minkowski", "p": np.inf},
        "algorithm": {"name": "brute_force", "k": 1},
    }
    first = ms.run(config, output=tmp_path / "out")
    record = json.loads((tmp_path / "out/run.json").read_text(), parse_constant=pytest.fail)
    oracle.assert_same(
        ms.run(config | {"metric": record["config"]["metric"]}, output=tmp_path / "again"), first
    )


def test_latitude_and_longitude():
    graph = ms.all_knn([(60, 0), (60, 1.5), (61, 0), (0, 179.9), (0, -179.9)], 1, metric="haversine")
    assert graph.indices.ravel().tolist() == [1, 0, 0, 4, 3]
    assert graph.distances[[0, 3], 0].round(2).tolist() == [83.39, 22.24]
    same_places = ms.within(
        [(90, 0), (90, 77), (5, -180), (5, 180), (7, 350), (7, -10)], 0, metric="haversine"
    )
    assert (same_places.i.tolist(), same_places.j.tolist()) == ([0, 2, 4], [1, 3, 5])


def test_haversine_agrees_with_scikit_learn():
    from sklearn.metrics.pairwise import haversine_distances

    places = np.random.default_rng(0).uniform((-90, -180), (90, 180), (50, 2))
    found = ms.within(places, 4, metric={"name": "haversine", "sphere_radius": 1})
    expected = haversine_distances(np.radians(places))[np.triu_indices(50, 1)]
    np.testing.assert_allclose(found.distances, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "points", "message"),
    [
        ("haversine", [(0, 0), (120, 0)], "row 1 has the latitude 120"),
        ("haversine", [(0, 400), (0, 0)], "row 0 has the longitude 400"),
        ("haversine", [(0, 0, 0), (1, 1, 1)], "two columns"),
        ("cosine", [(1, 0), (0, 0)], "row 1 is all zeros"),
        ("jensen_shannon", [(0, 0), (1, 0)], "row 0 is all zeros"),
        ("jensen_shannon", [(1, 0), (2, -1)], "row 1 has -1 in column 1"),
        ("manhattan", [(1, 0), (np.nan, 0)], "row 1 has NaN"),
        ({"name": "minkowski", "p": 0.5}, [0, 1], "p=0.5"),
        ({"name": "minkowski", "p": np.nan}, [0, 1], "p=nan"),
    ],
)
def test_bad_input_is_named(metric, points, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.all_knn(points, 1, metric=metric)
