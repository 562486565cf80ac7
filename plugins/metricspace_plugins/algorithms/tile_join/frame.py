"""Turns a sketch into the coordinates that the filters store, with a bound on what that moves.

A pair that is at most `reach` apart in the sketch is at most `reach * scale * growth + margin` apart as a
filter computes it, where the margin is that of either end. So a filter never loses a pair to rounding.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.tile_join.principal import LOSS

TILE = 32
L2, L1, MAX = range(3)

_NORMS = {"l2": (L2, 2), "l1": (L1, 1), "max": (MAX, np.inf)}
_SMALL_SAMPLE, _SAMPLE = 31, 255
_CELLS_A_TASK = 2**18
_CACHED_ROWS = 32


class Rule(NamedTuple):
    """The numbers of a frame, for compiled code."""

    norm: int
    scale: float
    growth: float
    relative: float
    """A row's margin is its length times this, plus `absolute`."""
    absolute: float
    clip: float
    """No coordinate is stored beyond this, so that squares stay finite."""
    looseness: float
    """By what share a neighbour's stored distance may usually fall short, because axes were dropped."""


class Placed(NamedTuple):
    """Points in a frame, by coordinate, padded with infinity to whole tiles."""

    columns: np.ndarray
    margins: np.ndarray


class Rows(NamedTuple):
    """The same points by row, not yet copied: each coordinate is (value − centre) · scale, clipped."""

    values: np.ndarray
    centre: np.ndarray
    scale: float
    ranking: np.ndarray
    """The coordinates, in the order in which they are stored."""
    margins: np.ndarray

    @classmethod
    def plain(cls, values: np.ndarray, margins: np.ndarray) -> "Rows":
        """Of values that are in the frame already."""
        return cls(values, np.zeros(values.shape[1]), 1.0, np.arange(values.shape[1]), margins)


@dataclass(frozen=True)
class Frame:
    """Subtract `centre`, multiply by the scale, and project on any `axes`."""

    rule: Rule
    centre: np.ndarray
    axes: np.ndarray | None
    ranking: np.ndarray
    """The coordinates, or else the axes, in the order in which they are stored."""
    columns: int
    """How many of those are stored as columns."""
    dtype: Any
    tight: bool
    noise: float
    error: float
    """These three are the sketch's."""

    @classmethod
    def fit(
        cls, sketch: ms.Sketch, dtype: Any, axes: np.ndarray | None = None, *, columns: int | None = None
    ) -> "Frame":
        """A frame for these points. Medians fix it, so that a few outliers cost the others no precision.

        If there are more coordinates than `columns`, the widest come first.
        """
        coordinates, (norm, _) = sketch.coordinates, _NORMS[sketch.norm]
        n, dimension = coordinates.shape
        sample = coordinates[:: max(1 + n // _SAMPLE, min(n // _SMALL_SAMPLE, 32))].astype(np.float64)
        centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        with np.errstate(over="ignore"):
            gaps = np.abs(sample - centre)
            sizes, spreads = np.sort(gaps.max(axis=1)), gaps.sum(axis=0)
        ranking = np.arange(dimension if axes is None else len(axes))
        columns = min(columns or dimension, len(ranking))
        if axes is None and columns < dimension:
            ranking = np.argsort(-spreads, kind="stable")
        typical = sizes[(len(sizes) + np.count_nonzero(sizes == 0)) // 2] if sizes[-1] else 1.0
        scale = 2.0 ** -int(np.clip(np.frexp(min(typical, 1e308))[1], -1000, 1000))
        unit, tiny = float(np.finfo(dtype).eps) / 2, float(np.finfo(dtype).tiny)
        if axes is not None:
            # Each projected coordinate is a sum of `dimension` rounded products.
            rounding = unit * (2 + (dimension + 2) * len(axes) ** 0.5)
        elif np.can_cast(coordinates.dtype, dtype) and dtype != np.float32:
            centre, rounding = np.zeros(dimension), 0.0  # a power of two scales exactly
        else:
            rounding = 1.01 * unit
        relative = rounding + sketch.error
        growth = (1 + 4 * relative) * (1 + (dimension + 8) * unit)
        moved = sketch.noise * scale + (dimension * tiny) ** 0.5
        moved += _moved_centre(centre, scale, sketch.norm, sketch.error)
        looseness = LOSS if axes is not None and len(axes) < dimension else 0.0
        rule = Rule(norm, scale, growth, 2 * relative * growth, 2 * moved * growth, tiny**-0.38, looseness)
        axes = None if axes is None else axes.astype(dtype)
        return cls(rule, centre, axes, ranking, columns, dtype, sketch.tight, sketch.noise, sketch.error)

    def rule_for(self, sketch: ms.Sketch) -> Rule:
        """The rule for queries, whose sketch may have more noise or error than that of the points."""
        rule, noise, error = self.rule, max(sketch.noise - self.noise, 0), max(sketch.error - self.error, 0)
        if not (noise or error):
            return rule
        moved = noise * rule.scale + _moved_centre(self.centre, rule.scale, sketch.norm, error)
        return rule._replace(
            relative=rule.relative + 2 * error * rule.growth, absolute=rule.absolute + 2 * moved * rule.growth
        )

    def place(self, space: ms.Space, sketch: ms.Sketch) -> tuple[Placed, Rows]:
        """The rows of a sketch, in this frame."""
        coordinates, (n, dimension) = sketch.coordinates, sketch.coordinates.shape
        rule, leading = self.rule_for(sketch), self.ranking[: self.columns]
        columns = np.empty((self.columns, -(-n // TILE) * TILE), self.dtype)
        columns[:, n:] = np.inf
        margins, step = np.empty(n, self.dtype), max(256, _CELLS_A_TASK // dimension)
        if self.axes is None:
            rows = Rows(coordinates, self.centre, rule.scale, self.ranking, margins)
        else:
            rows = Rows.plain(np.empty((n, len(self.axes)), self.dtype), margins)

        def task(_: compiled.Meter, start: int) -> None:
            part = slice(start, min(start + step, n))
            if self.axes is None:
                room = np.empty((_CACHED_ROWS, dimension), self.dtype)
                _move_to_columns(rule, self.centre, coordinates[part], room, margins, leading, columns, start)
            else:
                moved = np.empty((part.stop - start, dimension), self.dtype)
                move(rule, self.centre, coordinates[part], moved, margins[part])
                np.matmul(moved, self.axes.T, out=rows.values[part])
                columns[:, part] = rows.values[part, : self.columns].T

        with nullcontext() if self.axes is None else ms.one_blas_thread():
            space.map(task, range(0, n, step), brief=True)
        return Placed(columns, margins), rows


def _moved_centre(centre: np.ndarray, scale: float, norm: str, error: float) -> float:
    """A sketch's error is a share of a row's whole length, of which centring hides this part."""
    with np.errstate(over="ignore"):
        return error * float(np.linalg.norm(centre * scale, _NORMS[norm][1])) if error else 0.0


@compiled.inline
def accumulate(norm: int, total: Any, gaps: Any) -> Any:
    """Add one coordinate's gaps to a vector of keys. A key is a distance, or for L2 its square."""
    if norm == L2:
        return simd.multiply_add(gaps, gaps, total)
    if norm == L1:
        return total + simd.absolute(gaps)
    return simd.maximum(total, simd.absolute(gaps))


@compiled.inline
def key_of(rule: Rule, distance: float) -> float:
    """The key of a stored distance. Finite, so that padding never passes, yet above every real key."""
    distance = min(distance, rule.clip * 2.0**15)
    return distance * distance if rule.norm == L2 else distance


@compiled.inline
def distance_of(rule: Rule, key: float) -> float:
    return np.sqrt(np.float64(key)) if rule.norm == L2 else np.float64(key)


@compiled.inline
def widen(rule: Rule, reach: float, margin: float) -> float:
    """The largest stored distance of a pair that is `reach` apart in the sketch."""
    return reach * rule.scale * rule.growth + margin


@compiled.inline
def narrow(rule: Rule, distance: float, margin: float) -> float:
    """The least sketch distance of a pair that is `distance` apart as stored."""
    return (distance - margin) / (rule.scale * rule.growth)


@compiled.jit
def move(rule: Rule, centre: np.ndarray, rows: np.ndarray, moved: np.ndarray, margins: np.ndarray) -> None:
    """Centre and scale the rows, and give each its margin. A row that had to be clipped has no bound."""
    dimension = rows.shape[1]
    for i in range(len(rows)):
        source, target, length, largest, at = compiled.row(rows, i), compiled.row(moved, i), 0.0, 0.0, 0
        if dimension >= 8:
            lengths = sizes = simd.splat(0.0, np.float64, 8)
            while at + 8 <= dimension:
                values = (
                    simd.convert(simd.load(source, at, 8), np.float64) - simd.load(centre, at, 8)
                ) * rule.scale
                lengths, sizes = (
                    accumulate(rule.norm, lengths, values),
                    simd.maximum(sizes, simd.absolute(values)),
                )
                simd.store(
                    target,
                    at,
                    simd.convert(simd.maximum(simd.minimum(values, rule.clip), -rule.clip), target),
                )
                at += 8
            length, largest = simd.total(lengths), simd.largest(sizes)
        for column in range(np.uint64(at), np.uint64(dimension)):
            value = (np.float64(source[column]) - centre[column]) * rule.scale
            length += value * value if rule.norm == L2 else abs(value)
            largest = max(largest, abs(value))
            target[column] = max(min(value, rule.clip), -rule.clip)
        length = largest if rule.norm == MAX else distance_of(rule, length)
        margins[i] = (length * rule.relative + rule.absolute) * 1.001 if largest < rule.clip else np.inf


@compiled.jit
def _move_to_columns(
    rule: Rule,
    centre: np.ndarray,
    rows: np.ndarray,
    room: np.ndarray,
    margins: np.ndarray,
    leading: np.ndarray,
    columns: np.ndarray,
    start: int,
) -> None:
    """`move` the rows that begin at `start`, a roomful at a time, and keep their leading coordinates."""
    for first in range(0, len(rows), len(room)):
        count = min(len(room), len(rows) - first)
        move(rule, centre, rows[first : first + count], room, margins[start + first :])
        for column in range(len(columns)):
            target, source = compiled.row(columns, column)[start + first :], np.uint64(leading[column])
            for i in range(np.uint64(count)):
                target[i] = room[i, source]
