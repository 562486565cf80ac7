"""Each broken promise is caught, under its own name and no other."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cityblock, cosine

import metricspace as ms
from metricspace import compiled

POINTS = np.random.default_rng(0).random((30, 3))


def failed(metric, points=POINTS):
    return [finding.name for finding in ms.check_metric(metric, points).failures]


class Sound(ms.Metric):
    hilbert = True

    def distance(self, a, b):
        return math.dist(a, b)

    def distances(self, a, b, bounds):
        distances = np.linalg.norm(a - b, axis=1)
        return np.where(distances > bounds, np.inf, distances)

    def sketch(self, points):
        return points[:, :2]


def altered(**methods):
    return type("Altered", (Sound,), {"__module__": __name__, **methods})()


def test_a_sound_metric_passes_every_check():
    report = ms.check_metric(Sound(), POINTS, size=20)
    assert report.ok
    assert report
    assert str(report).startswith("sound, on 20 of 30 points: passed")
    assert {"hilbert", "batch", "bound", "sketch"} < {finding.name for finding in report.findings}


@pytest.mark.parametrize(
    ("function", "points"), [(lambda a, b: (a - b) ** 2, [0, 1, 2]), (cosine, [(1, 0), (1, 1), (0, 1)])]
)
def test_a_non_metric_shows_its_triple(function, points):
    report = ms.check_metric(function, points)
    assert not report
    assert [(finding.name, finding.rows) for finding in report.failures] == [
        ("triangle inequality", (0, 1, 2))
    ]
    assert f"b = row 1: {points[1]}" in str(report)


def test_the_counter_example_is_the_plainest_and_has_the_users_rows():
    words = ["x" * size for size in (40, 9, 2, 17, 1, 30, 3)]
    report = ms.check_metric(lambda a, b: (len(a) - len(b)) ** 2, words)
    assert report.failures[0].rows == (4, 2, 6)
    a, b, c = ms.check_metric(lambda a, b: (a - b) ** 2, range(1000), size=5).failures[0].rows
    assert a < b < c


@pytest.mark.parametrize("value", [None, "1", -1, np.nan, np.inf, np.ones(2), 1j])
def test_what_is_no_distance(value):
    report = ms.check_metric(lambda a, b: value if {a, b} == {1, 2} else abs(a - b), [0, 1, 2])
    assert [(finding.name, finding.rows) for finding in report.failures] == [("values", (1, 2))]


def test_the_axioms():
    calls = itertools.count()
    assert failed(lambda a, b: 1 / 0) == ["values"]
    assert failed(lambda a, b: 1 + math.dist(a, b)) == ["identity"]
    assert failed(lambda a, b: math.dist(a, b) + max(a[0] - b[0], 0)) == ["symmetry"]
    assert failed(lambda a, b: math.dist(a, b) * (1 + 1e-10 * next(calls))) == ["repeatability"]


def test_rounding_is_no_false_alarm_but_integers_get_no_slack():
    line = np.outer(np.r_[0, 0.1, 1, np.random.default_rng(0).random(40)], (1, 1))
    assert not failed(ms.metric(math.dist, hilbert=True), line)
    assert not failed(ms.metric(lambda a, b: np.linalg.norm((a - b).astype("f4")), hilbert=True), line)
    assert failed(lambda a, b: abs(a - b) * 10**9 + (abs(a - b) == 2), [0, 1, 2]) == ["triangle inequality"]


def test_a_false_hilbert_claim_is_cut_down_to_few_points():
    (finding,) = ms.check_metric(ms.metric(cityblock, hilbert=True), POINTS).failures
    assert (finding.name, len(finding.rows)) == ("hilbert", 4)


def test_a_hilbert_claim_that_no_four_points_refute():
    # The root of any metric has the four-point property. That of the graph K(2, 3) is not Euclidean.
    metric = ms.metric(lambda a, b: (a != b) * (2 if (a < 2) == (b < 2) else 1) ** 0.5, hilbert=True)
    assert ms.check_metric(metric, range(4)).ok
    (finding,) = ms.check_metric(metric, range(12)).failures
    assert (finding.name, len(finding.rows)) == ("hilbert", 5)


@pytest.mark.parametrize(
    ("methods", "name"),
    [
        ({"distances": lambda _, a, b, bounds: np.abs(a - b).sum(axis=1)}, "batch"),
        ({"distances": lambda _, a, b, bounds: np.linalg.norm(a - b)}, "batch"),
        ({"distances": lambda _, a, b, bounds: np.minimum(np.linalg.norm(a - b, axis=1), bounds)}, "bound"),
        ({"distances": lambda self, a, b, bounds: Sound.distances(self, a, b, bounds * 0.99)}, "bound"),
        ({"sketch": lambda _, points: points * 1.001}, "sketch"),
        ({"sketch": lambda _, points: ms.Sketch(points, "l1")}, "sketch"),
        ({"sketch": lambda _, points: ms.Sketch(points[:, :2], tight=True)}, "sketch"),
        ({"sketch": lambda _, points: points[1:]}, "sketch"),
        ({"sketch": lambda _, points: points.missing}, "sketch"),
        ({"sketch": lambda _, points: points - points.mean(axis=0)}, "sketch of queries"),
        ({"prepare": lambda _, points: np.negative(points, out=points)}, "points unchanged"),
    ],
)
def test_a_step_that_disagrees(methods, name):
    points = POINTS.copy()
    assert failed(altered(**methods), points) == [name]
    np.testing.assert_array_equal(points, POINTS)


def test_a_metric_that_writes_to_objects_is_caught_on_copies():
    sets = [{1}, {2}]
    assert failed(lambda a, b: a.add(0) or len((a ^ b) - {0}), sets) == ["points unchanged"]
    assert sets == [{1}, {2}]


@compiled.distance
def first_gap(a, b, parameters, bound):
    return np.float64(np.float32(abs(a[0] - b[0])))


def test_a_kernel_that_disagrees_or_understates_its_rounding():
    def kernel(tolerance):
        return altered(kernel=lambda _, points: ms.Kernel(first_gap, points, tolerance=tolerance))

    line = POINTS[:, :1].copy()
    assert failed(kernel(1e-7)) == ["kernel"]
    assert failed(kernel(1e-12), line) == ["kernel's tolerance"]
    assert failed(kernel(1e-7), line) == []


def test_a_scan_that_disagrees():
    class Careless(ms.Registry().find("metric", "edit_distance")):
        def scan(self, points):
            scan = super().scan(points)
            return replace(scan, arrange=lambda words: scan.arrange([w.replace("b", "a") for w in words]))

    (finding,) = ms.check_metric(Careless(), ["a", "b", "ab", "abc"]).failures
    assert (finding.name, finding.rows) == ("scan", (0, 1))


@pytest.mark.parametrize(("power", "failures"), [(0.5, []), (1, ["increases with euclidean"])])
def test_an_increasing_distance_is_checked_through_its_metric(power, failures):
    class Squared(ms.Increasing):
        def distance(self, a, b):
            return math.dist(a, b) ** 2

        def underlying(self):
            return "euclidean"

        def to_underlying(self, values):
            return values**power

    assert failed(Squared()) == failures


@pytest.mark.parametrize(("points", "size"), [([0], 9), ([0, np.nan], 9), ([0, 1], 1), ([0, 1], 10**6)])
def test_bad_input_is_an_error_and_no_finding(points, size):
    with pytest.raises(ms.MetricSpaceError):
        ms.check_metric("euclidean", points, size=size)
