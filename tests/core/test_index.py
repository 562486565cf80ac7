import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "angular"])
@given(oracle.vectors(sizes=(4, 700), dimensions=(2, 3, 9)), st.integers(1, 40))
def test_single_queries_equal_brute_force(metric, points, k):
    points = points[np.abs(points).max(axis=1) > 0]
    if len(points) < 2:
        return
    index, slow = (ms.Index(points[::2], metric=metric, algorithm=a) for a in ("all_knn", "brute_force"))
    for query in points[:5]:
        expected = slow.knn(query, min(k, len(index)))
        oracle.assert_same(index.knn(query, min(k, len(index))), expected)
        radius = float(expected.distances[0, -1])
        oracle.assert_same(index.within(query, radius), slow.within(query, radius))


def test_a_single_query_may_reach_many_points():
    index = ms.Index(np.random.default_rng(0).random((40_000, 2)))
    for _ in range(2):
        assert index.within(np.zeros(2), 2.0).j.tolist() == list(range(40_000))


def test_bad_queries_are_named():
    index = ms.Index(np.eye(3))
    with pytest.raises(ms.InputError, match="query 0 has NaN"):
        index.knn(np.array([0, np.nan, 0]), 1)
    with pytest.raises(ms.InputError, match=r"shape \(2,\), but each point has \(3,\)"):
        index.knn(np.zeros((1, 2)), 1)
    with pytest.raises(ms.ConfigError, match="largest k allowed is 3"):
        index.knn(np.zeros(3), 4)
    assert index.knn([], 2).indices.shape == (0, 2)


def test_it_keeps_its_own_points_and_can_be_pickled():
    points = np.random.default_rng(1).random((200, 3))
    queries, index = points[:9].copy(), ms.Index(points)
    points[:] = 0
    for each in (index, pickle.loads(pickle.dumps(index))):
        assert each.knn(queries, 1).indices.ravel().tolist() == list(range(9))


def test_threads_share_an_index():
    points = np.random.default_rng(2).random((3000, 3))
    index = ms.Index(points)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda point: index.knn(point, 3).indices[0], points))
    np.testing.assert_array_equal(rows, index.knn(points, 3).indices)


def test_a_sketch_that_depends_on_the_other_points_does_not_mislead_queries():
    class Centred(ms.Metric):
        def distance(self, a, b):
            return abs(a - b).sum()

        def sketch(self, points):
            return ms.Sketch(points - points.mean(axis=0), "l1")

    points = np.random.default_rng(3).random((300, 2))
    index, slow = (ms.Index(points, metric=Centred(), algorithm=a) for a in ("all_knn", "brute_force"))
    oracle.assert_same(index.knn(points[:3] / 2, 3), slow.knn(points[:3] / 2, 3))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_frames_of_queries_are_matched_by_column_name(frame):
    index = pickle.loads(pickle.dumps(ms.Index(frame({"x": [0, 9], "y": [9, 0]}))))
    assert index.knn(frame({"y": [9], "x": [0]}), 1).indices.tolist() == [[0]]
    assert index.within(frame({"y": [9], "x": [0]}), 1).j.tolist() == [0]
    assert index.knn(frame({"east": [9], "north": [0]}), 1).indices.tolist() == [[1]]
    with pytest.raises(ms.InputError, match=r"columns \['y', 'z'\], but the points have \['x', 'y'\]"):
        index.knn(frame({"y": [9], "z": [0]}), 1)


def test_a_row_of_a_frame_is_one_query():
    index = ms.Index(pd.DataFrame({"x": [0, 9], "y": [9, 0]}))
    assert index.knn(pd.Series({"y": 0, "x": 9}), 1).indices.tolist() == [[1]]
