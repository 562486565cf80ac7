"""Draws a sweep's evaluations per element: a panel for each question, and a line for each algorithm."""

import math
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metricspace.extras import needs_extra

Row = Mapping[str, Any]

# These change the answer, so they part panels. An algorithm's other parameters part lines.
_QUESTIONS = ("algorithm.k", "algorithm.radius", "algorithm.size")
_PANELS_A_PLOT = 12
_MARKERS = "os^vDPX<>"
_DASHES = ("-", "--", ":", "-.")


def numeric_columns(rows: Sequence[Row], parameters: Sequence[str]) -> list[str]:
    """The parameters that can lie along the x axis, with the likeliest choice first."""
    numeric = [name for name in parameters if all(type(row[name]) in (int, float) for row in rows)]
    return sorted(numeric, key=lambda name: (name not in _QUESTIONS, name == "seed"))


def draw(rows: Sequence[Row], parameters: Sequence[str], x: str | None, folder: Path) -> list[str]:
    """Write the plots of some finished cells into `folder`, and return their names."""
    with needs_extra("plots", "a sweep's plot"):
        from matplotlib.figure import Figure

    others = [name for name in parameters if name not in (x, "seed")]
    of_lines = [name for name in others if name.startswith("algorithm") and name not in _QUESTIONS]
    panels: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        panels[_label(row, [name for name in others if name not in of_lines])].append(row)
    styles = _styles(rows, of_lines)
    titles = list(panels)
    names: list[str] = []
    for start in range(0, len(titles), _PANELS_A_PLOT):
        page = titles[start : start + _PANELS_A_PLOT]
        across = len(page) if len(page) <= 3 else 2 if len(page) == 4 else 3 if len(page) <= 6 else 4
        down = math.ceil(len(page) / across)
        height = 3.2 * down + 0.25 * math.ceil(len(styles) / (across + 1)) + 0.3
        figure = Figure(figsize=(max(3.6 * across, 6.4), height), layout="constrained")
        legend: dict[str, Any] = {}
        for number, title in enumerate(page, 1):
            axes = figure.add_subplot(down, across, number)
            axes.set_title(textwrap.fill(title, 42), fontsize=9)
            legend |= _draw_panel(axes, panels[title], of_lines, x, styles)
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=across + 1, fontsize=8)
        names.append(f"plot-{len(names) + 1}.png" if names else "plot.png")
        figure.savefig(folder / names[-1], dpi=90)
    return names


def _label(row: Row, names: Sequence[str]) -> str:
    """The values that a row has for some parameters. A dollar sign would start a formula."""
    parts = []
    for name in names:
        key, value = name.rpartition(".")[2], row[name]
        if value is not None:
            text = (
                Path(value).name if key == "path" else f"{value:.4g}" if type(value) is float else str(value)
            )
            named = name in ("dataset", "metric", "algorithm") or key == "path"
            parts.append(text if named else f"{key}={text}")
    return ", ".join(parts).replace("$", r"\$")


def _styles(rows: Sequence[Row], of_lines: Sequence[str]) -> dict[str, dict[str, str]]:
    """Variants of one algorithm share a colour, unless there is no other algorithm."""
    families: dict[Any, list[str]] = defaultdict(list)
    for label, row in {_label(row, of_lines): row for row in rows}.items():
        families[row.get("algorithm", label)].append(label)
    return {
        label: {
            "color": f"C{family % 10}",
            "marker": _MARKERS[(family + variant) % len(_MARKERS)],
            "linestyle": _DASHES[variant % len(_DASHES)],
        }
        for family, labels in enumerate(families.values())
        for variant, label in enumerate(labels)
    }


def _draw_panel(
    axes: Any, rows: Sequence[Row], of_lines: Sequence[str], x: str | None, styles: Mapping[str, Any]
) -> dict[str, Any]:
    """Each point is the mean over repeats, with a bar from the least to the most."""
    lines: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    brute_force, legend = {}, {}
    for row in rows:
        label = _label(row, of_lines)
        place = row[x] if x else list(styles).index(label)
        lines[label][place].append(row["per_element"])
        brute_force[place] = (row["n"] - 1) / 2
    for label, repeats in lines.items():
        places = sorted(repeats)
        means = [statistics.fmean(repeats[place]) for place in places]
        (legend[label or rows[0]["method"]],) = axes.plot(places, means, markersize=4, **styles[label])
        lows, highs = ([end(repeats[place]) for place in places] for end in (min, max))
        axes.vlines(places, lows, highs, color=styles[label]["color"])
    places = sorted(brute_force)
    style = {"color": "black", "linewidth": 0.8, "marker": "_" if len(places) == 1 else "", "zorder": 1}
    (legend["brute force, (n − 1)/2"],) = axes.plot(places, [brute_force[at] for at in places], **style)
    counts = [*brute_force.values(), *(row["per_element"] for row in rows)]
    if 0 < 20 * min(counts) < max(counts):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,.12g}")
        axes.tick_params(axis="y", which="minor", labelleft=False)
    else:
        axes.set_ylim(bottom=0)
    if x and 0 < 20 * places[0] < places[-1]:
        axes.set_xscale("log")
    if not x or len(places) <= 10:
        axes.set_xticks(places, [f"{place:.6g}" if x else "" for place in places])
        axes.set_xticks([], minor=True)
    axes.set(xlabel=(x or "").rpartition(".")[2], ylabel="evaluations per element")
    axes.grid(alpha=0.3)
    return legend
