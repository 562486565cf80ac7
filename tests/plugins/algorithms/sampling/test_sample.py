import csv
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from metricspace.cli import main
from tests import oracle
from tests.plugins.algorithms.sampling.reference import kth, table_of

PLANE = np.random.default_rng(0).random((400, 2))


@given(oracle.vectors(sizes=(4, 300)), st.sampled_from(["euclidean", math.dist]), st.data())
def test_a_sample_stands_in_for_the_points(everywhere, metric, data):
    everywhere = everywhere if metric == "euclidean" else everywhere[:50]
    n = 3 * len(everywhere) // 4
    k = data.draw(st.integers(2, n) | st.just(n))
    j = data.draw(st.integers(2, min(k, 4)))
    sample = ms.knn_sample(everywhere[:n], k, neighbour=j, metric=metric)
    table, chosen = table_of(everywhere, metric), sample.indices
    full, thin = kth(table[:, :n], k), kth(table[:, chosen], j)

    np.testing.assert_array_equal(sample.radii, full[chosen])
    assignment = table[:n, chosen].argmin(axis=1)
    assignment[chosen] = np.arange(len(chosen))
    np.testing.assert_array_equal(sample.assignment, assignment)
    np.testing.assert_array_equal(sample.weights, np.bincount(assignment))

    value, lower, upper = sample.estimate(everywhere)
    assert ((lower <= full) & (full <= upper) & (lower <= value) & (value <= upper)).all()
    assert (upper <= 10.001 * lower).all()
    assert j > 2 or (upper[:n] <= 2.001 * full[:n]).all()

    report = ms.verify_sample(everywhere[:n], sample, everywhere[n:])
    ratios = np.divide(thin, full, out=np.ones(len(full)), where=full > 0)
    assert report.holds
    assert (report.lowest, report.highest, report.highest_at) == (ratios.min(), ratios.max(), ratios.argmax())
    assert report.hausdorff == table[:n, chosen].min(axis=1).max()


def test_density():
    rng = np.random.default_rng(1)
    density = ms.knn_sample(rng.random((20_000, 2)), 100).density(
        rng.uniform(0.2, 0.8, (200, 2)), dimension=2
    )
    assert np.median(density.value) == pytest.approx(20_000, rel=0.05)
    assert ((density.lower <= density.value) & (density.value <= density.upper)).all()


def test_other_subsets_fail_verification():
    assert not ms.verify_sample(PLANE, ms.random_sample(PLANE, 20), k=10).holds
    report = ms.verify_sample([0, 1, 4], [0, 2], k=2)
    assert (report.holds, report.highest, report.highest_at) == (False, 4, 0)


@pytest.mark.parametrize(
    ("rows", "k", "message"),
    [
        ([0, 1], None, "give k"),
        ([0, 3], 2, "row 3, but"),
        ([1, 1], 2, "more than once"),
        ([0.5, 1], 2, "row numbers"),
    ],
)
def test_bad_subsets(rows, k, message):
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.verify_sample([0, 1, 4], rows, k=k)


@pytest.mark.parametrize("form", [np.asarray, list, np.ndarray.tolist])
@pytest.mark.parametrize("metric", ["euclidean", math.dist])
def test_later_changes_to_the_input_do_not_matter(form, metric):
    points, expected = form(PLANE[:80].copy()), ms.knn_sample(PLANE[:80], 10, metric=metric)
    sample = ms.knn_sample(points, 10, metric=metric)
    for point in points:
        point[0] = 0.0
    np.testing.assert_array_equal(sample.radii, expected.radii)
    np.testing.assert_array_equal(sample.assignment, expected.assignment)


def test_a_bare_function_never_meets_a_point_with_itself():
    sample = ms.knn_sample(list(range(30)), 5, metric=lambda a, b: abs(a - b) or -1e-16)
    assert sample.radii[0] == 4
    assert sample.weights.sum() == 30
    assert sample.verify().holds


def test_save_and_load(tmp_path):
    sample = ms.knn_sample(PLANE, 15, metric="manhattan")
    sample.save(tmp_path / "sample")
    loaded = ms.load(tmp_path / "sample")
    for copy in (loaded, pickle.loads(pickle.dumps(ms.knn_sample(PLANE, 15, metric="manhattan")))):
        for name in ("indices", "radii", "assignment", "weights", "k", "bounds"):
            np.testing.assert_array_equal(getattr(copy, name), getattr(sample, name))
    assert ms.verify_sample(PLANE, loaded) == sample.verify()
    np.testing.assert_array_equal(loaded.bind(PLANE).estimate(PLANE + 0.1), sample.estimate(PLANE + 0.1))
    with pytest.raises(ms.InputError, match="bind"):
        loaded.estimate(PLANE)
    with pytest.raises(ms.InputError, match="400 points, but 399"):
        loaded.bind(PLANE[1:])


def test_a_loaded_sample_never_guesses_its_metric(tmp_path):
    ms.knn_sample(PLANE[:50], 5, metric=math.dist).save(tmp_path / "sample")
    with pytest.raises(ms.ConfigError, match="give metric="):
        ms.verify_sample(PLANE[:50], ms.load(tmp_path / "sample"))


@pytest.mark.parametrize(
    "algorithm",
    [
        "knn_sample, size: 50, verify: true",
        "knn_sample_simple, k: 9, order: radius",
        "knn_sample_cluster_graph, k: 9",
        "greedy_permutation, radius: 0.2",
        "random_sample, size: 5",
        "kth_distance, k: 5",
        "spread, k: 5",
    ],
)
def test_from_yaml(tmp_path, algorithm):
    np.save(tmp_path / "plane.npy", PLANE)
    (tmp_path / "run.yaml").write_text(f"dataset: plane.npy\nalgorithm: {{name: {algorithm}}}\noutput: out\n")
    result, loaded = ms.run(tmp_path / "run.yaml"), ms.load(tmp_path / "out")
    np.testing.assert_equal(loaded.table(), result.table())
    assert loaded.details.get("holds") is (True if "verify" in algorithm else None)


def test_the_command_writes_whole_rows(tmp_path, capsys):
    lines = [f"p{row},{x!r},{y!r}" for row, (x, y) in enumerate(PLANE.tolist())]
    (tmp_path / "plane.csv").write_text("\n".join(["name,x,y", *lines]))
    main(["sample", str(tmp_path / "plane.csv"), "-k", "3", "--columns", "x,y"])
    captured = capsys.readouterr()
    rows = list(csv.DictReader(captured.out.splitlines()))
    assert [row["name"] for row in rows] == [f"p{row}" for row in ms.knn_sample(PLANE, 3).indices]
    assert sum(int(row["weight"]) for row in rows) == len(PLANE)
    assert captured.err.count("larger k") == 1
