"""Places for some of the points on a plane, for a picture."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from metricspace.display.statistics import some_rows
from metricspace.errors import InputError
from metricspace.metrics import Metric
from metricspace.points import as_points, as_vectors, take
from metricspace.results.base import Result
from metricspace.results.selection import Selection

MOST_DRAWN = 20_000

_LANDMARKS = 12
_FITTED_ROWS = 500


class Plane(NamedTuple):
    """Where some rows lie."""

    rows: np.ndarray
    """In ascending order."""
    places: np.ndarray
    """(x, y) for each."""
    axes: tuple[str, str]

    def of(self, rows: np.ndarray) -> np.ndarray:
        """The places of those of `rows` that have one."""
        return self.places[np.isin(self.rows, rows)]


def with_plane(result: Result, points: Any, metric: Metric) -> Result:
    """A sample with places for the picture in its report, unless those would cost dear evaluations."""
    if not isinstance(result, Selection) or not len(result):
        return result
    try:
        plane = plane_of(result, as_points(points), None if type(metric).kernel is Metric.kernel else metric)
    except InputError:
        return result
    return replace(result, details={**result.details, "plane": plane._asdict()})


def plane_of(result: Selection, points: Any, metric: Metric | None) -> Plane:
    """Places for the chosen points and the others, or for a random part of each where they are many."""
    chosen = result.indices[some_rows(len(result), MOST_DRAWN // 4)]
    others = np.setdiff1d(some_rows(result.n, MOST_DRAWN), result.indices, assume_unique=True)
    return lay_out(points, np.union1d(chosen, others), metric)


def lay_out(points: Any, rows: np.ndarray, metric: Metric | None) -> Plane:
    """Vectors are projected. Other objects are placed by their distances to a few of them."""
    shown = take(points, rows)
    try:
        vectors = as_vectors(shown).astype(np.float64)
    except InputError:
        if metric is None:
            raise InputError("to draw points that are not vectors, give their metric=") from None
        return Plane(rows, _scale(shown, metric), ("first axis of the distances", "second axis"))
    if vectors.shape[1] == 1:
        return Plane(rows, np.column_stack([vectors, rows]), ("value", "row"))
    if vectors.shape[1] > 2:
        return Plane(rows, _project(vectors), ("first principal component", "second component"))
    if metric is not None and metric.reads == "places":
        return Plane(rows, vectors[:, ::-1], ("longitude", "latitude"))
    return Plane(rows, vectors, ("first coordinate", "second coordinate"))


def _project(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors[0]
    centred -= centred.mean(axis=0)
    directions = np.linalg.svd(centred[some_rows(len(centred), _FITTED_ROWS)], full_matrices=False).Vh[:2]
    return np.pad(centred @ directions.T, ((0, 0), (0, 2 - len(directions))))


def _scale(objects: Any, metric: Metric) -> np.ndarray:
    """Classical scaling of the landmarks, and every object triangulated from them."""
    from metricspace.index import Index  # it loads numba, which a report does without

    landmarks = some_rows(len(objects), _LANDMARKS)
    graph = Index(take(objects, landmarks), metric=metric, algorithm="brute_force").knn(
        objects, len(landmarks)
    )
    squares = np.take_along_axis(graph.distances, graph.indices.argsort(axis=1), axis=1) ** 2
    squares -= squares[landmarks].mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    values, directions = np.linalg.eigh(products[landmarks])
    places = np.zeros((len(objects), 2))
    for axis, place in enumerate(np.flatnonzero(values > 1e-9 * values[-1])[::-1][:2]):
        places[:, axis] = products @ directions[:, place] / np.sqrt(values[place])
    return places
