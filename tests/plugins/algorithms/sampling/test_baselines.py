import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle
from tests.plugins.algorithms.sampling.reference import kth, permutation_of, table_of

any_metric = st.sampled_from(["euclidean", ms.metric(math.dist), math.dist])


def test_farthest_first():
    order = ms.greedy_permutation([0, 1, 4, 10])
    assert order.indices.tolist() == [0, 3, 2, 1]
    assert order.radii.tolist() == [np.inf, 10, 4, 1]
    assert ms.greedy_permutation([7]).indices.tolist() == [0]


@given(oracle.vectors(), any_metric, st.data())
def test_greedy_permutation(points, metric, data):
    assert_permutation(points, metric, data)


@given(oracle.words(), st.data())
def test_greedy_permutation_of_words(words, data):
    assert_permutation(words, "edit_distance", data)


def assert_permutation(points, metric, data):
    n = len(points)
    start, size = data.draw(st.integers(0, n - 1)), data.draw(st.integers(1, n))
    indices, radii = permutation_of(table_of(points, metric), start)
    order = ms.greedy_permutation(points, size, start=start, metric=metric)
    assert (order.indices.tolist(), order.radii.tolist()) == (indices[:size], radii[:size])
    radius = radii[max(1, size - 1)]
    net = ms.greedy_permutation(points, radius=radius, start=start, metric=metric)
    assert net.indices.tolist() == [p for p, gap in zip(indices, radii, strict=True) if gap > radius]


@pytest.mark.parametrize(("n", "dimension"), [(10_000, 2), (1500, 24)])
def test_a_whole_permutation_extends_a_part(n, dimension):
    """The whole is found out of order, or with a kNN graph, and a part is not."""
    points = np.random.default_rng(0).integers(0, 3 if dimension > 2 else 200, (n, dimension))
    whole, part = ms.greedy_permutation(points), ms.greedy_permutation(points, 1000 if n < 2000 else n - 1)
    np.testing.assert_array_equal(whole.indices[: len(part)], part.indices)
    assert sorted(whole.indices) == list(range(n))
    assert (np.diff(whole.radii[1:]) <= 0).all()


def test_random_sample():
    things = [object() for _ in range(50)]
    first, again, other = (ms.random_sample(things, 20, seed=seed).indices.tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first)) == 20


@pytest.mark.parametrize("verb", [ms.random_sample, ms.greedy_permutation])
def test_size_too_large(verb):
    with pytest.raises(ms.ConfigError, match="size=4 is too large for n=3"):
        verb([0, 1, 2], 4)


@given(oracle.vectors(sizes=(2, 400)), st.data())
def test_kth_distance(points, data):
    k = data.draw(st.integers(2, len(points)) | st.just(len(points)))
    found = ms.solve(points, {"name": "kth_distance", "k": k})
    np.testing.assert_array_equal(found.distances, kth(table_of(points), k))


@given(oracle.vectors(sizes=(2, 60)), any_metric, st.data())
def test_measures(points, metric, data):
    table, k = table_of(points, metric), data.draw(st.integers(2, len(points)))
    with np.errstate(divide="ignore", invalid="ignore"):
        spread, k_spread = (
            np.nan_to_num(table.max() / kth(table, j).min(), nan=np.inf, posinf=np.inf) for j in (2, k)
        )
    assert ms.spread(points, metric=metric) == spread
    assert ms.k_spread(points, k, metric=metric) == k_spread
    across = table[: k - 1, k - 1 :]
    farthest = max(across.min(axis=0).max(), across.min(axis=1).max())
    assert ms.hausdorff_distance(points[: k - 1], points[k - 1 :], metric=metric) == farthest


def test_the_diameter_skips_most_pairs():
    found = ms.solve(np.random.default_rng(0).normal(size=(5000, 2)), "spread")
    assert found.cost.phases["diameter"] < 10 * 5000


def test_hausdorff_distance_of_words():
    assert ms.hausdorff_distance(["cat", "dog"], ["cart"], metric="edit_distance") == 4
    with pytest.raises(ms.InputError, match="at least one point"):
        ms.hausdorff_distance([], [1])
