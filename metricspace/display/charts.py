"""The charts of `plot` and of the report. Each draws on the axes that it is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from metricspace.display.markup import number, shorten
from metricspace.display.plane import MOST_DRAWN, Plane, lay_out, plane_of
from metricspace.display.statistics import some_rows
from metricspace.errors import ConfigError, InputError
from metricspace.extras import needs_extra
from metricspace.metrics import Metric
from metricspace.points import as_points
from metricspace.registry import installed
from metricspace.results.base import Cost, Result
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.results.sample import Sample
from metricspace.results.selection import Permutation, Selection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#2166ac", "#d95f02", "#9aa0a6"
_BINS = 60


def plot(result: Result, points: Any, metric: Any, ax: Axes | None) -> Axes:
    if ax is None:
        with needs_extra("plots", "plot"):
            from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    if points is not None:
        _over_points(ax, result, as_points(points), metric and installed().create("metric", metric))
    elif isinstance(result, Graph | Pairs | Sample | Permutation):
        distances(ax, result)
    else:
        phases(ax, result.cost)
    return ax


def _over_points(ax: Axes, result: Result, points: Any, metric: Metric | None) -> None:
    if isinstance(result, Selection):
        n = result.n
    elif isinstance(result, Graph | Pairs) and not result.index_size:
        n = result.shape[0]
    else:
        raise ConfigError("only a sample, or neighbours within one set, can be drawn over points")
    if len(points) != n:
        raise InputError(f"the result is of {n:,} points, but {len(points):,} were given")
    if isinstance(result, Selection):
        selection(ax, result, plane_of(result, points, metric))
    else:
        _edges(ax, result, points, metric)


def selection(ax: Axes, result: Selection, plane: Plane) -> None:
    chosen = plane.of(result.indices)
    _dots(ax, plane.places, GREY, _some_of(len(plane.rows), result.n, "points"), area=6_000)
    _dots(ax, chosen, ORANGE, _some_of(len(chosen), len(result), "chosen"), area=5_000)
    _frame_plane(ax, plane)


def _edges(ax: Axes, result: Graph | Pairs, points: Any, metric: Metric | None) -> None:
    from matplotlib.collections import LineCollection

    drawn = some_rows(result.size, MOST_DRAWN)
    if isinstance(result, Graph):
        ends = np.column_stack([drawn // result.k, result.indices.flat[drawn]])
    else:
        ends = np.column_stack([result.i[drawn], result.j[drawn]])
    plane = lay_out(points, np.union1d(ends, some_rows(len(points), MOST_DRAWN)), metric)
    lines: Any = plane.places[np.searchsorted(plane.rows, ends)]
    label = _some_of(len(drawn), result.size, "edges")
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, label=label, zorder=1))
    _dots(ax, plane.places, BLUE, _some_of(len(plane.rows), len(points), "points"), area=3_000)
    _frame_plane(ax, plane)


def _some_of(shown: int, total: int, noun: str) -> str:
    return f"{total:,} {noun}" if shown == total else f"{shown:,} of {total:,} {noun}"


def _dots(ax: Axes, places: np.ndarray, colour: str, label: str, *, area: float) -> None:
    size = np.clip(area / max(1, len(places)), 2, 30) ** 0.5
    ax.plot(*places.T, "o", color=colour, markersize=size, markeredgewidth=0, label=label, rasterized=True)


def _frame_plane(ax: Axes, plane: Plane) -> None:
    _frame(ax, *plane.axes)
    if plane.axes[1] != "row":
        ax.set_aspect("equal", adjustable="datalim")
    _legend(ax)


def _legend(ax: Axes) -> None:
    for handle in ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False).get_lines():
        handle.set_markersize(6)


def _frame(ax: Axes, x: str, y: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)


def _short(value: float, _: object = None) -> str:
    for power, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= power:
            return f"{value / power:g}{letter}"
    return f"{value:g}"


def distances(ax: Axes, result: Graph | Pairs | Sample | Permutation) -> None:
    if isinstance(result, Graph):
        columns = {"nearest neighbour": 0} | ({f"neighbour {result.k}": -1} if result.k > 1 else {})
        series = {label: result.distances[:, column].copy() for label, column in columns.items()}
        histogram(ax, series, "distance", "queries" if result.index_size else "points")
    elif isinstance(result, Pairs):
        histogram(ax, {"": result.distances}, "distance", "pairs")
    elif isinstance(result, Sample):
        histogram(ax, {"": result.radii}, f"radius that holds {result.k:,} points", "chosen points")
    else:
        ax.plot(np.arange(2, len(result) + 1), result.radii[1:], color=BLUE)
        ax.set(xscale="log" if len(result) > 20 else "linear", ylim=(0, None))
        _frame(ax, "place in the order", "distance to the points before")


def histogram(ax: Axes, series: Mapping[str, np.ndarray], x: str, y: str) -> None:
    """From zero up, with bins that suit whole numbers. A long thin tail is left to the label."""
    some = np.concatenate([values[some_rows(len(values), MOST_DRAWN)] for values in series.values()])
    top = max(float(values.max(initial=0)) for values in series.values())
    if len(some) and top > 3 * (bulk := float(np.quantile(some, 0.995, method="lower"))) > 0:
        x, top = f"{x} (a thin tail goes on to {number(top)})", 1.5 * bulk
    if np.array_equal(some, some.round()) and top < 2**40:
        width = 1 + int(top) // _BINS
        bins, span = 1 + int(top) // width, (-0.5, (1 + int(top) // width) * width - 0.5)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    else:
        bins, span = _BINS, (0.0, top)
    for (label, values), colour in zip(series.items(), (BLUE, ORANGE), strict=False):
        ax.stairs(*np.histogram(values, bins, span), fill=True, alpha=0.65, color=colour, label=label)
    if any(series):
        _legend(ax)
    ax.locator_params(axis="y", integer=True, nbins=5)
    ax.yaxis.set_major_formatter(_short)
    _frame(ax, x, y)


def _scale_evaluations(ax: Axes, axis: Literal["x", "y"], spent: float, pairs: int) -> None:
    """From zero, and logarithmic where brute force would dwarf the run."""
    top = max(1, spent, pairs)
    if top > 20 * spent > 0:
        digits = len(str(pairs))
        step = 1 + digits // 6
        getattr(ax, f"set_{axis}scale")("symlog", linthresh=10**step, linscale=step)
        ax.set(**{f"{axis}ticks": [0, *10.0 ** np.arange(step, digits, step)], f"{axis}lim": (0, 2.0 * top)})
    else:
        ax.set(**{f"{axis}lim": (0, 1.05 * top)})
        ax.locator_params(axis=axis, integer=True, nbins=5)
    getattr(ax, f"{axis}axis").set_major_formatter(_short)


def phases(ax: Axes, cost: Cost) -> None:
    names, counts = [*cost.phases, "brute force"], [*cost.phases.values(), cost.pairs]
    ax.barh(range(len(counts)), counts, color=[BLUE] * len(cost.phases) + [GREY], height=0.35)
    for place, (name, count) in enumerate(zip(names, counts, strict=True)):
        ax.text(0, place - 0.22, f" {shorten(name, 30)}: {count:,}", va="bottom", parse_math=False)
    ax.set(ylim=(len(counts) - 0.6, -0.7), yticks=[])
    _scale_evaluations(ax, "x", cost.evaluations, cost.pairs)
    _frame(ax, "evaluations", "")


def over_time(ax: Axes, seconds: np.ndarray, evaluations: np.ndarray, pairs: int) -> None:
    ax.plot(seconds, evaluations, color=BLUE, label="this run", clip_on=False, zorder=3)
    ax.axhline(pairs, color=GREY, linestyle="--", label="brute force, in all")
    ax.set_xlim(left=0)
    _scale_evaluations(ax, "y", evaluations.max(), pairs)
    _legend(ax)
    _frame(ax, "seconds", "evaluations so far")
