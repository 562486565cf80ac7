"""kNN sampling and farthest-first order against their peers, and the growth that the paper predicts."""

import functools
import math
import time

import numpy as np

import metricspace as ms
from tests.benchmarks import peers
from tests.benchmarks.harness import CORES, Race
from tests.benchmarks.inputs import clustered
from tests.oracle import Counted


def uniform(n, dimension=2):
    return np.random.default_rng(0).random((n, dimension))


def authors_sample(points, k, distance=math.dist, *, cache=False):
    """Their k leaves out the point itself. Their cache of distances saves evaluations, and costs time."""
    from greedypermutation.knnsample import knnsample
    from metricspaces import MetricSpace

    rows = {point: row for row, point in enumerate(map(tuple, points.tolist()))}
    space = MetricSpace(list(rows), dist=distance, turnoffcache=not cache)
    return [rows[point] for point in knnsample(space, k - 1)]


def scipy_radii(points):
    """Built the quick way, and queried in the tree's own order."""
    from scipy.spatial import cKDTree

    tree, radii = cKDTree(points, balanced_tree=False, compact_nodes=False), np.empty(len(points))
    radii[tree.indices] = tree.query(points[tree.indices], [20], workers=CORES)[0][:, 0]
    return radii


def fpsample_order(height, points):
    import fpsample

    return fpsample.bucket_fps_kdline_sampling(points, 50_000, h=height, start_idx=0)


def cloud(_=None):
    return uniform(10**6, 3).astype(np.float32)


def covering_radius(order):
    """fpsample starts from another point, so the two orders agree only in how well they cover."""
    points = cloud()
    return ms.hausdorff_distance(points[getattr(order, "indices", order)], points)


def numpy_order(points, size):
    """The usual loop for a core set: one product of the matrix with a vector for each point chosen."""
    halves = np.einsum("ij,ij->i", points, points) / 2
    gaps, last = np.full(len(points), np.inf, points.dtype), 0
    for _ in range(size - 1):
        np.minimum(gaps, halves + halves[last] - points @ points[last], out=gaps)
        last = gaps.argmax()
    return np.sqrt(2 * gaps[last])


def against_radii(name, load, candidates):
    def radii(peer, points):
        return peer(points, 19)[:, -1]

    return Race(
        f"kNN sample of {name}, k=20, against the radii alone",
        lambda _: load(),
        lambda points: ms.knn_sample(points, 20),
        {peer: functools.partial(radii, (peers.TREES | peers.FLAT)[peer]) for peer in candidates},
        summary=lambda answer: getattr(answer, "radii", answer)[:1],
        tolerance=1e-2,
    )


RACES = [
    Race(
        "kNN sample of 20,000 2-D points, k=20",
        lambda _: uniform(20_000),
        lambda points: ms.knn_sample(points, 20).indices,
        {"greedypermutation": lambda points: authors_sample(points, 20)},
        tolerance=0,
        must=500,
        goal=2000,
    ),
    Race(
        "kNN sample of 1M 2-D points, k=20, against the radii alone",
        lambda _: uniform(10**6),
        lambda points: ms.knn_sample(points, 20),
        {"SciPy": scipy_radii},
        summary=lambda answer: getattr(answer, "radii", answer)[:1],
        must=1,
        goal=3,
    ),
    Race(
        "Farthest first, 50,000 of 1M 3-D points",
        cloud,
        lambda points: ms.greedy_permutation(points, 50_000),
        {f"fpsample (h={height})": functools.partial(fpsample_order, height) for height in (9, 8, 10)},
        summary=covering_radius,
        tolerance=0.01,
        must=1,
        goal=2,
    ),
    against_radii("50,000 16-D points", lambda: uniform(50_000, 16), peers.FLAT),
    against_radii("50,000 clustered 32-D points", lambda: clustered(50_000, 32), [*peers.TREES, *peers.FLAT]),
    Race(
        "Farthest first, 2,000 of 30,000 × 384",
        lambda _: np.random.default_rng(0).standard_normal((30_000, 384), np.float32),
        lambda points: ms.greedy_permutation(points, 2000).radii[-1],
        {"NumPy": lambda points: numpy_order(points, 2000)},
        tolerance=1e-3,
    ),
]


def seconds(points, k):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        ms.knn_sample(points, k)
        times.append(time.perf_counter() - start)
    return min(times)


def main(data):
    million, points = uniform(10**6), uniform(5000)
    small, large = seconds(million, 20), seconds(million, 1000)
    theirs, ours = Counted(math.dist), Counted(math.dist)
    same = authors_sample(points, 20, theirs, cache=True) == list(
        ms.knn_sample(points, 20, metric=ms.metric(ours)).indices
    )
    print("| Work | Ours | Compared with | Share | Must | Goal |\n|---|---|---|---|---|---|")
    print(
        f"| 1M 2-D points, k=1,000 | {large:.3f} s | our k=20: {small:.3f} s | {large / small:.2f} | 2 | 1 |"
    )
    print(
        f"| 5,000 2-D points, k=20, a Python metric | {ours.calls / 5000:.1f} evaluations a point "
        f"| greedypermutation: {theirs.calls / 5000:.1f}{'' if same else ', ANSWERS DIFFER'} "
        f"| {ours.calls / theirs.calls:.2f} | 0.5 | 0.2 |"
    )

    print("\nTheorem 8 bounds the cluster graph's evaluations by a constant times k·n·log Δ_k.\n")
    print("| n | k | Sample | Sample·k/n | Cluster graph, a point | Over k·log₂ Δ_k | knn_sample, a point |")
    print("|---|---|---|---|---|---|---|")
    for n, k in [(n, 20) for n in (1000, 10_000, 100_000)] + [(10_000, k) for k in (10, 40, 80, 160, 320)]:
        points = uniform(n)
        sample = ms.knn_sample(points, k, algorithm="knn_sample_cluster_graph")
        each, bound = sample.cost.per_element, k * math.log2(ms.k_spread(points, k))
        print(
            f"| {n:,} | {k} | {len(sample):,} | {len(sample) * k / n:.1f} | {each:,.0f} | {each / bound:.2f} "
            f"| {ms.knn_sample(points, k).cost.per_element:.1f} |"
        )
