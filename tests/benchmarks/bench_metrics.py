"""Metrics on vectors, other than Euclidean, at k=10. Each contestant returns the neighbours' distances."""

import csv
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import metricspace as ms
from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import CORES, Race

K = 10
EARTH = 6371.0088


def ours(metric, points):
    return ms.all_knn(points, K, metric=metric).distances


def airports(data):
    with (data / "geo/airports.csv").open(encoding="utf-8") as file:
        return np.array([(row["lat"], row["lon"]) for row in csv.DictReader(file)], float)


def places(data):
    """A million places round the airports, as uneven as settlements are."""
    random, centres = np.random.default_rng(0), airports(data)
    points = centres[random.integers(0, len(centres), 10**6)] + random.normal(0, 0.2, (10**6, 2))
    return np.clip(points, (-90, -180), (90, 180))


def on_the_sphere(peer, points):
    north, east = np.radians(points.T)
    width = np.cos(north)
    chords = peer(np.stack([width * np.cos(east), width * np.sin(east), np.sin(north)], axis=1), K)
    return 2 * EARTH * np.arcsin(chords / 2)


def on_unit_vectors(peer, metric, points):
    chords = peer(points / np.linalg.norm(points, axis=1, keepdims=True), K)
    return chords**2 / 2 if metric == "cosine" else 2 * np.arcsin(chords / 2)


def points_and_matrix(_):
    """The matrix is that of colour histograms: bins are alike as far as their colours are near."""
    colours = inputs.uniform(112, 3, seed=1)
    return inputs.uniform(50_000, 112), np.exp(-3 * np.linalg.norm(colours[:, None] - colours, axis=2))


def our_form(given):
    return ours({"name": "quadratic_form", "matrix": given[1]}, given[0])


def after_factoring(peer, given):
    points, matrix = given
    return peer((points - points.mean(axis=0)) @ np.linalg.cholesky(matrix), K)


def scipy_tree(p, points):
    tree = peers.scipy_tree(points)
    distances = np.empty((len(points), K + 1))
    distances[tree.indices] = tree.query(points[tree.indices], K + 1, p=p, workers=CORES)[0]
    return distances[:, 1:]


def scikit_learn(metric, algorithm, points):
    from sklearn.neighbors import NearestNeighbors

    return (
        NearestNeighbors(n_neighbors=K, metric=metric, algorithm=algorithm, n_jobs=CORES)
        .fit(points)
        .kneighbors()[0]
    )


def scipy_cdist(points):
    from scipy.spatial.distance import cdist

    def block(rows):
        return np.sort(np.partition(cdist(rows, points, "jensenshannon"), K)[:, : K + 1])[:, 1:]

    with ThreadPoolExecutor(CORES) as pool:
        return np.concatenate(list(pool.map(block, np.array_split(points, 50))))


def _races():
    for name, load in (("airports", airports), ("1M places", places)):
        rivals = {peer: partial(on_the_sphere, peers.TREES[peer]) for peer in ("pykdtree", "SciPy")}
        yield Race(f"haversine, {name}", load, partial(ours, "haversine"), rivals, must=2, goal=4)
    for metric in ("angular", "cosine"):
        yield Race(
            f"{metric}, 50k × 128",
            lambda _: np.random.default_rng(0).normal(size=(50_000, 128)).astype(np.float32),
            partial(ours, metric),
            {name: partial(on_unit_vectors, peers.FLAT[name], metric) for name in list(peers.FLAT)[:2]},
            tolerance=1e-4,
            must=2,
            goal=4,
            dense=50_000**2 / 2 * 128,
        )
    rivals = {name: partial(after_factoring, peer) for name, peer in peers.FLAT.items()}
    yield Race(
        "quadratic form, 50k × 112", points_and_matrix, our_form, rivals, tolerance=1e-4, must=2, goal=4
    )
    for metric, p in (("manhattan", 1), ("chebyshev", np.inf)):
        trees = {
            "SciPy": partial(scipy_tree, p),
            "scikit-learn, tree": partial(scikit_learn, metric, "kd_tree"),
        }
        flat = {"scikit-learn, brute": partial(scikit_learn, metric, "brute")}
        # Trees take over twice as long as brute force in 46 dimensions, and under a third in 8.
        for n, dimension, rivals in ((100_000, 8, trees), (30_000, 46, flat)):
            load = partial(lambda n, dimension, _: inputs.uniform(n, dimension), n, dimension)
            name = f"{metric}, {n // 1000}k × {dimension}"
            yield Race(name, load, partial(ours, metric), rivals, must=2, goal=5)
    yield Race(
        "jensen_shannon, final8_10K",
        lambda data: np.loadtxt(data / "vectors/final8_10K.txt"),
        partial(ours, "jensen_shannon"),
        {"SciPy cdist": scipy_cdist},
        must=20,
        goal=100,
    )


RACES = list(_races())
