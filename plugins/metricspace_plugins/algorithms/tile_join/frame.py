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


@dataclass(frozen=True)
class Frame:
    """Subtract `centre`, multiply by the scale, and project on any `axes`."""

    rule: Rule
    centre: np.ndarray
    axes: np.ndarray | None
    places: np.ndarray
    """Without axes: the column that each coordinate is stored in."""
    dtype: Any
    noise: float

    @classmethod
    def fit(
        cls, sketch: ms.Sketch, dtype: Any, axes: np.ndarray | None = None, *, widest_first: bool = False
    ) -> "Frame":
        """A frame for these points. Medians fix it, so that a few outliers cost the others no precision."""
        coordinates, (norm, order) = sketch.coordinates, _NORMS[sketch.norm]
        n, dimension = coordinates.shape
        sample = coordinates[:: max(1 + n // _SAMPLE, min(n // _SMALL_SAMPLE, 32))].astype(np.float64)
        centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        with np.errstate(over="ignore"):
            gaps = np.abs(sample - centre)
            sizes, spreads = np.sort(gaps.max(axis=1)), gaps.sum(axis=0)
        places = np.argsort(np.argsort(-spreads, kind="stable")) if widest_first else np.arange(dimension)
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
        if sketch.error:
            with np.errstate(over="ignore"):
                moved += sketch.error * float(np.linalg.norm(centre * scale, order))
        looseness = LOSS if axes is not None and len(axes) < dimension else 0.0
        rule = Rule(norm, scale, growth, 2 * relative * growth, 2 * moved * growth, tiny**-0.38, looseness)
        return cls(rule, centre, None if axes is None else axes.astype(dtype), places, dtype, sketch.noise)

    def rule_for(self, sketch: ms.Sketch) -> Rule:
        """The rule for queries, whose sketch may have more noise than that of the points."""
        extra = 2 * max(sketch.noise - self.noise, 0) * self.rule.scale * self.rule.growth
        return self.rule._replace(absolute=self.rule.absolute + extra) if extra else self.rule

    def place(self, space: ms.Space, sketch: ms.Sketch) -> Placed:
        """The rows of a sketch, in this frame."""
        coordinates, (n, dimension) = sketch.coordinates, sketch.coordinates.shape
        rule = self.rule_for(sketch)
        width = dimension if self.axes is None else len(self.axes)
        padded = -(-n // TILE) * TILE
        columns, margins = np.empty((width, padded), self.dtype), np.empty(n, self.dtype)
        columns[:, n:] = np.inf
        step = max(256, _CELLS_A_TASK // dimension)

        def task(_: compiled.Meter, start: int) -> None:
            rows = coordinates[start : start + step]
            part = slice(start, start + len(rows))
            moved = np.empty(rows.shape, self.dtype)
            move(rule, self.centre, rows, moved, margins[part])
            if self.axes is None:
                _transpose(moved, self.places, columns, start)
            else:
                np.matmul(self.axes, moved.T, out=columns[:, part])

        with nullcontext() if self.axes is None else ms.one_blas_thread():
            space.map(task, range(0, n, step), brief=n <= step)
        return Placed(columns, margins)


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
def _transpose(rows: np.ndarray, places: np.ndarray, columns: np.ndarray, start: int) -> None:
    for first in range(0, len(rows), 64):
        for column in range(rows.shape[1]):
            target = compiled.row(columns, places[column])[start:]
            for i in range(np.uint64(first), np.uint64(min(first + 64, len(rows)))):
                target[i] = rows[i, column]
