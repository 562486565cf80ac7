"""The example plugin, as a third party's package."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metricspace as ms

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins/example"


def test_it_keeps_its_contracts_without_being_installed(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    registry = ms.Registry()
    if "hellinger" not in registry.offers["metric"]:
        registry.register(importlib.import_module("metricspace_example"))
    points = np.random.default_rng(0).random((40, 5))
    assert ms.check_metric("hellinger", points, registry=registry).ok
    assert ms.check_dataset({"name": "histograms", "n": 9}, registry=registry).ok
    assert ms.check_algorithm("medoid", points, metric="hellinger", registry=registry).ok


@pytest.mark.install
def test_it_runs_from_yaml_and_the_command_line_in_a_clean_environment(tmp_path):
    def run(*command):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        done = subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "clean")
    programs = tmp_path / "clean" / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "--no-compile", ROOT, EXAMPLE, "pytest")
    for name in ("run.yaml", "test_example.py"):
        shutil.copy(EXAMPLE / name, tmp_path)
    command = programs / "metricspace"

    assert run(command, "plugins").count("[metricspace-example]") == 3

    run(command, "run", "run.yaml")
    roots = np.sqrt(np.random.default_rng(0).dirichlet(np.ones(6), 2000))
    medoid = np.argmin([np.linalg.norm(roots - root, axis=1).sum() for root in roots])
    (table,) = (tmp_path / "runs/medoid").glob("*.csv")
    assert table.read_text().splitlines()[1].replace('"', "").startswith(f"h{medoid},")

    (tmp_path / "bins.csv").write_text("a,b\n1,0\n0,1\n0.25,0.75\n")
    lines = run(command, "knn", "bins.csv", "-k", "1", "--metric", "hellinger").splitlines()
    expected = [[0, 2, 0.5**0.5], [1, 2, (1 - 0.75**0.5) ** 0.5], [2, 1, (1 - 0.75**0.5) ** 0.5]]
    np.testing.assert_allclose(np.loadtxt(lines[1:], delimiter=","), expected)
    assert "passed" in run(command, "check", "bins.csv", "--metric", "hellinger")

    run(programs / "python", "-m", "pytest", "test_example.py")
