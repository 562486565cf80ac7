import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import metricspace as ms
from metricspace.cli import main

COMMAND = [sys.executable, "-m", "metricspace"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """cli("knn line.txt") gives the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    Path("line.txt").write_text("0\n1\n4\n10\n")
    Path("plane.csv").write_text("name,x,y\na,0,0\nb,3,4\n")

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


def test_knn_prints_the_table_and_sums_up_on_standard_error(cli):
    status, table, said = cli("knn line.txt -k 1 -a brute_force")
    assert (status, table) == (0, "source,target,distance\n0,1,1\n1,0,1\n2,1,3\n3,2,6\n")
    assert "4 points" in said
    assert "6 evaluations" in said
    assert cli("knn line.txt -k 1 -a brute_force -q") == (0, table, "")


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"cat\ncart\ndog\n")))
    assert cli("within - --radius 1 -a brute_force")[1] == "source,target,distance\ncat,cart,1\n"


@pytest.mark.parametrize(
    "metric", ["minkowski --set p=1", "minkowski -s metric.p=1", '{"name":"minkowski","p":1}']
)
def test_any_plugins_parameters(cli, metric):
    assert cli(f"knn plane.csv -k 1 -a brute_force --metric {metric}")[1].endswith("b,a,7\n")


def test_run_takes_options_over_the_file(cli):
    Path("run.yaml").write_text("dataset: line.txt\nalgorithm: {name: brute_force, k: 1}\noutput: a\n")
    assert cli("run run.yaml --set k=2 -o b")[:2] == (0, "")
    assert ms.load("b").k == 2
    assert not Path("a").exists()


def test_sample_warns_when_it_keeps_most_points(cli):
    Path("many.txt").write_text("".join(f"{row}\n" for row in range(50)))
    status, table, said = cli("sample many.txt -k 2 -q")
    assert (status, table.count("\n")) == (0, 51)
    assert "keeps 100%" in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("knn absent.csv", "cannot read absent.csv: No such file"),
        ("run absent.yaml", "cannot read absent.yaml: No such file"),
        ("knn line.txt -k 4", "k=4 is too large for n=4 points: the largest k allowed is 3"),
        ("knn line.txt -k 0", "k=0"),
        ("knn line.txt --metric euclidian", "did you mean 'euclidean'?"),
        ("knn line.txt --set tie=any", "did you mean 'ties'?"),
        ("knn plane.csv -k 1 --metric quadratic_form --set matrix=[[1,2],[2,1]]", "eigenvalue"),
        ("knn plane.csv -k 1 --keep nme", "did you mean 'name'?"),
        ("knn plane.csv -k 1 --columns name --metric euclidean", "plane.csv, line 2: the point"),
        ("sample line.txt -a brute_force", "brute_force finds neighbours"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(cli, line, message):
    status, table, said = cli(f"{line} -q -o runs/a")
    assert (status, table, said.count("\n")) == (1, "", 1)
    assert message in said
    assert not Path("runs").exists()


def test_check(cli):
    status, report, _ = cli("check line.txt --metric euclidean")
    assert (status, report.strip()) == (0, str(ms.check_metric("euclidean", [0.0, 1, 4, 10])).strip())


def test_plugins_lists_every_name_with_its_parameters(cli):
    listing = cli("plugins")[1]
    assert all(name in listing for offers in ms.Registry().offers.values() for name in offers)
    assert "Broken" not in listing
    one = cli("plugins uniform")[1]
    assert "[metricspace-knn]" in one
    assert "n (required)  How many points." in one
    assert "csv" not in one
    assert "dataset" in json.loads(cli("schema")[1])["properties"]


def test_help_imports_nothing_heavy():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "knn", "-h"], capture_output=True, text=True
    )
    assert "--metric" in shown.stdout
    assert not {"numpy", "numba", "pydantic", "pyarrow"} & set(shown.stderr.split())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("compiling", [False, True])
def test_ctrl_c_leaves_no_output(tmp_path, compiling):
    work = tmp_path / "work"
    work.mkdir()
    (work / "run.yaml").write_text(
        "dataset: {name: uniform, n: 900000, dimension: 3}\nalgorithm: brute_force\noutput: a"
    )
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(tmp_path / "cache")} if compiling else {})
    log = work / "a.partial" / "log.jsonl"
    with subprocess.Popen(
        [*COMMAND, "run", "run.yaml", "-q", "--no-checkpoint"],
        cwd=work,
        env=environment,
        stderr=subprocess.PIPE,
    ) as run:
        while run.poll() is None and not (log.exists() and log.read_text().count("\n") > 2):
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        assert (run.communicate()[1], run.returncode) == (b"metricspace: interrupted\n", 130)
    assert [entry.name for entry in work.iterdir()] == ["run.yaml"]
