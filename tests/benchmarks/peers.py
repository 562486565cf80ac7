"""Euclidean peers at their best settings. Each returns the distances of every point's k neighbours."""

import numpy as np

from tests.benchmarks.harness import CORES


def _leaf(points):
    return 16 if points.shape[1] <= 4 else 32


def _in_tree_order(search, points):
    """Queries in spatial order stay in the cache, which is worth the sort."""
    cells = ((points[:, :3] - points[:, :3].min(0)) / np.ptp(points[:, :3], axis=0) * 39.99).astype(np.uint16)
    order = np.argsort(cells @ np.array([1600, 40, 1], np.uint16)[: cells.shape[1]], kind="stable")
    found = search(points[order])
    distances = np.empty_like(found)
    distances[order] = found
    return distances[:, 1:]


def scipy_tree(points):
    from scipy.spatial import cKDTree

    return cKDTree(points, _leaf(points), balanced_tree=False, compact_nodes=False)


def scipy(points, k):
    return _in_tree_order(lambda x: scipy_tree(x).query(x, k + 1, workers=CORES)[0], points)


def pykdtree(points, k):
    from pykdtree.kdtree import KDTree

    return _in_tree_order(lambda x: KDTree(x, _leaf(x)).query(x, k + 1)[0], points)


def pynanoflann(points, k):
    import pynanoflann

    def search(x):
        tree = pynanoflann.KDTree(n_neighbors=k + 1, leaf_size=_leaf(x))
        tree.fit(x)
        return tree.kneighbors(x, n_jobs=CORES)[0]

    return _in_tree_order(search, points)


def _brute(model, points, k):
    points = points.astype(np.float32, copy=False)
    return model(n_neighbors=k + 1, algorithm="brute", n_jobs=CORES).fit(points).kneighbors(points)[0][:, 1:]


def scikit_learn(points, k):
    from sklearn.neighbors import NearestNeighbors

    return _brute(NearestNeighbors, points, k)


def intelex(points, k):
    from sklearnex.neighbors import NearestNeighbors

    return _brute(NearestNeighbors, points, k)


def faiss_flat(points, k):
    import faiss

    points = points.astype(np.float32, copy=False)
    return np.sqrt(np.maximum(faiss.knn(points, points, k + 1)[0][:, 1:], 0))


TREES = {"pykdtree": pykdtree, "pynanoflann": pynanoflann, "SciPy": scipy}
FLAT = {"scikit-learn-intelex": intelex, "faiss flat": faiss_flat, "scikit-learn": scikit_learn}
