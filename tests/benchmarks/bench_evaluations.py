"""Evaluations per element for a black-box metric: `ms.all_knn` on a Python function with a counter.

It takes several minutes, most of it in the metrics and in the brute force that checks each answer.
"""

import array
import functools
import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

import metricspace as ms
from metricspace.limits import peak_memory
from tests.benchmarks.inputs import fashion_mnist, uniform

N = 10_000


@dataclass(frozen=True)
class Data:
    points: list
    distance: Callable
    block: Callable
    """block(start, stop) gives those rows of the whole matrix, by other code than ours."""
    k: int = 10
    rounding: float = 1e-12
    """How far `block` and `distance` may differ."""

    @ms.cached_property
    def truth(self):
        """Each row's k nearest, by brute force."""
        indices, distances = [], []
        for start in range(0, len(self.points), 500):
            block = np.array(self.block(start, start + 500), float)
            np.fill_diagonal(block[:, start:], np.inf)
            for row in block:
                near = np.flatnonzero(row <= np.partition(row, self.k - 1)[self.k - 1])
                indices.append(near[np.argsort(row[near], kind="stable")[: self.k]])
                distances.append(row[indices[-1]])
        return np.array(indices), np.array(distances)

    def agrees(self, graph, ties):
        indices, distances = self.truth
        again = [
            [self.distance(self.points[min(i, j)], self.points[max(i, j)]) for j in row]
            for i, row in enumerate(graph.indices)
        ]
        return (
            np.allclose(graph.distances, distances, rtol=self.rounding, atol=0)
            and np.array_equal(graph.distances, again)
            and (ties == "any" or np.array_equal(graph.indices, indices))
        )


def words(folder):
    import Levenshtein
    from rapidfuzz import distance, process

    points = (folder / "sisap/English.dic").read_text().split()[:N]
    scorer = distance.Levenshtein.distance
    return Data(points, Levenshtein.distance, lambda a, b: process.cdist(points[a:b], points, scorer=scorer))


def cube(dimension, n=N):
    from scipy.spatial.distance import cdist

    x = uniform(n, dimension)
    return Data(list(map(tuple, x.tolist())), math.dist, lambda a, b: cdist(x[a:b], x))


def fashion():
    x = fashion_mnist()[:N].astype(float)
    squares = (x * x).sum(axis=1)

    def distance(a, b):
        gap = a - b
        return math.sqrt(gap.dot(gap))

    # The pixels are integers, so this expansion is exact.
    return Data(list(x), distance, lambda a, b: np.sqrt(squares[a:b, None] + squares - 2 * x[a:b] @ x.T))


def crop(folder):
    from scipy.spatial.distance import cdist

    x = np.loadtxt(folder / "ucr/Crop_TRAIN.tsv")[:, 1:]
    return Data(list(x), lambda a, b: np.abs(a - b).sum(), lambda a, b: cdist(x[a:b], x, "cityblock"))


def digits():
    from ot.lp.emd_wrap import emd_c
    from scipy.spatial.distance import cdist, pdist, squareform
    from sklearn.datasets import load_digits

    x, cells = load_digits().data, np.indices((8, 8)).reshape(2, -1).T
    x, ground = x / x.sum(axis=1, keepdims=True), cdist(cells, cells)

    def wasserstein(a, b):
        # Under a metric ground cost, the mass that two images share stays in place.
        gap = a - b
        sources, sinks = gap > 0, gap < 0
        supply, demand = gap[sources], -gap[sinks]
        costs = np.ascontiguousarray(ground[sources][:, sinks])
        return emd_c(supply, demand * (supply.sum() / demand.sum()), costs, 100_000, 1)[1]

    matrix = functools.cache(lambda: squareform(pdist(x, wasserstein)))
    return Data(list(x), wasserstein, lambda a, b: matrix()[a:b], k=24)


def measure(name, data, must, goal, *, hilbert=False, ties="any"):
    """Print one row. Own time is that of a second run, whose metric just replays the first run's values."""
    integers = isinstance(data.distance(*data.points[:2]), int)
    values, distance = array.array("q" if integers else "d"), data.distance

    def counted(a, b):
        values.append(value := distance(a, b))
        return value

    graph = ms.all_knn(data.points, data.k, metric=ms.metric(counted, hilbert=hilbert), ties=ties)
    replay, start = iter(values), time.process_time()
    ms.all_knn(data.points, data.k, metric=ms.metric(lambda a, b: next(replay), hilbert=hilbert), ties=ties)
    own, cost = time.process_time() - start, graph.cost
    allowed = max(5e-6 * cost.evaluations, 0.3e-6 * cost.pairs)
    exact = data.agrees(graph, ties) and cost.evaluations == len(values)
    cells = (
        name,
        f"{cost.pairs // cost.n:,}",
        f"**{cost.evaluations / cost.n:,.1f}**",
        f"{must:,}",
        f"{goal:,}",
        len(graph.details["pivots"]),
        f"{own:.1f} s of {allowed:.1f} s",
        "yes" if exact else "NO",
    )
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _run_cube(n, hilbert):
    metric, points = ms.metric(math.dist, hilbert=hilbert), cube(8, n).points
    ms.all_knn(points[:200], metric=metric, ties="any")
    start = time.process_time()
    cost = ms.all_knn(points, metric=metric, ties="any").cost
    return (
        time.process_time() - start,
        cost.evaluations / n,
        peak_memory(),
    )


def growth():
    """Ten times the points, each size in a process of its own."""
    context = multiprocessing.get_context("forkserver")
    for hilbert in (False, True):
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            small, large = pool.map(_run_cube, (N, 10 * N), (hilbert, hilbert))
        print(
            f"Uniform 8-D, {10 * N:,} points, hilbert={hilbert}: {large[1]:.1f} per element, "
            f"{large[2] / 1e6:,.0f} MB (must: 2,000), {large[0]:.1f} s, "
            f"which is {large[0] / small[0]:.1f}× the time of {N:,} (must: 25×)"
        )


def main(folder):
    print("| Data | Brute force | pivot_join | Must | Goal | Pivots | Own time | Exact |\n|" + "---|" * 8)
    data = words(folder)
    measure("English.dic, first 10,000", data, 1100, 700)
    measure("The same, default ties", data, 1700, 1200, ties="index")
    for name, data, plain, hilbert in (
        ("Uniform 8-D, 10,000", cube(8), (150, 90), (30, 16)),
        ("Uniform 20-D, 10,000", cube(20), (3700, 2500), (50, 30)),
        ("Fashion-MNIST, first 10,000", fashion(), (1700, 1100), (400, 250)),
    ):
        measure(name, data, *plain)
        measure("The same, `hilbert=True`", data, *hilbert, hilbert=True)
    measure("Crop, L1", crop(folder), 140, 90)
    measure("Digits, Wasserstein, k=24", digits(), 143, 100)
    print()
    growth()
