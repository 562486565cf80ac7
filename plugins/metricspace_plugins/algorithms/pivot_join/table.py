"""Fills the table of distances to pivots, for the points and for new queries."""

from collections.abc import Iterator

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.pivot_join.bounds import Bounds, Places, check, evaluate
from metricspace_plugins.algorithms.pivot_join.known import Known
from metricspace_plugins.algorithms.pivot_join.rows import blank, widened
from metricspace_plugins.algorithms.pivot_join.simplex import Apexes, Simplex, place
from metricspace_plugins.algorithms.pivot_join.sketch import sketch_of

_SLICE = 2**14


def with_pivot(space: ms.Space, known: Known, bounds: Bounds, point: int) -> Bounds:
    """The bounds with one more pivot. Until `sketched`, the table stands in for the sketch."""
    simplex, (table, apexes, _), column = bounds.simplex, bounds.right, len(bounds.pivots)
    row = np.full(len(space), np.nan)
    partners, distances = known.release(point)
    row[partners], row[bounds.pivots], row[point] = distances, table[point, :column], 0.0
    missing = np.flatnonzero(np.isnan(row))
    row[missing] = _evaluate_all(space, known.found, bounds, np.full_like(missing, point), missing)
    table = widened(table, column + 1)
    table[:, column] = row
    if space.metric.hilbert:
        if column == 0:
            simplex = _first_simplex(space, row)
        if column == 0 or simplex.eligible(apexes.take([point]), table[[point]])[0]:
            simplex, apexes = simplex.extended(apexes, table, point, column)
    spanned = 2 * len(simplex.columns) > column + 1
    places = Places(table, apexes, apexes.feet if spanned else table)
    return Bounds(np.append(bounds.pivots, point), simplex, places, places, spanned)


def _first_simplex(space: ms.Space, row: np.ndarray) -> Simplex:
    unit = max(float(np.quantile(row[row > 0], 0.5, method="lower")), 1e-300) if row.any() else 1.0
    kernel = space.kernel
    return Simplex.empty(unit, kernel.tolerance + kernel.noise / unit if kernel else space.metric.tolerance)


def sketched(bounds: Bounds, axes: np.ndarray) -> Bounds:
    """The bounds with the final sketch of the points."""
    places = _places(bounds, axes, bounds.right.table, bounds.right.apexes)
    return bounds._replace(left=places, right=places)


def with_queries(space: ms.Space, found: compiled.Collector, bounds: Bounds, axes: np.ndarray) -> Bounds:
    """Evaluate the queries of `space` against the pivots. They become the first ends of the bounds."""
    rows, pivots = space.rows, bounds.pivots
    table, apexes = blank(rows, len(pivots)), Apexes.blank(rows, len(bounds.simplex.columns))
    for i, column in _cells(rows, len(pivots)):
        table[i, column] = _evaluate_all(space, found, Bounds.empty(0), i, pivots[column])
    if len(bounds.simplex.columns):
        place(bounds.simplex, table, apexes, 0)
    bounds = bounds._replace(left=_places(bounds, axes, table, apexes))
    for i, column in _cells(rows, len(pivots)):
        check(space.meter, bounds, i, pivots[column], table[i, column])
    return bounds


def _cells(rows: int, columns: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for start in range(0, rows * columns, _SLICE):
        yield np.divmod(np.arange(start, min(start + _SLICE, rows * columns)), columns)


def _places(bounds: Bounds, axes: np.ndarray, table: np.ndarray, apexes: Apexes) -> Places:
    return Places(table, apexes, apexes.feet if bounds.spanned else sketch_of(table, axes))


def _evaluate_all(
    space: ms.Space, found: compiled.Collector, bounds: Bounds, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    pairs = compiled.Batch(i, j, np.full(len(i), np.inf), np.empty(len(i)))
    for start in range(0, len(i), _SLICE):
        batch = compiled.Batch(*(part[start : start + _SLICE] for part in pairs))
        space.call(evaluate, found, bounds, batch, len(batch.i))
    return pairs.out
