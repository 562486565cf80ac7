import math
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import metricspace as ms
from metricspace.display import statistics
from metricspace.display.plane import lay_out
from tests import oracle

POINTS = np.random.default_rng(0).random((200, 2))


def axes():
    return Figure().add_subplot()


def test_a_repr_is_one_line():
    assert repr(ms.all_knn(POINTS, 3, algorithm="brute_force")) == (
        "<Graph: k=3 for 200 points, by brute_force, 19,900 evaluations>"
    )
    assert repr(ms.Index([0, 9], algorithm="brute_force").within([1], 1)) == (
        "<Pairs: 1 pair for 1 query, by brute_force, 2 evaluations>"
    )


def test_a_third_partys_result_has_every_form():
    @dataclass(frozen=True, eq=False)
    class Scores(ms.Result):
        scores: np.ndarray

    scores = Scores(np.zeros(1000), cost=ms.Cost(7, phases={"$\\oops$": 7}, n=1000))
    assert repr(scores) == "<Scores: 1,000 points, 7 evaluations>"
    assert "<strong>Scores</strong>: 1,000 points" in scores._repr_html_()
    ax = scores.plot(ax=axes())
    ax.figure.draw_without_rendering()
    assert ax.patches[0].get_width() == 7


@pytest.mark.parametrize("find", [ms.all_knn, ms.within, ms.greedy_permutation])
def test_ids_stay_text_in_the_html_form(find):
    ids = np.array(["<b>", "a&amp;", "007"], object)
    result = find([0, 1, 2], 2) if find is not ms.greedy_permutation else find([0, 1, 2], size=3)
    tree = ElementTree.fromstring(replace(result, ids=ids)._repr_html_())
    assert set(ids) <= set(tree.itertext())
    assert tree.find(".//b") is None


def test_showing_a_sample_costs_no_evaluation():
    counted = oracle.Counted(math.dist)
    sample = ms.knn_sample(POINTS, k=10, metric=ms.metric(counted))
    before = counted.calls
    assert sample.headline() in repr(sample)
    assert sample.headline() in sample._repr_html_()
    assert counted.calls == before


@pytest.mark.parametrize(
    "points", [POINTS, POINTS * 1e200, POINTS * 1e-200, np.zeros(200), np.arange(200) * 99]
)
def test_a_histogram_counts_every_point(points):
    ax = ms.all_knn(points, 3, algorithm="brute_force").plot(ax=axes())
    ax.figure.draw_without_rendering()
    assert [patch.get_data().values.sum() for patch in ax.patches] == [200, 200]


def test_plot_makes_a_pyplot_figure_only_without_axes():
    pairs = ms.within(POINTS, 0)
    pairs.plot(ax=axes())
    assert not plt.get_fignums()
    plt.switch_backend("agg")
    assert pairs.plot().figure is plt.gcf()
    plt.close()


def test_edges_and_samples_are_drawn_at_their_points():
    graph, sample = ms.all_knn(POINTS, 1), ms.knn_sample(POINTS, k=10)
    lines = graph.plot(POINTS, ax=axes()).collections[0].get_segments()
    np.testing.assert_array_equal(lines, np.stack([POINTS, POINTS[graph.indices[:, 0]]], axis=1))
    everything, chosen = sample.plot(POINTS, ax=axes()).lines
    np.testing.assert_array_equal(everything.get_xydata(), POINTS)
    np.testing.assert_array_equal(chosen.get_xydata(), POINTS[np.sort(sample.indices)])
    with pytest.raises(ms.InputError, match="of 200 points, but 5 were given"):
        sample.plot(POINTS[:5], ax=axes())


def test_points_of_a_plane_keep_their_distances_in_the_picture():
    tilted = POINTS @ np.linalg.qr(np.random.default_rng(0).normal(size=(9, 2)))[0].T + 100
    objects, metric = [complex(*point) for point in POINTS], ms.metric(lambda a, b: abs(a - b))
    for points in (tilted, objects):
        np.testing.assert_allclose(pdist(lay_out(points, np.arange(200), metric).places), pdist(POINTS))
    with pytest.raises(ms.InputError, match="give their metric"):
        lay_out(objects, np.arange(200), None)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_intrinsic_dimension_is_that_of_the_subspace(dimension):
    points = np.pad(np.random.default_rng(0).random((5000, dimension)), ((0, 0), (0, 3 - dimension)))
    graph = ms.all_knn(points, 10)
    for edges in (graph, ms.within(points, np.median(graph.distances))):
        assert statistics.intrinsic_dimension(edges) == pytest.approx(dimension, rel=0.06)


@pytest.mark.parametrize(("dimension", "side"), [(2, 300), (3, 60)])
def test_whole_distances_give_the_dimension_of_their_lattice(dimension, side):
    points = np.random.default_rng(0).integers(0, side, (5000, dimension))
    for edges in (ms.all_knn(points, 10, metric="manhattan"), ms.within(points, 5, metric="manhattan")):
        assert statistics.intrinsic_dimension(edges) == pytest.approx(dimension, rel=0.15)


def test_ties_give_no_intrinsic_dimension():
    assert statistics.intrinsic_dimension(ms.all_knn(np.arange(100), 2)) is None
    assert statistics.intrinsic_dimension(ms.all_knn(np.zeros(100), 5)) is None
    assert statistics.intrinsic_dimension(ms.all_knn(POINTS, 1)) is None
