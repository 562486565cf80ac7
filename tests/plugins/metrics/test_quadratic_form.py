import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

import metricspace as ms
from tests import oracle


def form(matrix):
    return {"name": "quadratic_form", "matrix": matrix}


def every_distance(points, metric):
    return ms.within(points, 1e300, metric=metric, algorithm="brute_force").distances


def test_a_diagonal_matrix_and_equal_rows():
    graph = ms.all_knn([(0, 0), (1, 0), (0, 1.5)], 2, metric=form(np.diag([4, 1])))
    assert (graph.indices[0].tolist(), graph.distances[0].tolist()) == ([2, 1], [1.5, 2])
    assert every_distance([(0.1, 1e9), (0.1, 1e9)], form([[2, 0.3], [0.3, 1]])) == [0]


@pytest.mark.parametrize("matrix", [[[1, 1], [1, 1]], [[0.3, 0.3], [0.3, 0.3]], [[0, 0], [0, 0]]])
def test_the_null_space_has_no_length(matrix):
    assert ms.all_knn([(1, 0), (0, 1)], 1, metric=form(matrix)).distances.tolist() == [[0], [0]]


def test_a_short_step_beside_the_null_space_is_accurate():
    found = every_distance([(0, 0), (2**20 + 2**-10, -(2**20))], form([[3, 3], [3, 3]]))
    np.testing.assert_allclose(found, 3**0.5 * 2**-10, rtol=1e-6)


def test_whole_numbers_keep_their_ties_at_any_offset():
    matrix = np.array([[3, 1, 1], [1, 3, 1], [1, 1, 3]])
    points = np.random.default_rng(0).integers(0, 5, (60, 3))
    i, j = np.triu_indices(60, 1)
    squares = np.einsum("pi,ij,pj->p", points[i] - points[j], matrix, points[i] - points[j])
    np.testing.assert_array_equal(every_distance(points + 10**12, form(matrix)), np.sqrt(squares))


@given(oracle.vectors(sizes=(4, 12), dimensions=(2, 5, 20)), st.data())
def test_rounded_matrices_of_any_rank_and_units_pass_the_check(points, data):
    random, d = np.random.default_rng(data.draw(st.integers(0, 999))), points.shape[1]
    factor = random.normal(size=(d, data.draw(st.integers(1, d + 1))))
    factor *= 10.0 ** (data.draw(st.sampled_from([0, -3, -8])) * random.random(factor.shape[1]))
    factor *= 10.0 ** (data.draw(st.sampled_from([0, 9])) * random.uniform(-1, 1, (d, 1)))
    kind = data.draw(st.sampled_from([np.float32, np.float64]))
    report = ms.check_metric(form(factor.astype(kind) @ factor.astype(kind).T), points)
    assert report.ok, report


def test_a_small_weight_counts_beside_a_huge_one():
    assert every_distance([(0, 0), (0, 3)], form(np.diag([1e30, 1e-30]))) == pytest.approx([3e-15], 1e-15, 0)


@pytest.mark.parametrize("method", ["all_knn", "pivot_table"])
def test_queries_far_along_the_null_space(method):
    random = np.random.default_rng(0)
    points, metric = random.random((300, 2)) * 1e-3, form([[9, 3], [3, 1]])
    queries = points[:50] + 1e11 * np.outer(random.random(50), (1, -3))
    found, expected = (ms.Index(points, metric=metric, algorithm=m) for m in (method, "brute_force"))
    oracle.assert_same(found.knn(queries, 3), expected.knn(queries, 3))
    oracle.assert_same(found.knn(queries[:1], 3), expected.knn(queries[:1], 3))


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [2, 1]], "eigenvalue -1$"),
        ([[1, 0], [0, -1e-9]], "eigenvalue -1e-09"),
        ([[0, 1], [1, 0]], "eigenvalue -1$"),
        ([[1, 0.5], [0, 1]], "not symmetric: it has 0.5 in row 0, column 1"),
        ([[1, 0, 0], [0, 1, 0]], "square, not 2 by 3"),
        ([[1, 0], [0]], "row 1 has 1 coordinates"),
        ([[1, 0], [0, np.nan]], "row 1 has NaN"),
        (np.eye(3), "3 by 3, but the points have 2"),
        (7, "list of rows"),
        ([], "square"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.all_knn([(0, 0), (1, 1)], 1, metric=form(matrix))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "1,2,0\n2,5,0.5\n0,0.5,9\n"),
        ("m.csv", "\ufeff1;2;0\r\n2;5;0,5\r\n0;0,5;9\r\n"),
        ("m.csv", ",x,y,z\nx,1,2,0\ny,2,5,0.5\nz,0,0.5,9\n"),
        ("m.txt", "1  2 0\n2 5 5e-1\n0 0.5 9\n\n"),
        ("m.npy", None),
    ],
)
def test_the_matrix_may_lie_in_a_file_beside_the_config(tmp_path, name, text):
    matrix = [[1, 2, 0], [2, 5, 0.5], [0, 0.5, 9]]
    np.save(tmp_path / name, matrix) if text is None else (tmp_path / name).write_bytes(text.encode())
    registry = ms.Registry()
    assert registry.create("metric", form(name), folder=tmp_path) == registry.create("metric", form(matrix))


@pytest.mark.parametrize(
    "matrix", [[[1, 2], [2, 5]], [[0, 0], [0, 1]], [[1, 2, 3], [2, 5, 6], [3, 6, 10]], [[4]]]
)
def test_no_row_or_column_of_a_file_passes_for_a_header_or_ids(tmp_path, matrix):
    np.savetxt(tmp_path / "m.csv", matrix, "%d", ",")
    assert np.array_equal(ms.Registry().create("metric", form(tmp_path / "m.csv")).matrix, matrix)


def test_mahalanobis_keeps_its_covariance_for_queries_and_subsets():
    random = np.random.default_rng(0)
    points = np.repeat(random.normal(size=(300, 3)) @ random.random((3, 3)), [500] + [1] * 299, axis=0)
    queries = random.normal(size=(2, 3)) * 9
    inverse = np.linalg.inv(np.cov(points.T))
    expected = np.sort(cdist(queries, points, "mahalanobis", VI=inverse))[:, :4]
    for given_ in ({}, {"matrix": inverse}, {"covariance": np.cov(points.T)}):
        index = ms.Index(points, metric={"name": "mahalanobis", **given_})
        np.testing.assert_allclose(index.knn(queries, 4).distances, expected, rtol=1e-9)
    # The copies of row 0 are set aside before the search, and must still weigh in the covariance.
    expected = np.sort(cdist(points, points, "mahalanobis", VI=inverse))[:, 1:5]
    np.testing.assert_allclose(ms.all_knn(points, 4, metric="mahalanobis").distances, expected, rtol=1e-9)


def test_mahalanobis_ignores_units_and_columns_that_add_nothing():
    points = np.random.default_rng(0).random((40, 3))
    padded = np.c_[points * (1e-9, 1, 1e9), np.full(40, 0.1), points[:, 0] - points[:, 1]]
    np.testing.assert_allclose(every_distance(padded, "mahalanobis"), pdist(points, "mahalanobis"), rtol=1e-9)
    assert ms.check_metric("mahalanobis", padded).ok


@pytest.mark.parametrize(
    ("points", "given_", "message"),
    [
        (np.eye(3), {}, "3 points are too few"),
        ([0, 1e200, 3e200], {}, "variance of column 0"),
        ([0, 1e-200, 3e-200], {}, "variance of column 0"),
        ([0, 1], {"matrix": [[1]], "covariance": [[1]]}, "not both"),
        ([0, 1], {"covariance": [[-1]]}, "covariance is not positive semidefinite"),
    ],
)
def test_mahalanobis_refuses(points, given_, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.all_knn(points, 1, metric={"name": "mahalanobis", **given_})
