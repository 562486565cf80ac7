"""The built-in algorithms, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {
    "all_knn": "choice:AllKnn",
    "within": "choice:Within",
    "brute_force": "brute_force:BruteForce",
    "index_free": "classical.index_free:IndexFree",
    "list_of_clusters": "classical.list_of_clusters:ListOfClusters",
    "disat": "classical.disat:Disat",
    "pivot_table": "classical.pivot_table:PivotTable",
    "tile_join": "tile_join:TileJoin",
    "pivot_join": "pivot_join:PivotJoin",
    "knn_sample": "sampling.choice:KnnSample",
    "knn_sample_simple": "sampling.simple:KnnSampleSimple",
    "knn_sample_cluster_graph": "sampling.cluster_graph:KnnSampleClusterGraph",
    "greedy_permutation": "sampling.choice:GreedyPermutation",
    "random_sample": "sampling.choice:RandomSample",
    "kth_distance": "sampling.kth_distance:KthDistance",
    "spread": "sampling.spread:Spread",
}


@ms.hookimpl
def metricspace_algorithms() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
