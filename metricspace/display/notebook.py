"""A result's cost and some of its rows, as the tables that a notebook and the report show."""

from collections.abc import Iterable
from itertools import islice
from xml.etree.ElementTree import Element

import numpy as np

from metricspace.display.markup import element, facts, number, render, shorten, table
from metricspace.results.base import Result
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.results.selection import Selection

_ROWS = 5
_NEIGHBOURS = 6


def name(result: Result, row: int) -> str:
    """A point's id, or else its row number."""
    return str(row) if result.ids is None else shorten(str(result.ids[row]))


def source_name(result: Graph | Pairs, row: int) -> str:
    return f"query {row}" if result.index_size else name(result, row)


def cost_facts(result: Result) -> dict[str, str]:
    cost = result.cost
    values = {"Method": f"{result.method}: {result.reason}" if result.reason else result.method}
    values["Evaluations"] = f"{cost.evaluations:,}"
    if cost.pairs:
        values["Evaluations"] += (
            f", or {number(cost.per_element)} each: {100 * cost.share:.3g}% of brute force's"
        )
    if cost.screened:
        values["Screened"] = f"{cost.screened:,} pairs, against a cheaper bound"
    values["Time"] = f"{number(round(cost.seconds, 3))} s"
    return values


def neighbour_table(graph: Graph, rows: Iterable[int]) -> Element:
    def nearest(row: int) -> Element:
        parts: list[Element | str] = []
        for j, distance in islice(zip(graph.indices[row], graph.distances[row], strict=True), _NEIGHBOURS):
            parts += ", ", element("bdi", name(graph, j)), " ", element("small", f"({number(distance)})")
        return element("span", *parts[1:], ", …" * (graph.k > _NEIGHBOURS))

    return table(
        ["Point", "Neighbours (distance)"], [(source_name(graph, row), nearest(row)) for row in rows]
    )


def pair_table(pairs: Pairs, places: Iterable[int]) -> Element:
    rows = [(source_name(pairs, pairs.i[t]), name(pairs, pairs.j[t]), pairs.distances[t]) for t in places]
    return table(["Point", "Neighbour", "Distance"], rows)


def _first_rows(result: Result) -> list[Element]:
    if isinstance(result, Graph):
        return [neighbour_table(result, range(min(_ROWS, len(result.indices))))]
    if isinstance(result, Pairs):
        return [pair_table(result, range(min(_ROWS, len(result))))]
    if isinstance(result, Selection):
        # No radii or weights: to show a result must cost no evaluation.
        chosen = np.asarray(result.indices[:_ROWS]).tolist()
        return [table(["Place", "Point"], [(place, name(result, row)) for place, row in enumerate(chosen)])]
    return []


def html(result: Result) -> str:
    title = element("p", element("strong", type(result).__name__), f": {result.headline()}")
    # These classes keep a notebook from reading dollar signs in an id as mathematics.
    plain = "tex2jax_ignore mathjax_ignore"
    return render(element("div", title, facts(cost_facts(result)), *_first_rows(result), class_=plain))
