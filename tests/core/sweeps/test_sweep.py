import csv
import json
import math
import sys

import pytest

import metricspace as ms
from metricspace.cli import main
from metricspace.sweeps.grid import count_cells, expand

CONFIG = """
dataset: {name: uniform, n: 60, dimension: {each: [2, 3]}}
algorithm:
  k: {each: [1, 4]}
  each: [brute_force, {name: index_free, alpha: {each: [0.1, 0.5]}}]
repeats: 2
output: out
"""


class Tallied(ms.NeighbourMethod):
    """Brute force that notes each k that it is run with, and fails at k=3."""

    def search(self, space, answer):
        RUNS.append(self.k)
        if self.k == 3:
            raise ZeroDivisionError("=unlucky")
        space.execution.options.plugins.create("algorithm", "brute_force").search(space, answer)


class Plugins:
    @ms.hookimpl
    def metricspace_algorithms(self):
        return {"tallied": Tallied}


RUNS = []


@pytest.fixture
def without_plots(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)


@pytest.fixture
def sweep(tmp_path, without_plots):
    """Runs `tallied` on a file for some values of k, and returns the sweep and the values that really ran."""
    (tmp_path / "words.txt").write_text("cat\ncart\ndog\ndot\ncot\ndig\n")

    def run(*ks, **options):
        RUNS.clear()
        config = {"dataset": tmp_path / "words.txt", "algorithm": {"name": "tallied", "k": {"each": ks}}}
        return ms.run(config, output=tmp_path / "out", registry=ms.Registry(Plugins()), **options), RUNS

    return run


def table(folder):
    with (folder / "table.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_list_is_one_value_unless_it_is_under_each():
    grid = {"metric": {"name": "m", "matrix": {"each": [[[1]], [[2]]]}}, "dataset": {"columns": ["a", "b"]}}
    assert list(expand(grid)) == [
        {"metric": {"name": "m", "matrix": [[value]]}, "dataset": {"columns": ["a", "b"]}} for value in (1, 2)
    ]


def test_keys_beside_each_join_every_item():
    grid = {
        "each": [{"dataset": "a.txt", "metric": "x"}, {"dataset": "uniform", "algorithm": {"ties": "any"}}],
        "algorithm": {"k": 2, "each": ["p", {"name": "q", "size": {"each": [1, 2]}}]},
    }
    cells = list(expand(grid))
    assert len(cells) == count_cells(grid) == 6
    assert cells[0] == {
        "dataset": {"path": "a.txt"},
        "metric": {"name": "x"},
        "algorithm": {"name": "p", "k": 2},
    }
    assert cells[5] == {
        "dataset": {"name": "uniform"},
        "algorithm": {"name": "q", "size": 2, "k": 2, "ties": "any"},
    }


def test_the_command_writes_a_table_and_a_plot(tmp_path):
    (tmp_path / "sweep.yaml").write_text(CONFIG)
    assert main(["run", str(tmp_path / "sweep.yaml")]) == 0
    rows = table(tmp_path / "out")
    assert len(rows) == 24
    assert list(rows[0])[:5] == ["dataset.dimension", "algorithm", "algorithm.k", "algorithm.alpha", "repeat"]
    assert len({row["answer"] for row in rows}) == 4
    first, shuffled = rows[-2:]
    plain = ms.run(
        {
            "dataset": {"name": "uniform", "n": 60, "dimension": 3},
            "algorithm": {"name": "index_free", "k": 4, "alpha": 0.5},
        }
    )
    assert int(first["evaluations"]) == plain.cost.evaluations != int(shuffled["evaluations"])
    assert (tmp_path / "out" / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert [str(row["evaluations"]) for row in ms.load(tmp_path / "out").rows] == [
        row["evaluations"] for row in rows
    ]


def test_without_an_output_the_table_goes_to_standard_output(tmp_path, capfd):
    (tmp_path / "sweep.yaml").write_text(CONFIG.replace("output: out", ""))
    assert main(["run", str(tmp_path / "sweep.yaml"), "--set", "n=20"]) == 0
    assert [row["n"] for row in csv.DictReader(capfd.readouterr().out.splitlines())] == ["20"] * 24


def test_first_takes_the_same_points_in_each_repeat():
    def rows(n, **keys):
        config = {"dataset": {"name": "uniform", "n": n, "dimension": 2}, "algorithm": "brute_force"}
        return ms.run(config | keys | {"repeats": 2}).rows

    short, shuffled, too_long, _ = rows(50, first={"each": [20, 51]})
    assert short["answer"] == shuffled["answer"] == rows(20)[0]["answer"]
    assert "first=51 is more than" in too_long["error"]


def test_a_failed_cell_loses_no_other_and_alone_runs_again(sweep, tmp_path):
    result, ran = sweep(1, 3, 2)
    assert ran == [1, 3, 2]
    assert [row["evaluations"] for row in result.rows] == [15, None, 15]
    assert [row["error"] for row in table(tmp_path / "out")] == ["", "ZeroDivisionError: =unlucky", ""]
    assert sweep(1, 3, 2, 4)[1] == [3, 4]


def test_a_failed_cell_fails_the_command(tmp_path, capfd, without_plots):
    (tmp_path / "sweep.yaml").write_text(CONFIG.replace("[1, 4]", "[1, 60]"))
    assert main(["run", str(tmp_path / "sweep.yaml")]) == 1
    said = capfd.readouterr().err
    assert "k=60 is too large" in said
    assert 'pip install ".[plots]"' in said
    assert sum(bool(row["evaluations"]) for row in table(tmp_path / "out")) == 12


def test_cells_run_again_if_the_input_or_the_seed_changes_or_they_are_damaged(sweep, tmp_path):
    sweep(1, 2)
    assert sweep(1, 2)[1] == []
    next((tmp_path / "out" / "cells").iterdir()).write_text("{")
    assert len(sweep(1, 2)[1]) == 1
    (tmp_path / "words.txt").write_text("a\nb\nc\n")
    assert sweep(1, 2)[1] == [1, 2]
    with pytest.raises(ms.ConfigError, match="another sweep"):
        sweep(1, 2, seed=1)


def test_a_cancelled_sweep_resumes(sweep, tmp_path):
    def cancel(_):
        if RUNS[-1:] == [2]:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        sweep(1, 2, 4, progress=cancel)
    with pytest.raises(ms.InputError, match="unfinished"):
        ms.load(tmp_path / "out")
    assert sweep(1, 2, 4)[1] == [2, 4]


def test_nothing_is_replaced_unasked(sweep, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "table.csv").write_text("mine")
    with pytest.raises(ms.ConfigError, match="not a sweep"):
        sweep(1, 2, overwrite=True)
    (tmp_path / "out" / "table.csv").unlink()
    sweep(1, 2)
    with pytest.raises(ms.ConfigError, match="another sweep"):
        sweep(1, 4)
    assert sweep(1, 4, overwrite=True)[1] == [1, 4]


def test_functions_are_never_taken_for_each_other(tmp_path, without_plots):
    metrics = [lambda a, b: math.dist(a, b), lambda a, b: 2 * math.dist(a, b)]
    config = {
        "dataset": {"name": "uniform", "n": 9, "dimension": 2},
        "algorithm": {"name": "all_knn", "k": 1},
    }
    rows = ms.run(config | {"metric": {"each": metrics}}, output=tmp_path / "out").rows
    assert rows[0]["answer"] != rows[1]["answer"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 4]", "[]", r"algorithm\.k\.each must be a list"),
        ("[1, 4]", "4", r"algorithm\.k\.each must be a list"),
        ("[1, 4]", "[1, 0]", "k=0"),
        ("{each: [1, 4]}", "[1, 4]", "k should be"),
        ("alpha", "alfa", "did you mean 'alpha'"),
        ("name: index_free", "name: index_free, k: 2", r"algorithm\.k is given both"),
        ("repeats: 2", "repeats: 0", "repeats=0"),
        ("repeats: 2", "repeat: 2", "did you mean 'repeats'"),
        ("repeats: 2", "repeats: 10000000000", "the limit is 20,000"),
        ("repeats: 2", "plot: dimension", "did you mean 'dataset.dimension'"),
        ("output: out", "output: {each: [a, b]}", "one output"),
        ("repeats: 2", "ledger: kept", "no ledger"),
        ("output: out", "output: out.csv", "is a folder"),
        ("{name: uniform, n: 60, dimension: {each: [2, 3]}}", "missing.txt", "missing.txt"),
    ],
)
def test_a_bad_sweep_is_refused_and_leaves_nothing(tmp_path, old, new, message):
    (tmp_path / "sweep.yaml").write_text(CONFIG.replace(old, new))
    with pytest.raises(ms.MetricSpaceError, match=message):
        ms.run(tmp_path / "sweep.yaml")
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yaml"]


def test_a_newer_format_is_refused(sweep, tmp_path):
    sweep(1, 2)
    (tmp_path / "out" / "sweep.json").write_text(json.dumps({"format": "metricspace-sweep", "version": 2}))
    with pytest.raises(ms.InputError, match="version 2"):
        ms.load(tmp_path / "out")
