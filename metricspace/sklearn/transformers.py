"""scikit-learn's two neighbour transformers, exact, for any metric and any objects."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from pydantic import Field

from metricspace.errors import ConfigError
from metricspace.extras import needs_extra
from metricspace.plugin import Count, Number, Plugin
from metricspace.results.edges import Edges, Mode
from metricspace.results.graph import Graph
from metricspace.sklearn.fitted import Fitted

with needs_extra("sklearn", "metricspace.sklearn"):
    import joblib
    from scipy.sparse import csr_array, csr_matrix
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data

# All give the same answer, so each stands for the method that suits the data.
_THEIR_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
# Under these names the input is a table of numbers, which scikit-learn checks in its own way.
_OF_TABLES = ("minkowski", "l1", "l2", "cityblock", "cosine", *_POWERS.values())


class _Parameters(Plugin):
    mode: Mode
    n_neighbors: Count = Field(1, ge=1)
    radius: Number = Field(0, ge=0)
    n_jobs: Count | None
    metric_params: Mapping[str, Any] | None


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    mode: Mode
    algorithm: Any
    metric: Any
    p: float
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the points. They are indexed when the first new ones come."""
        self._keep(X)
        self._fitted.check()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        """The graph of the points themselves, which evaluates no pair twice. Each is first in its own row."""
        self._keep(X)
        return self._graph_of_fitted()

    def transform(self, X: Any) -> csr_matrix:
        """A row for each of `X`, and a column for each fitted point. Rows are stored nearest first."""
        queries = self._queries(X)
        return self._graph_of_fitted() if self._fitted.holds(queries) else self._graph_of(queries)

    def _graph_of_fitted(self) -> csr_matrix:
        raise NotImplementedError

    def _graph_of(self, queries: Any) -> csr_matrix:
        raise NotImplementedError

    def _keep(self, X: Any) -> None:
        given = self.get_params(deep=False)
        checked = {name: given[name] for name in given.keys() & _Parameters.model_fields.keys()}
        _Parameters.create(checked, place=type(self).__name__)
        algorithm = None if self.algorithm in _THEIR_ALGORITHMS else self.algorithm
        self._fitted = Fitted(self._points(X, reset=True), *self._metric(), algorithm, self._workers())
        self.n_samples_fit_ = self._n_features_out = len(self._fitted.points)

    def _metric(self) -> tuple[Any, dict[str, Any]]:
        parameters = dict(self.metric_params or {})
        if self.metric != "minkowski":
            return self.metric, parameters
        p = parameters.pop("p", self.p)
        return (_POWERS[p], parameters) if p in tuple(_POWERS) else ("minkowski", parameters | {"p": p})

    def _workers(self) -> int | None:
        """`n_jobs`, or else joblib's setting, or else the share of the cores that it gives to its workers."""
        if self.n_jobs == 0:
            raise ConfigError(f"{type(self).__name__}: n_jobs=0 has no meaning; use -1 for every core")
        jobs = self.n_jobs or joblib.parallel.get_active_backend()[1]
        if jobs:
            return jobs if jobs > 0 else max(1, joblib.cpu_count() + 1 + jobs)
        return int(os.environ.get("NUMBA_NUM_THREADS", 0)) or None

    def _points(self, X: Any, *, reset: bool) -> Any:
        if self.metric in _OF_TABLES:
            return validate_data(self, X, reset=reset, accept_sparse="csr")
        if getattr(X, "ndim", None) == 2 or hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if X.shape[1] == 1 and (column := np.asarray(X)).dtype.kind in "OUST" and column.ndim == 2:
                return column[:, 0]  # one column of texts or objects, as a ColumnTransformer hands it over
        elif reset:
            for stale in ("n_features_in_", "feature_names_in_"):
                if hasattr(self, stale):
                    delattr(self, stale)
        return X

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._points(X, reset=False)

    def _sparse(self, edges: Edges, mode: Mode, *, include_self: bool = False) -> csr_matrix:
        matrix = edges.to_sparse(mode=mode, include_self=include_self, workers=self._workers())
        return csr_array(matrix) if get_config().get("sparse_interface") == "sparray" else matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.string = self.metric not in _OF_TABLES
        return tags


class KNeighborsTransformer(_Transformer):
    """Turns points into the sparse graph of their nearest neighbours, as scikit-learn's class does.

    In "distance" mode a row has `n_neighbors` + 1 entries, since a fitted point is its own first neighbour.
    In "connectivity" mode it has `n_neighbors` ones. `metric` is whatever `all_knn` takes, with any
    parameters in `metric_params`. `algorithm` may name a metricspace method. `leaf_size` has no effect.
    `n_jobs` defaults to every core.
    """

    def __init__(
        self,
        *,
        mode: Mode = "distance",
        n_neighbors: int = 5,
        algorithm: Any = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances and indices of neighbours. Without `X`: of each fitted point, leaving out itself."""
        graph = self._neighbours(X, n_neighbors)
        return (graph.distances, graph.indices) if return_distance else graph.indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: Mode = "connectivity"
    ) -> csr_matrix:
        """`kneighbors`, as a sparse matrix."""
        return self._sparse(self._neighbours(X, n_neighbors), mode)

    def _neighbours(self, X: Any, k: int | None) -> Graph:
        check_is_fitted(self)
        return self._fitted.knn(None if X is None else self._queries(X), self.n_neighbors if k is None else k)

    def _graph_of_fitted(self) -> csr_matrix:
        if k := self.n_neighbors - (self.mode == "connectivity"):
            return self._sparse(self._fitted.knn(None, k), self.mode, include_self=True)
        self._fitted.check()
        nobody = np.empty((self.n_samples_fit_, 0))
        return self._sparse(Graph(nobody.astype(np.int64), nobody), self.mode, include_self=True)

    def _graph_of(self, queries: Any) -> csr_matrix:
        return self._sparse(
            self._fitted.knn(queries, self.n_neighbors + (self.mode == "distance")), self.mode
        )


class RadiusNeighborsTransformer(_Transformer):
    """Turns points into the sparse graph of the neighbours within `radius`, as scikit-learn's class does.

    The radius is inclusive. The other parameters are those of `KNeighborsTransformer`.
    """

    def __init__(
        self,
        *,
        mode: Mode = "distance",
        radius: float = 1.0,
        algorithm: Any = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """An array of distances and one of indices for each of `X`, always sorted by distance.

        Without `X`: for each fitted point, leaving out itself.
        """
        matrix = self.radius_neighbors_graph(X, radius, "distance")
        distances, indices = (
            np.fromiter(np.split(values, matrix.indptr[1:-1]), object, matrix.shape[0])
            for values in (matrix.data, matrix.indices.astype(np.intp))
        )
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: Mode = "connectivity",
        sort_results: bool = False,
    ) -> csr_matrix:
        """`radius_neighbors`, as a sparse matrix."""
        check_is_fitted(self)
        queries = None if X is None else self._queries(X)
        return self._sparse(self._fitted.within(queries, self.radius if radius is None else radius), mode)

    def _graph_of_fitted(self) -> csr_matrix:
        return self._sparse(self._fitted.within(None, self.radius), self.mode, include_self=True)

    def _graph_of(self, queries: Any) -> csr_matrix:
        return self._sparse(self._fitted.within(queries, self.radius), self.mode)
