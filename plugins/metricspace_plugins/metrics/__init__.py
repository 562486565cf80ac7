"""The built-in metrics, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {
    "edit_distance": "edit_distance:EditDistance",
    "levenshtein": "edit_distance:EditDistance",
    "euclidean": "euclidean:Euclidean",
}


@ms.hookimpl
def metricspace_metrics() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
