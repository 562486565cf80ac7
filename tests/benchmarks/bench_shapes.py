"""Awkward but ordinary inputs, which have no target but to beat the library that a user would pick."""

from functools import partial

import numpy as np

import metricspace as ms
from tests.benchmarks import bench_strings, peers
from tests.benchmarks.bench_vectors import distances, knn, pair_count
from tests.benchmarks.harness import Race
from tests.benchmarks.inputs import uniform

FLAT = dict(list(peers.FLAT.items())[:2])


def random():
    return np.random.default_rng(0)


def gaussian(n, dimension):
    return random().standard_normal((n, dimension), np.float32)


def faiss_queries(points, queries):
    import faiss

    return np.sqrt(faiss.knn(queries, points, 10)[0])


def with_index(_):
    points = gaussian(30_200, 384)
    return points[200:], points[:200], ms.Index(points[200:])


def cdist_and_select(strings, k):
    blocks = (bench_strings.cdist(strings[at : at + 2000], strings) for at in range(0, len(strings), 2000))
    nearest = (np.take_along_axis(block, block.argpartition(k)[:, : k + 1], axis=1) for block in blocks)
    return np.sort(np.concatenate(list(nearest)))[:, 1:]


RACES = [
    knn("300,000 × 3, heavy-tailed", lambda: random().standard_cauchy((300_000, 3)), peers.TREES),
    knn("30,000 × 40, log-normal", lambda: random().lognormal(0, 2, (30_000, 40)), FLAT),
    knn("500,000 × 2, sorted", lambda: np.sort(uniform(500_000, 2), axis=0), peers.TREES),
    knn("300,000 × 3, ten copies of each", lambda: np.tile(uniform(30_000, 3), (10, 1)), peers.TREES),
    knn("100,000 × 6, whole numbers", lambda: np.floor(8 * uniform(100_000, 6)), peers.TREES),
    knn("10,000 × 1,536", partial(gaussian, 10_000, 1536), FLAT),
    knn("2,000 × 4,096", partial(gaussian, 2000, 4096), FLAT),
    knn("20,000 × 3, k=1,000", partial(uniform, 20_000, 3), peers.TREES, k=1000),
    knn("20,000 × 384, k=1,000", partial(gaussian, 20_000, 384), FLAT, k=1000),
    *(
        Race(
            f"10,000 words, k={k:,}",
            lambda data: bench_strings.words(data)[:10_000],
            partial(ms.all_knn, k=k, metric="edit_distance"),
            {"rapidfuzz cdist and a partition": partial(cdist_and_select, k=k)},
            distances,
            tolerance=0,
        )
        for k in (100, 1000)
    ),
    Race(
        "`within`, 50,000 × 2, 190 pairs a point",
        lambda _: uniform(50_000, 2),
        partial(ms.within, radius=0.05),
        {"SciPy": lambda points: peers.scipy_tree(points).query_pairs(0.05, output_type="ndarray")},
        pair_count,
        tolerance=0,
    ),
    Race(
        "`Index` of 30,000 × 384, 200 queries one at a time",
        with_index,
        lambda given: [given[2].knn(query, 10).distances for query in given[1]],
        {"faiss flat": lambda given: [faiss_queries(given[0], query[None]) for query in given[1]]},
        tolerance=1e-4,
    ),
    Race(
        "`Index`, 30,000 × 384, built for only 200 queries",
        with_index,
        lambda given: ms.Index(given[0]).knn(given[1], 10).distances,
        {"faiss flat": lambda given: faiss_queries(*given[:2])},
        tolerance=1e-4,
    ),
]
