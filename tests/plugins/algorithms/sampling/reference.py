"""The sampling rule and the greedy permutation, read off a full table of distances."""

import numpy as np

import metricspace as ms

METHODS = ("knn_sample", "knn_sample_simple", "knn_sample_cluster_graph")


def table_of(points, metric="euclidean"):
    """Every distance, with the metric's own rounding."""
    n = len(points)
    graph, table = ms.all_knn(points, n - 1, metric=metric, algorithm="brute_force"), np.zeros((n, n))
    np.put_along_axis(table, graph.indices, graph.distances, axis=1)
    return table


def kth(table, k):
    """The k-th smallest of each row, or infinity."""
    return np.sort(table, axis=1)[:, k - 1] if table.shape[1] >= k else np.full(len(table), np.inf)


def sample_of(table, k, *, neighbour=2, threshold=2.0, start=0, order=None):
    radii, sample, unvisited = kth(table, k), [], np.ones(len(table), bool)
    gaps = next_gaps = np.full(len(table), np.inf)
    for turn in range(len(table)):
        farthest = np.where(unvisited, gaps, -1).argmax() if turn else start
        p = int(farthest if order is None else order[turn])
        unvisited[p] = False
        if radii[p] <= threshold * (1 + 1e-9) * gaps[p] and next_gaps[p] > 0:
            sample.append(p)
            gaps, next_gaps = kth(table[:, sample], neighbour - 1), kth(table[:, sample], neighbour)
    return sample


def permutation_of(table, start=0):
    order, radii, gaps = [], [], np.full(len(table), np.inf)
    for turn in range(len(table)):
        p = int(gaps.argmax()) if turn else start
        order.append(p), radii.append(gaps[p])
        gaps = np.minimum(gaps, table[p])
        gaps[p] = -1
    return order, radii
