"""A distance that grows with a metric gets brute force's answer from every method."""

from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metricspace as ms
from metricspace.registry import installed
from tests import oracle

METHODS = sorted(
    name
    for name in installed().offers["algorithm"].keys() - {"within", "brute_force"}
    if issubclass(installed().find("algorithm", name), ms.NeighbourMethod)
)


class Saturating(ms.Increasing):
    """Rounding ties all far pairs at 1, which the underlying metric still tells apart."""

    beneath: Any = "manhattan"

    def distance(self, a, b):
        return -np.expm1(-30 * np.abs(a - b).sum())

    def distances(self, a, b, bounds):
        return -np.expm1(-30 * np.abs(a - b).sum(axis=1))

    def underlying(self):
        return self.beneath

    def to_underlying(self, values):
        with np.errstate(divide="ignore"):
            return -np.log1p(-np.minimum(values, 1)) / 30


class Annulus(ms.NeighbourMethod):
    """A third party's method, which trusts the triangle inequality and has no index."""

    def search(self, space, answer):
        everyone = np.arange(len(space))
        to_pivot = space.distances(0, everyone)
        answer.will_overwrite()
        for row in everyone:
            floors = np.abs(to_pivot - to_pivot[row]) - 1e-4 * (to_pivot + to_pivot[row])
            others = everyone[everyone != row]
            first = others[np.argsort(floors[others])[: answer.k]]
            others = np.union1d(first, others[floors[others] <= space.distances(row, first).max()])
            distances = space.distances(row, others)
            best = np.lexsort((others, distances))[: answer.k]
            answer.indices[row], answer.distances[row] = others[best], distances[best]


def directions(seed, n):
    """Small whole numbers: many pairs are parallel, at right angles, or tied but for rounding."""
    points = np.random.default_rng(seed).integers(-2, 3, (n, 3)) * 0.1
    return np.where(points.any(axis=1, keepdims=True), points, 0.3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["cosine", Saturating()], ids=["cosine", "saturating"])
@settings(max_examples=settings().max_examples // 5)
@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([2, 3, 9, 150]),
    k=st.integers(1, 8),
    scale=st.sampled_from([1, 20]),
)
def test_every_method_equals_brute_force(method, metric, seed, n, k, scale):
    points, k = directions(seed, n) * scale, min(k, n - 1)
    expected = ms.all_knn(points, k, metric=metric, algorithm="brute_force")
    oracle.assert_same(ms.all_knn(points, k, metric=metric, algorithm=method), expected)
    radius = expected.distances[0, -1]
    oracle.assert_same(
        *(ms.within(points, radius, metric=metric, algorithm=m) for m in (method, "brute_force"))
    )


@pytest.mark.parametrize("metric", ["cosine", Saturating()], ids=["cosine", "saturating"])
def test_queries_equal_brute_force(metric):
    points, queries = directions(0, 400), directions(1, 30) * np.arange(1, 31)[:, None]
    found, expected = (ms.Index(points, metric=metric, algorithm=m) for m in ("pivot_table", "brute_force"))
    for k in (1, 5, 399, 400):
        oracle.assert_same(found.knn(queries, k), expected.knn(queries, k))
    oracle.assert_same(found.within(queries, 1), expected.within(queries, 1))


def test_a_third_party_cannot_prune_cosine_with_the_triangle_inequality():
    points = np.random.default_rng(0).normal(size=(60, 3))
    expected = ms.all_knn(points, 3, metric="cosine", algorithm="brute_force")
    oracle.assert_same(ms.all_knn(points, 3, metric="cosine", algorithm=Annulus()), expected)
    falsely_declared = ms.metric(installed().create("metric", "cosine").distance)
    assert (
        ms.all_knn(points, 3, metric=falsely_declared, algorithm=Annulus()).indices != expected.indices
    ).any()


def test_pruning_still_saves_evaluations():
    points = np.random.default_rng(0).random((2000, 2))
    assert ms.all_knn(points, 5, metric=Saturating(), algorithm="pivot_join").cost.share < 0.05


def test_other_algorithms_get_the_underlying_metric_and_say_so():
    points = np.random.default_rng(0).normal(size=(80, 3))
    found, expected = (ms.greedy_permutation(points, size=9, metric=name) for name in ("cosine", "angular"))
    np.testing.assert_array_equal(found.radii, expected.radii)
    assert "distances are angular" in found.reason


@pytest.mark.parametrize(
    ("beneath", "error", "message"),
    [
        (ms.metric(lambda a, b: 2 * np.abs(a - b).sum()), ms.NotAMetricError, "to_underlying"),
        ("chebyshev", ms.NotAMetricError, "to_underlying"),
        ("cosine", ms.PluginError, "cosine, which underlies saturating, is no metric"),
    ],
)
def test_a_false_declaration_stops_the_run(beneath, error, message):
    with pytest.raises(error, match=message):
        ms.all_knn(
            np.random.default_rng(0).random((50, 2)), 2, metric=Saturating(beneath=beneath), algorithm="disat"
        )
