"""The built-in metrics, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {
    "edit_distance": "edit_distance:EditDistance",
    "levenshtein": "edit_distance:EditDistance",
    "hamming": "hamming:Hamming",
    "jaccard": "jaccard:Jaccard",
    "euclidean": "euclidean:Euclidean",
    "l2": "euclidean:Euclidean",
    "manhattan": "minkowski:Manhattan",
    "cityblock": "minkowski:Manhattan",
    "l1": "minkowski:Manhattan",
    "chebyshev": "minkowski:Chebyshev",
    "linf": "minkowski:Chebyshev",
    "minkowski": "minkowski:Minkowski",
    "quadratic_form": "quadratic_form:QuadraticForm",
    "mahalanobis": "quadratic_form:Mahalanobis",
    "angular": "angular:Angular",
    "cosine": "angular:Cosine",
    "haversine": "haversine:Haversine",
    "jensen_shannon": "jensen_shannon:JensenShannon",
    "jensenshannon": "jensen_shannon:JensenShannon",
}


@ms.hookimpl
def metricspace_metrics() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
