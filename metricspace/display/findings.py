"""The sections of a report that say what a result shows about its data."""

from xml.etree.ElementTree import Element

import numpy as np

from metricspace.display import charts, statistics
from metricspace.display.markup import element, number, table
from metricspace.display.notebook import name, neighbour_table, pair_table, source_name
from metricspace.display.page import chart, section, side_by_side
from metricspace.display.plane import Plane
from metricspace.results.base import Result, counted
from metricspace.results.graph import Graph
from metricspace.results.pairs import Pairs
from metricspace.results.sample import Sample
from metricspace.results.selection import Permutation, Selection

_LISTED = 8


def findings(result: Result) -> list[Element]:
    if isinstance(result, Graph) and result.size:
        return _of_graph(result)
    if isinstance(result, Pairs) and result.size:
        return _of_pairs(result)
    if isinstance(result, Selection):
        return _of_selection(result)
    return []


def _of_graph(graph: Graph) -> list[Element]:
    nearest, radii = graph.distances[:, 0], graph.distances[:, -1].copy()
    series = {"To the nearest": nearest} | ({f"To neighbour {graph.k}": radii} if graph.k > 1 else {})
    twins = np.count_nonzero(nearest == 0)
    note = f"{counted(twins, 'point has', 'points have')} a neighbour at distance 0." if twins else ""
    outliers = statistics.largest(radii, _LISTED)
    rows = [
        (source_name(graph, row), radii[row], name(graph, graph.indices[row, 0]), nearest[row])
        for row in outliers
    ]
    return [
        _distances(graph, series, note),
        _dimension(graph),
        _hubs(graph, statistics.degrees(graph)),
        section(
            "Outliers",
            f"The points whose neighbour {graph.k} is farthest.",
            table(["Point", f"To neighbour {graph.k}", "Nearest", "Its distance"], rows),
        ),
        section(
            "Example neighbours",
            "Of points taken at random.",
            neighbour_table(graph, statistics.some_rows(len(radii), _LISTED)),
        ),
    ]


def _of_pairs(pairs: Pairs) -> list[Element]:
    twins, degrees = np.count_nonzero(pairs.distances == 0), statistics.degrees(pairs)
    note = f"{counted(twins, 'pair is', 'pairs are')} at distance 0." if twins else ""
    lonely = np.flatnonzero(degrees == 0)
    outliers = table(["Point"], [[name(pairs, row)] for row in lonely[:_LISTED]]) if len(lonely) else ""
    return [
        _distances(pairs, {"Of a pair": pairs.distances}, note),
        _dimension(pairs),
        _hubs(pairs, degrees),
        section("Outliers", f"{counted(len(lonely), 'point is', 'points are')} in no pair.", outliers),
        section(
            "Example neighbours",
            "Pairs taken at random.",
            pair_table(pairs, statistics.some_rows(len(pairs), _LISTED)),
        ),
    ]


def _distances(result: Graph | Pairs | Sample, series: dict[str, np.ndarray], note: str) -> Element:
    shares = {"Least": 0, "10%": 0.1, "Median": 0.5, "90%": 0.9, "99%": 0.99, "Most": 1}
    places = [[round(share * (len(values) - 1)) for share in shares.values()] for values in series.values()]
    columns = [np.sort(values)[at] for values, at in zip(series.values(), places, strict=True)]
    quantiles = table(["", *series], zip(shares, *columns, strict=True))
    picture = chart("A histogram of the distances", charts.distances, result)
    return section("Distances", note, side_by_side(picture, quantiles))


def _dimension(edges: Graph | Pairs) -> Element:
    dimension = statistics.intrinsic_dimension(edges)
    if dimension is None:
        return section(
            "Intrinsic dimension", "No estimate: the neighbours' distances are too few, or mostly tied."
        )
    meaning = (
        ": near a typical point, the number of neighbours grows as this power of the "
        "distance. The higher it is, the fewer pairs any exact method can skip."
    )
    return section(
        "Intrinsic dimension", element("p", "About ", element("strong", f"{dimension:.3g}"), meaning)
    )


def _hubs(edges: Graph | Pairs, degrees: np.ndarray) -> Element:
    hubs = [(name(edges, row), degrees[row]) for row in statistics.largest(degrees, _LISTED)]
    text = (
        f"On average a point is listed as a neighbour {number(degrees.mean())} times, with a skewness of "
        f"{statistics.skewness(degrees):.2f}; well above 1, a few hubs draw many of the edges. "
        f"{counted(np.count_nonzero(degrees == 0), 'point is', 'points are')} never listed."
    )
    picture = chart("How often points are listed", charts.histogram, {"": degrees}, "times listed", "points")
    return section("Hubs", text, side_by_side(picture, table(["Point", "Times listed"], hubs)))


def _of_selection(result: Selection) -> list[Element]:
    picture: Element | str = "This folder holds no picture of the data. In Python, use plot(points)."
    if "plane" in result.details:
        plane = Plane(**result.details["plane"])
        picture = chart("The chosen points over the data", charts.selection, result, plane, inches=(9, 6))
    sections = [section("The sample over the data", result.advice(), picture)]
    if isinstance(result, Sample):
        return sections + _of_sample(result)
    parts = [
        table(["Place", "Point"], [(t, name(result, row)) for t, row in enumerate(result.indices[:_LISTED])])
    ]
    if isinstance(result, Permutation) and len(result) > 1:
        parts.insert(0, chart("The radius of each point in the order", charts.distances, result))
    return [*sections, section("The order", side_by_side(*parts))]


def _of_sample(sample: Sample) -> list[Element]:
    weights, (least, most) = sample.weights, sample.bounds

    def listing(values: np.ndarray) -> Element:
        places = statistics.largest(values, _LISTED)
        rows = [(name(sample, sample.indices[t]), sample.radii[t], weights[t]) for t in places]
        return table(["Chosen point", "Radius", "Stands for"], rows)

    note = (
        f"A chosen point's radius holds {counted(sample.k, 'point')} of the data. Anywhere, "
        f"the radius that holds {sample.neighbour} chosen points is between {number(least)} and "
        f"{number(most)} times the one that holds {sample.k:,} of the data."
    )
    picture = chart("The weights", charts.histogram, {"": weights}, "points stood for", "chosen points")
    return [
        _distances(sample, {"Radius": sample.radii}, note),
        section(
            "Weights",
            "Each point counts for its nearest chosen point.",
            side_by_side(picture, listing(weights)),
        ),
        section("Outliers", "The chosen points where the data is thinnest.", listing(sample.radii)),
    ]
