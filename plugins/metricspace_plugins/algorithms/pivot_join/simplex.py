"""The n-simplex bound (Connor, Vadicamo and Rabitti), made safe for distances that carry rounding errors.

In Hilbert space, a point's distances to the vertices fix its foot on their span and its altitude above it.
Two points are at least as far apart as their feet and the gap between their altitudes make them.

Take a foot to be exactly the mixture Σ wᵢ·vᵢ of the vertices, with whatever weights were computed. Every
quantity in the bound is then a sum of squared distances times weights, so its error is at most that of one
squared distance times the weights' magnitudes. Nearly dependent vertices give large weights, and so a weak
bound, never a wrong one.
"""

from typing import NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.pivot_join.rows import LANES, blank, squared_gap, widened

# These cover our own arithmetic: as an error in each squared distance, and in the weights.
_OWN_ERROR, _WEIGHT_ERROR = 1e-9, 1e-8
_CLEARANCE = 20.0
"""A vertex's squared altitude is at least this many times its error."""
_OUTLIER = 4.0
"""The error grows with the longest edge, so no vertex lies more than this many units from the first."""
_VAST = 1e100
"""Squares are cut off here, so that nothing overflows. A point so far away gets an infinite error."""

SQUARE, LOW, HIGH, WEIGHT, SIZE = range(5)


class Apexes(NamedTuple):
    """Points placed over a simplex."""

    feet: np.ndarray
    """Column t is along the altitude of vertex t. Column 0 is unused."""
    weights: np.ndarray
    measures: np.ndarray
    """The squared altitude; its least and greatest true root; Σ|w|; the greatest squared distance."""

    @classmethod
    def blank(cls, rows: int, vertices: int = 0) -> "Apexes":
        return cls(blank(rows, vertices), blank(rows, vertices), np.zeros((rows, 5)))

    def take(self, rows: np.ndarray | list[int]) -> "Apexes":
        return Apexes(*(part[rows] for part in self))

    def widened(self, vertices: int) -> "Apexes":
        return Apexes(widened(self.feet, vertices), widened(self.weights, vertices), self.measures)


class Simplex(NamedTuple):
    """The pivots that are vertices. With none, it bounds nothing."""

    columns: np.ndarray
    """Each vertex's column in the table of distances to pivots."""
    vertices: Apexes
    """Each vertex, placed over those before it."""
    origin_squares: np.ndarray
    """Each vertex's squared distance to the first."""
    unit: float
    """A usual distance. All else is in this unit, so that squares stay in range."""
    error: float
    """The relative error of a squared distance."""
    size: float
    """The longest edge, squared, and at least 1."""

    @classmethod
    def empty(cls, unit: float = 1.0, tolerance: float = 0.0) -> "Simplex":
        error = (1 - min(tolerance, 0.25)) ** -2 - 1 + _OWN_ERROR
        return cls(np.empty(0, np.int64), Apexes.blank(0), np.empty(0), unit, error, 1.0)

    def eligible(self, apexes: Apexes, table: np.ndarray) -> np.ndarray:
        """Which points would make a sound next vertex."""
        measures = apexes.measures
        with np.errstate(all="ignore"):
            clear = measures[:, SQUARE] > _CLEARANCE * (measures[:, HIGH] ** 2 - measures[:, SQUARE])
        return clear & (table[:, 0] <= _OUTLIER * self.unit)

    def extended(
        self, apexes: Apexes, table: np.ndarray, point: int, column: int
    ) -> "tuple[Simplex, Apexes]":
        """The simplex with one more vertex, and the apexes over that."""
        count = len(self.columns) + 1
        apexes = apexes.widened(count)
        parts = zip(self.vertices.widened(count), apexes.take([point]), strict=True)
        simplex = self._replace(
            columns=np.append(self.columns, column),
            vertices=Apexes(*map(np.concatenate, parts)),
            origin_squares=np.append(self.origin_squares, (table[point, 0] / self.unit) ** 2),
            size=max(self.size, float(apexes.measures[point, SIZE])),
        )
        place(simplex, table, apexes, count - 1)
        return simplex, apexes


@compiled.jit
def place(simplex: Simplex, table: np.ndarray, apexes: Apexes, first: int) -> None:
    """Bring the apexes, which are placed over the vertices before `first`, up to date: Cholesky's steps."""
    vertices = simplex.vertices
    for x in range(len(table)):
        foot, weights, measures = apexes.feet[x], apexes.weights[x], apexes.measures[x]
        origin_square = min((table[x, 0] / simplex.unit) ** 2, _VAST)
        if first == 0:
            weights[0], measures[SQUARE], measures[SIZE] = 1.0, origin_square, max(origin_square, 1.0)
        for vertex in range(max(first, 1), len(simplex.columns)):
            square = min((table[x, simplex.columns[vertex]] / simplex.unit) ** 2, _VAST)
            product = (origin_square + simplex.origin_squares[vertex] - square) / 2
            for earlier in range(1, vertex):
                product -= foot[earlier] * vertices.feet[vertex, earlier]
            altitude = np.sqrt(vertices.measures[vertex, SQUARE])
            foot[vertex] = product / altitude
            weights[vertex] = share = foot[vertex] / altitude
            for earlier in range(vertex):
                weights[earlier] -= share * vertices.weights[vertex, earlier]
            measures[SQUARE] -= foot[vertex] ** 2
            measures[SIZE] = max(measures[SIZE], square)
        if measures[SIZE] >= _VAST:
            measures[SIZE] = np.inf
        weight = 0.0
        for value in weights:
            weight += abs(value)
        error = _error(simplex, weight, measures[SIZE])
        measures[WEIGHT] = weight
        measures[LOW], measures[HIGH] = _root(measures[SQUARE] - error), _root(measures[SQUARE] + error)


@compiled.inline
def _root(square: float) -> float:
    return np.sqrt(square) if square > 0 else 0.0


@compiled.inline
def _error(simplex: Simplex, weight: float, size: float) -> float:
    return simplex.error * weight * (size + weight * simplex.size / 2)


@compiled.inline
def feet_reach(simplex: Simplex, left: Apexes, x: int, greatest: np.ndarray, reach: float) -> float:
    """The greatest squared distance of x's foot to that of a point within `reach`, given the `greatest` of
    each measure. Infinite if that is mostly error: triangles then make the better filter."""
    measures, square = left.measures[x], (reach / simplex.unit / (1 - simplex.error)) ** 2
    error = _error(simplex, measures[WEIGHT] + greatest[WEIGHT], measures[SIZE] + greatest[SIZE])
    return square + error if error < 2 * square else np.inf


@compiled.inline
def _pair_error(simplex: Simplex, left: Apexes, x: int, right: Apexes, y: int) -> float:
    width, total = left.weights.shape[1], simd.splat(0.0, np.float64, LANES)
    for at in range(0, width, LANES):
        a, b = simd.load(left.weights, x * width + at, LANES), simd.load(right.weights, y * width + at, LANES)
        total += simd.absolute(a - b)
    weight = simd.total(total) + _WEIGHT_ERROR * (left.measures[x, WEIGHT] + right.measures[y, WEIGHT])
    return _error(simplex, weight, left.measures[x, SIZE] + right.measures[y, SIZE])


@compiled.inline
def least(simplex: Simplex, left: Apexes, x: int, right: Apexes, y: int, enough: float) -> float:
    """The least that the metric can return for x and y, or any lesser bound that is above `enough`."""
    a, b = left.measures[x], right.measures[y]
    square = squared_gap(left.feet, x, right.feet, y) + max(a[LOW] - b[HIGH], b[LOW] - a[HIGH], 0.0) ** 2
    scale = simplex.unit * (1 - simplex.error)
    bound = _root(square - _error(simplex, a[WEIGHT] + b[WEIGHT], a[SIZE] + b[SIZE])) * scale
    return bound if bound > enough else _root(square - _pair_error(simplex, left, x, right, y)) * scale


@compiled.inline
def most(simplex: Simplex, left: Apexes, x: int, right: Apexes, y: int) -> float:
    """The most that the metric can return for x and y."""
    altitudes = left.measures[x, HIGH] + right.measures[y, HIGH]
    square = squared_gap(left.feet, x, right.feet, y) + altitudes**2 + _pair_error(simplex, left, x, right, y)
    return np.sqrt(square) * simplex.unit * (1 + simplex.error)
