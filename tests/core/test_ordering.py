from unittest import mock

import numpy as np
import pytest

import metricspace as ms
from metricspace import ordering


@pytest.mark.parametrize("bucket", [1, 16, 2**14])
@pytest.mark.parametrize("radius", [0, 3, 400])
def test_pairs_are_sorted_whatever_the_size_of_a_bucket(bucket, radius):
    points = np.random.default_rng(0).integers(0, 1000, 700)
    table = np.abs(points[:, None] - points)
    with mock.patch.object(ordering, "_BUCKET", bucket):
        own, asked = ms.within(points, radius, workers=3), ms.Index(points).within(points[:50], radius)
    for pairs, inside in ((own, np.triu(table <= radius, 1)), (asked, table[:50] <= radius)):
        np.testing.assert_array_equal([pairs.i, pairs.j], np.nonzero(inside))
        np.testing.assert_array_equal(pairs.distances, table[np.nonzero(inside)])


def test_one_pair_among_many_points():
    points = np.arange(600_000.0)
    points[-1] = points[400_000]
    pairs = ms.within(points, 0)
    assert (pairs.i.tolist(), pairs.j.tolist(), pairs.distances.tolist()) == ([400_000], [599_999], [0])
