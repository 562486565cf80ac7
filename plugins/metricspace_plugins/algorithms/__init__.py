"""The built-in algorithms, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {
    "all_knn": "choice:AllKnn",
    "within": "choice:Within",
    "brute_force": "brute_force:BruteForce",
    "tile_join": "tile_join:TileJoin",
}


@ms.hookimpl
def metricspace_algorithms() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
