import math
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import neighbors
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import metricspace as ms
from metricspace.sklearn import KNeighborsTransformer, RadiusNeighborsTransformer
from tests import oracle

POINTS, QUERIES = np.random.default_rng(0).random((2, 60, 2))
WORDS = ["cat", "cart", "cast", "coat", "bat", "cats", "house", "mouse", "louse", "horse", "hose", "houses"]
CLASSES = [("KNeighborsTransformer", {"n_neighbors": 4}), ("RadiusNeighborsTransformer", {"radius": 0.2})]


def both(name, **parameters):
    ours = {"KNeighborsTransformer": KNeighborsTransformer}.get(name, RadiusNeighborsTransformer)
    return ours(**parameters), getattr(neighbors, name)(**parameters)


def assert_same_matrix(ours, theirs):
    assert type(ours) is type(theirs)
    assert ours.shape == theirs.shape
    ours, theirs = ours.sorted_indices(), theirs.sorted_indices()
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, atol=1e-7)


@parametrize_with_checks([KNeighborsTransformer(), RadiusNeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "parameters"), CLASSES)
def test_the_parameters_are_scikit_learns(name, parameters):
    ours, theirs = both(name)
    assert ours.get_params() == theirs.get_params()


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(("name", "parameters"), [*CLASSES, ("KNeighborsTransformer", {"n_neighbors": 1})])
def test_graphs_are_scikit_learns(name, parameters, mode):
    ours, theirs = both(name, mode=mode, **parameters)
    assert_same_matrix(ours.fit_transform(POINTS), theirs.fit_transform(POINTS))
    assert_same_matrix(ours.transform(QUERIES[:9]), theirs.transform(QUERIES[:9]))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize(
    "metric",
    [
        {"p": 1},
        {"p": 3},
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "mahalanobis", "metric_params": {"VI": np.array([[2, 1], [1, 3.0]])}},
        {"metric": "mahalanobis", "metric_params": {"V": np.array([[2, 1], [1, 3.0]])}},
        {"metric": lambda a, b, scale: scale * math.dist(a, b), "metric_params": {"scale": 2}},
    ],
)
@pytest.mark.parametrize(("name", "parameters"), CLASSES)
def test_metrics_mean_what_they_mean_to_scikit_learn(name, parameters, metric):
    ours, theirs = both(name, **parameters, **metric)
    ours.set_params(algorithm="brute_force")
    assert_same_matrix(ours.fit_transform(POINTS), theirs.fit_transform(POINTS))
    assert_same_matrix(ours.transform(QUERIES), theirs.transform(QUERIES))


@pytest.mark.parametrize("queries", [None, QUERIES])
def test_the_query_methods_are_scikit_learns(queries):
    ours, theirs = (each.fit(POINTS) for each in both("KNeighborsTransformer"))
    np.testing.assert_allclose(ours.kneighbors(queries, 3), theirs.kneighbors(queries, 3))
    assert_same_matrix(ours.kneighbors_graph(queries), theirs.kneighbors_graph(queries))
    ours, theirs = (each.fit(POINTS) for each in both("RadiusNeighborsTransformer", radius=0.1))
    found = (each.radius_neighbors(queries, sort_results=True) for each in (ours, theirs))
    for our_rows, their_rows in zip(*found, strict=True):
        assert list(map(len, our_rows)) == list(map(len, their_rows))
        np.testing.assert_allclose(np.concatenate(our_rows), np.concatenate(their_rows))


def test_each_point_is_first_in_its_row_also_among_duplicates():
    points, transformer = np.array([[0], [0], [3], [7]]), KNeighborsTransformer(n_neighbors=2)
    for matrix in (transformer.fit_transform(points), transformer.fit(points).transform(points.copy())):
        assert matrix.indices.tolist() == [0, 1, 2, 1, 0, 2, 2, 0, 1, 3, 2, 0]
        assert matrix.data.tolist() == [0, 0, 3, 0, 0, 3, 0, 3, 3, 0, 4, 7]


@pytest.mark.parametrize("transformer", [KNeighborsTransformer, RadiusNeighborsTransformer])
def test_fit_transform_evaluates_each_pair_of_objects_once(transformer):
    counted = oracle.Counted(lambda a, b: len(a ^ b))
    transformer(metric=counted).fit_transform([set(word) for word in WORDS])
    assert counted.calls == 12 * 11 // 2


def test_a_grid_search_over_words():
    pipeline = make_pipeline(
        KNeighborsTransformer(metric="edit_distance", n_neighbors=3),
        neighbors.KNeighborsClassifier(metric="precomputed"),
    )
    search = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": [1, 3]}, cv=2, error_score="raise")
    search.fit(WORDS, ["short"] * 6 + ["long"] * 6)
    for model in (search, pickle.loads(pickle.dumps(search))):
        assert model.predict(["rat", "blouse"]).tolist() == ["short", "long"]


def test_a_column_of_text_is_a_list_of_texts():
    transformer = KNeighborsTransformer(metric="edit_distance", n_neighbors=2)
    frame, expected = pd.DataFrame({"name": WORDS, "age": 1}), transformer.fit_transform(WORDS)
    for columns in ("name", ["name"]):
        chosen = ColumnTransformer([("near", clone(transformer), columns)], sparse_threshold=1)
        np.testing.assert_array_equal(chosen.fit_transform(frame).toarray(), expected.toarray())


def test_later_changes_to_the_input_do_not_reach_the_model():
    points = POINTS.copy()
    transformer = KNeighborsTransformer(metric=ms.metric(math.dist), algorithm="brute_force").fit(points)
    points[:] = 0
    assert_same_matrix(transformer.transform(QUERIES), clone(transformer).fit(POINTS).transform(QUERIES))


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
def test_the_sparse_interface_is_the_one_configured():
    with sklearn.config_context(sparse_interface="sparray"):
        assert_same_matrix(*(each.fit_transform(POINTS) for each in both("KNeighborsTransformer")))


def test_the_cores_follow_joblib():
    seen = []

    class Spy(ms.NeighbourMethod):
        def run(self, space):
            seen.append(space.execution.workers)
            return space.solve("brute_force", k=self.k)

        def search(self, space, answer):
            raise NotImplementedError

    KNeighborsTransformer(algorithm=Spy(), n_jobs=3).fit_transform(POINTS)
    with joblib.parallel_config(n_jobs=5):
        KNeighborsTransformer(algorithm=Spy()).fit_transform(POINTS)
    assert seen == [3, 5]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"mode": "distances"}, "mode='distances'"),
        ({"n_neighbors": 0}, "n_neighbors=0"),
        ({"metric": "euclidian"}, "did you mean 'euclidean'"),
        ({"algorithm": "brute_farce"}, "did you mean 'brute_force'"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_fit_refuses_bad_parameters(parameters, message):
    with pytest.raises(ms.ConfigError, match=message):
        KNeighborsTransformer(**parameters).fit(POINTS)
