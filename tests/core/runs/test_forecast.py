import math

import numpy as np
import pytest

import metricspace as ms
from metricspace.cli import main


def uniform(n, dimension=4):
    return {"name": "uniform", "n": n, "dimension": dimension}


@pytest.mark.parametrize(
    ("n", "metric", "algorithm"),
    [
        (2000, ms.metric(math.dist), {"name": "all_knn", "k": 5}),
        (1500, ms.metric(math.dist), {"name": "within", "radius": 0.2}),
        (1500, ms.metric(math.dist), {"name": "knn_sample", "k": 10}),
        (300, math.dist, {"name": "all_knn", "k": 100}),
        (20_000, "euclidean", {"name": "all_knn", "k": 10}),
        (5, "euclidean", {"name": "all_knn", "k": 1}),
    ],
)
def test_evaluations_are_within_a_factor_of_two(n, metric, algorithm):
    config = {"dataset": uniform(n), "metric": metric, "algorithm": algorithm}
    forecast, result = ms.dry_run(config), ms.run(config)
    assert 0.5 < forecast.evaluations / result.cost.evaluations < 2
    assert (forecast.method, forecast.n) == (result.method, n)
    assert n < 1000 or forecast.spent < result.cost.evaluations


def test_memory_grows_with_the_answer():
    small, large = (
        ms.dry_run({"dataset": uniform(100_000), "algorithm": {"name": "all_knn", "k": k}}, workers=32)
        for k in (1, 100)
    )
    assert large.memory_bytes - small.memory_bytes == pytest.approx(16 * 99 * 100_000, rel=0.5)


def test_the_command_validates_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", np.arange(3000.0))
    (tmp_path / "run.yaml").write_text("dataset: points.npy\nalgorithm: brute_force\noutput: a\nledger: b\n")
    assert main(["run", "run.yaml", "--dry-run"]) == 0
    assert "about 4,500,000, 100% of all pairs" in capsys.readouterr().out
    assert main(["run", "run.yaml", "--dry-run", "-s", "k=3000"]) == 1
    assert "k=3000 is too large for n=3000" in capsys.readouterr().err
    assert main(["run", "run.yaml", "--dry-run", "-o", "run.yaml"]) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["points.npy", "run.yaml"]
