"""Euclidean neighbours: joins of every dimension, pairs within a radius, and new queries."""

from functools import partial

import numpy as np

import metricspace as ms
from tests.benchmarks import peers
from tests.benchmarks.harness import CORES, Race
from tests.benchmarks.inputs import clustered, fashion_mnist, uniform


def distances(answer):
    return getattr(answer, "distances", answer)


def knn(name, make, rivals, *, k=10, **targets):
    rivals = {peer: partial(function, k=k) for peer, function in rivals.items()}
    flat = rivals.keys() & peers.FLAT.keys()
    ours = partial(ms.all_knn, k=k)
    return Race(name, lambda _: make(), ours, rivals, distances, 5e-3 if flat else 1e-9, **targets)


def cube(n, dimension, *, k=10, **targets):
    rivals = peers.TREES if dimension <= 8 else peers.FLAT | (peers.TREES if dimension <= 32 else {})
    name = f"{n:,} × {dimension}, uniform" + (f", k={k}" if k != 10 else "")
    dense = n * n / 2 * dimension if dimension >= 16 and n >= 100_000 and k == 10 else 0
    return knn(name, partial(uniform, n, dimension), rivals, k=k, dense=dense, **targets)


def pair_count(answer):
    i, j = (answer.i, answer.j) if isinstance(answer, ms.Pairs) else answer.T
    return [len(i), i.sum(), j.sum()]


def build_and_ask(given):
    points, queries = given
    return ms.Index(points).knn(queries, 10)


def pykdtree_queries(given):
    from pykdtree.kdtree import KDTree

    return KDTree(given[0]).query(given[1], 10)[0]


def built(_):
    points = uniform(1_000_000, 3)
    return ms.Index(points), peers.scipy_tree(points), uniform(10_000, 3, seed=1)


# About ten pairs a point, among a million in the unit cube.
RADIUS = (20 / 1e6 * 3 / (4 * np.pi)) ** (1 / 3)

RACES = [
    cube(1_000_000, 3, must=3, goal=5),
    knn("1,000,000 × 3, clustered", partial(clustered, 1_000_000, 3), peers.TREES, must=3, goal=5),
    cube(100_000, 8, must=3, goal=8),
    *(cube(100_000, dimension, must=2, goal=5) for dimension in (12, 16, 20, 24, 32)),
    knn("100,000 × 32, clustered", partial(clustered, 100_000, 32), peers.TREES | peers.FLAT, must=2, goal=5),
    knn(
        "Fashion-MNIST, 60,000 × 784", lambda: fashion_mnist().astype(np.float32), peers.FLAT, must=3, goal=8
    ),
    Race(
        "`within`, 1,000,000 × 3",
        lambda _: uniform(1_000_000, 3),
        partial(ms.within, radius=RADIUS),
        {"SciPy": lambda points: peers.scipy_tree(points).query_pairs(RADIUS, output_type="ndarray")},
        pair_count,
        tolerance=0,
        must=1.5,
        goal=3,
    ),
    Race(
        "`Index`, 1,000,000 × 3, then 100,000 queries",
        lambda _: (uniform(1_000_000, 3), uniform(100_000, 3, seed=1)),
        build_and_ask,
        {
            "pykdtree": pykdtree_queries,
            "SciPy": lambda given: peers.scipy_tree(given[0]).query(given[1], 10, workers=CORES)[0],
        },
        distances,
        must=1.5,
        goal=3,
    ),
    Race(
        "`Index`, 10,000 queries one at a time",
        built,
        lambda given: [given[0].knn(query, 10).distances for query in given[2]],
        {"SciPy": lambda given: [given[1].query(query, 10)[0] for query in given[2]]},
        np.ravel,
        must=1,
        goal=2,
    ),
    *(cube(n, dimension, k=k, must=1) for n, dimension in ((300_000, 3), (50_000, 32)) for k in (1, 100)),
    *(cube(n, dimension, must=1) for n in (1_000, 10_000) for dimension in (3, 8, 32, 256)),
    knn("Fashion-MNIST, 1,000 × 784", lambda: fashion_mnist()[:1000].astype(np.float32), peers.FLAT, must=1),
]
