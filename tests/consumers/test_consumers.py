"""Each library gives, from our neighbours, what it gives from its own exact ones."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.manifold import Isomap
from sklearn.neighbors import LocalOutlierFactor, kneighbors_graph
from sklearn.pipeline import make_pipeline

import metricspace as ms
from metricspace.sklearn import KNeighborsTransformer, RadiusNeighborsTransformer

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(300, 4)) + 2.5 * np.eye(4)[RANDOM.integers(0, 3, 300)]
QUERIES = RANDOM.normal(size=(40, 4))
WITH_TWINS = np.vstack([POINTS, POINTS[:30] + 50, POINTS[:30] + 50])


def test_dbscan():
    ours = make_pipeline(RadiusNeighborsTransformer(radius=1), DBSCAN(1, min_samples=2, metric="precomputed"))
    theirs = DBSCAN(1, min_samples=2).fit_predict(WITH_TWINS)
    assert theirs.min() == -1 < theirs[300:].min()
    np.testing.assert_array_equal(ours.fit_predict(WITH_TWINS), theirs)
    matrix = ms.within(WITH_TWINS, 1).to_sparse(include_self=True)
    np.testing.assert_array_equal(ours[-1].fit_predict(matrix), theirs)


def test_isomap():
    options = {"n_neighbors": 10, "eigen_solver": "dense"}
    ours = make_pipeline(KNeighborsTransformer(n_neighbors=10), Isomap(metric="precomputed", **options))
    theirs = Isomap(**options)
    np.testing.assert_allclose(ours.fit_transform(POINTS), theirs.fit_transform(POINTS), atol=1e-9)
    np.testing.assert_allclose(ours.transform(QUERIES), theirs.transform(QUERIES), atol=1e-9)


def test_spectral_clustering():
    options = {"n_clusters": 3, "n_neighbors": 10, "random_state": 0}
    ours = make_pipeline(
        KNeighborsTransformer(n_neighbors=10),
        SpectralClustering(affinity="precomputed_nearest_neighbors", **options),
    )
    theirs = SpectralClustering(affinity="nearest_neighbors", **options)
    np.testing.assert_array_equal(ours.fit_predict(POINTS), theirs.fit_predict(POINTS))


def test_local_outlier_factor():
    ours = make_pipeline(
        KNeighborsTransformer(n_neighbors=20), LocalOutlierFactor(20, metric="precomputed", novelty=True)
    ).fit(POINTS)
    theirs = LocalOutlierFactor(20, novelty=True).fit(POINTS)
    np.testing.assert_allclose(ours[-1].negative_outlier_factor_, theirs.negative_outlier_factor_)
    np.testing.assert_allclose(ours.score_samples(QUERIES), theirs.score_samples(QUERIES))


def test_csgraph():
    ours, theirs = ms.all_knn(POINTS, 6).to_sparse(), kneighbors_graph(POINTS, 6, mode="distance")
    np.testing.assert_allclose(csgraph.dijkstra(ours), csgraph.dijkstra(theirs))
    _, components = csgraph.connected_components(ms.within(WITH_TWINS, 0.5).to_sparse())
    np.testing.assert_array_equal(
        components, csgraph.connected_components(cdist(WITH_TWINS, WITH_TWINS) <= 0.5)[1]
    )


def test_networkx(tmp_path):
    nx = pytest.importorskip("networkx")
    pairs = replace(ms.within(WITH_TWINS, 0.5), ids=[f"<b>{row}" for row in range(len(WITH_TWINS))])
    pairs.to_graphml(tmp_path / "pairs.graphml")
    theirs = nx.random_geometric_graph(len(WITH_TWINS), 0.5, pos=dict(enumerate(WITH_TWINS)))
    read = nx.read_graphml(tmp_path / "pairs.graphml", node_type=int)
    assert dict(read.nodes(data="label")) == dict(enumerate(pairs.ids))
    for ours in (
        read,
        nx.from_scipy_sparse_array(pairs.to_sparse(), edge_attribute="distance"),
        nx.from_pandas_edgelist(pairs.to_frame(), edge_attr="distance"),
    ):
        assert nx.utils.edges_equal(ours.edges, theirs.edges)
        assert ours.edges[300, 330]["distance"] == 0


@pytest.mark.filterwarnings("ignore:compatibility_layout", "ignore::UserWarning:umap")
def test_umap():
    umap = pytest.importorskip("umap")
    options = {"n_neighbors": 15, "random_state": 0, "n_epochs": 20}
    ours = umap.UMAP(precomputed_knn=ms.all_knn(POINTS, 14).to_umap(), **options).fit(POINTS)
    theirs = umap.UMAP(**options).fit(POINTS)  # exact, for so few points
    np.testing.assert_allclose(ours.graph_.toarray(), theirs.graph_.toarray(), atol=1e-4)
    blind = umap.UMAP(precomputed_knn=ms.all_knn(POINTS, 14).to_umap(), init="random", **options)
    assert np.isfinite(blind.fit_transform(np.zeros((len(POINTS), 1)))).all()
    np.testing.assert_array_equal(blind.graph_.toarray(), ours.graph_.toarray())


def test_scanpy():
    scanpy = pytest.importorskip("scanpy")
    ours, theirs, default = (scanpy.AnnData(POINTS) for _ in range(3))
    scanpy.pp.neighbors(ours, transformer=KNeighborsTransformer(n_neighbors=15))
    scanpy.pp.neighbors(theirs, transformer=neighbors.KNeighborsTransformer(n_neighbors=15))
    scanpy.pp.neighbors(default, n_neighbors=15)  # exact, for so few points
    for other, name in ((theirs, "distances"), (theirs, "connectivities"), (default, "connectivities")):
        np.testing.assert_allclose(ours.obsp[name].toarray(), other.obsp[name].toarray(), atol=1e-6)


def test_opentsne():
    tsne = pytest.importorskip("openTSNE")
    graph = ms.all_knn(POINTS, 30)
    known = tsne.nearest_neighbors.PrecomputedNeighbors(graph.indices, graph.distances)
    ours = tsne.affinity.PerplexityBasedNN(knn_index=known, perplexity=10)
    theirs = tsne.affinity.PerplexityBasedNN(POINTS, perplexity=10, method="exact")
    np.testing.assert_allclose(ours.P.toarray(), theirs.P.toarray(), atol=1e-12)


@pytest.mark.filterwarnings("ignore:compatibility_layout", "ignore::UserWarning:umap")
def test_every_recipe_of_the_manual_runs(tmp_path, monkeypatch):
    for package in ("networkx", "openTSNE", "scanpy", "umap"):
        pytest.importorskip(package)
    page = (Path(__file__).parents[2] / "docs" / "frameworks.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["groups"].tolist() == [0, 0, 0, 1, 1, -1]
    assert names["embedding"].shape == (len(names["x"]), 2)
