"""Where bounds are weak, gaps are brought up to date by neighbour searches."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metricspace as ms
from metricspace_plugins.algorithms.sampling import choice, lazy_order
from tests import oracle
from tests.plugins.algorithms.sampling.reference import permutation_of, sample_of, table_of
from tests.test_differential import CASES, draw_case


def clusters(n, dimension):
    rng = np.random.default_rng(0)
    members = rng.integers(0, 20, n)
    return rng.random((20, dimension))[members] + rng.normal(size=(n, dimension)) * 0.02 / (
        1 + members[:, None]
    )


@pytest.mark.parametrize(("name", "dtype"), [case for case in CASES if case[0] != "cosine"])
@settings(max_examples=settings().max_examples // 10)
@given(seed=st.integers(0, 2**32))
def test_it_changes_no_choice(name, dtype, seed):
    rng = np.random.default_rng(seed)
    metric, points = draw_case(rng, name, dtype, int(rng.choice([40, 150])))
    table, k, start = table_of(points, metric), int(rng.integers(4, 12)), int(rng.integers(40))
    rule = {"neighbour": int(rng.integers(2, 5)), "start": start}
    with (
        mock.patch.multiple(lazy_order, _SEARCH=int(rng.choice([0, 300])), _A_POINT=0, _SHORTEST_LIST=2),
        mock.patch.object(choice, "_choose", lambda space, *_, **__: (lazy_order.LazyOrder(space), "")),
    ):
        sample = ms.knn_sample(points, k, metric=metric, **rule)
        order = ms.greedy_permutation(points, metric=metric, start=start)
    assert "search" in order.cost.phases or order.cost.evaluations < 1000
    assert sample.indices.tolist() == sample_of(table, k, **rule)
    assert (order.indices.tolist(), order.radii.tolist()) == permutation_of(table, start)


def test_a_long_permutation_goes_on_with_the_graph():
    points = clusters(1500, 32)
    order = ms.greedy_permutation(points)
    assert (order.indices.tolist(), order.radii.tolist()) == permutation_of(table_of(points))


@pytest.mark.parametrize(
    "points", [clusters(8000, 32), oracle.SHAPES["uniform"](np.random.default_rng(0), 16_000, 16)]
)
def test_few_pairs_are_evaluated(points):
    sample = ms.knn_sample(points, 20)
    assert "bounds are weak" in sample.reason
    assert sample.cost.per_element < 400
