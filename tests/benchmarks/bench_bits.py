"""Hamming and Jaccard distances on 100,000 packed rows of 1,024 bits."""

from functools import partial

import numpy as np

import metricspace as ms
from tests.benchmarks.harness import CORES, Race

K, SIZE, BITS = 10, 100_000, 1024


def fingerprints(_):
    """Families of rows that share most of their bits, and have from a twentieth to a half of them set."""
    rng = np.random.default_rng(0)
    densities = rng.uniform(0.05, 0.5, (1000, 1))
    parents, rows = rng.random((1000, BITS)) < densities, []
    for families in np.split(rng.integers(1000, size=SIZE), 100):
        fresh = rng.random((len(families), BITS)) < densities[families]
        rows.append(np.packbits(np.where(rng.random(fresh.shape) < 0.2, fresh, parents[families]), axis=1))
    return np.concatenate(rows)


def uniform(_):
    """No bound can skip a pair of these."""
    return np.random.default_rng(0).integers(0, 256, (SIZE, BITS // 8), np.uint8)


def ours(rows, **metric):
    return ms.all_knn(rows, K, metric={"packed": True, **metric}).distances


def faiss_binary_flat(rows):
    import faiss

    index = faiss.IndexBinaryFlat(BITS)
    index.add(rows)
    return index.search(rows, K + 1)[0][:, 1:]


def usearch_exact(rows, kind):
    from usearch.index import MetricKind, search

    # It keeps a whole table of distances for the queries of one call.
    found = (
        search(rows, queries, K + 1, getattr(MetricKind, kind), exact=True, threads=CORES).distances
        for queries in np.split(rows, 500)
    )
    return np.concatenate(list(found))[:, 1:]


RACES = [
    Race(
        "hamming, 100k × 1,024 uniform bits",
        uniform,
        partial(ours, name="hamming", count=True),
        {"faiss binary flat": faiss_binary_flat, "usearch exact": partial(usearch_exact, kind="Hamming")},
        tolerance=0,
        must=2,
        goal=4,
    ),
    Race(
        "jaccard, 100k × 1,024-bit fingerprints",
        fingerprints,
        partial(ours, name="jaccard"),
        {"usearch exact": partial(usearch_exact, kind="Tanimoto")},
        must=2,
        goal=4,
    ),
]
