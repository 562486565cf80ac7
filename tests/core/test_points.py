from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import metricspace as ms
from metricspace.points import as_points

COLUMNS = {"x": [0, 3, 0], "y": [0.0, 4.0, 1.0]}
ROWS = np.array([[0, 0], [3, 4], [0, 1.0]])


@pytest.mark.parametrize(
    "points",
    [
        pd.DataFrame(COLUMNS, index=[7, 5, 6]),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.Series(list(ROWS), index=[7, 5, 6]),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pl.DataFrame({"vector": ROWS.tolist()}),
        pl.DataFrame({"vector": ROWS}),
        scipy.sparse.csr_matrix(ROWS),
        scipy.sparse.coo_array(ROWS),
    ],
)
def test_frames_and_sparse_matrices(points):
    graph = ms.all_knn(points, k=2, algorithm="brute_force")
    assert (graph.indices[0].tolist(), graph.distances[0].tolist()) == ([2, 1], [1, 5])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_single_column_of_text_is_strings(frame):
    assert as_points(frame({"word": ["cat", "007"]})) == ["cat", "007"]


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (pd.DataFrame({"x": [0, None], "y": [1, 2]}, dtype="Int64"), "row 1 has NaN in column 0"),
        (pl.DataFrame({"x": [0, None], "y": [1, 2]}), "row 1 has NaN in column 0"),
        (pd.DataFrame({"x": [0, 1], "name": ["a", "b"]}), "column 1 holds text"),
        (scipy.sparse.coo_array((10**7, 10**7)), "as dense rows, would take"),
    ],
)
def test_faults_are_named(points, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.all_knn(points, k=1)


@pytest.mark.parametrize(
    "points",
    [
        [2**60, 2**60 + 1],
        [[0.5, 2**60], [0.5, -(2**60) - 1]],
        [2**70, 2**70 + 1],
        np.array([2**53, 2**53 + 1]),
        np.array([0, 2**64 - 1], np.uint64),
        pd.DataFrame({"time": [2**60, 2**60 + 1]}),
        pd.DataFrame({"time": [2**60, 2**60 + 1], "x": [0.5, 0.5]}),
        pl.DataFrame({"time": [2**60, 2**60 + 1], "x": [0.5, 0.5]}),
    ],
)
def test_integers_are_never_rounded(points):
    with pytest.raises(ms.InputError, match=r"row 1 has .* an integer that float64 cannot hold"):
        ms.all_knn(points, k=1)


def test_large_integers_that_float64_holds_are_taken():
    assert ms.all_knn([2**60, 2**60 + 256], k=1).distances.tolist() == [[256], [256]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_longitude_before_latitude_is_refused(frame):
    places = frame({"lon": [2.35, -0.1, 13.4], "lat": [48.8, 51.5, 52.5]})
    right = places[["lat", "lon"]]
    assert round(ms.all_knn(right, k=1, metric="haversine").distances[0, 0]) == 347
    for call in (
        partial(ms.all_knn, places, k=1),
        partial(ms.Index, places),
        partial(ms.hausdorff_distance, right, places),
        partial(ms.verify_sample, places, ms.knn_sample(right, k=2, metric="haversine")),
    ):
        with pytest.raises(ms.InputError, match="the columns are lon, lat"):
            call(metric="haversine")
