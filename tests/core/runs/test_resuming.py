"""Real commands are killed, interrupted and starved of disk, and then run again."""

import signal

import numpy as np
import pytest

import metricspace as ms
from metricspace.runs import resuming
from tests import oracle, slow_plugin
from tests.long_runs import Job, calls, stop, until

POINTS = np.random.default_rng(0).random((70, 3))
PAIRS = 70 * 69 // 2
BRUTE_FORCE = {"name": "brute_force", "k": 3}
EXPECTED = ms.all_knn(POINTS, metric=slow_plugin.Slow(), algorithm=BRUTE_FORCE)
PLUGINS = ms.Registry(slow_plugin)
SAVE_EARLY_AND_WAIT = """
import time
from metricspace.checkpoint import Checkpoint

def save_and_wait(self, save=Checkpoint.save):
    save(self)
    while True:
        time.sleep(0.02)

Checkpoint.due, Checkpoint.save = property(lambda self: bool(self.finished)), save_and_wait
"""


def slow_job(folder, seconds=0.001, **config):
    metric = {"name": "slow", "seconds": seconds, "tally": "tally", "gate": "gate"}
    return Job(folder, POINTS, metric=metric, algorithm=BRUTE_FORCE, **config)


def rerun(job, **options):
    return ms.run(job.folder / "run.yaml", registry=PLUGINS, **options)


@pytest.mark.parametrize(
    ("number", "backend"),
    [
        (signal.SIGKILL, "processes"),
        (signal.SIGINT, "processes"),
        (signal.SIGINT, "threads"),
        (signal.SIGINT, None),
    ],
)
def test_a_stopped_run_leaves_no_orphan_and_resumes(tmp_path, monkeypatch, number, backend):
    monkeypatch.setattr(resuming, "_WORTH_KEEPING", np.inf)
    job = slow_job(tmp_path, 0.002, backend=backend, workers=2)
    (gate := tmp_path / "gate").mkdir()
    with job.started() as process:
        until(lambda: calls(job.tally) > 900 and job.has_records())
        assert stop(process, number)[1] == []
        said = process.stderr.read()
    if number == signal.SIGINT:
        assert process.returncode == 130
        assert said.endswith("the same command resumes\nmetricspace: interrupted\n")
    assert not job.output.exists()
    gate.rmdir()
    graph = rerun(job, backend="threads", workers=8)
    oracle.assert_same(graph, EXPECTED)
    assert graph.cost.reused > 0
    assert calls(job.tally) < PAIRS + 2000  # two seconds of two workers
    assert sorted(path.name for path in tmp_path.glob("out*")) == ["out"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_compiled_run_resumes(tmp_path, number, status):
    points = np.random.default_rng(0).random((12_000, 3))
    job = Job(tmp_path, points, algorithm=BRUTE_FORCE, workers=2)
    with job.started(before=SAVE_EARLY_AND_WAIT) as process:
        until(job.has_blocks)
        stop(process, number)
    assert process.returncode == status
    graph = rerun(job)
    oracle.assert_same(graph, ms.all_knn(points, 3))
    assert graph.cost.evaluations < graph.cost.pairs
    assert not job.checkpoint.exists()


def test_a_full_disk_is_explained_and_whole_records_survive(tmp_path):
    job = slow_job(tmp_path, 0, ledger="ledger")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))"
    status, said = job.finish(before=limit)
    assert status == 1
    assert f"cannot write the ledger {tmp_path / 'ledger'}: File too large" in said
    kept = ms.read_ledger(tmp_path / "ledger").num_rows
    assert 0 < kept < PAIRS
    graph = rerun(job)
    oracle.assert_same(graph, EXPECTED)
    assert graph.cost.reused == kept


def test_a_budget_continues_by_default_and_other_work_is_spared(tmp_path):
    job = slow_job(tmp_path, 0, budget=1000)
    for _ in range(2):
        with pytest.raises(ms.BudgetExceeded, match=r"out\.checkpoint"):
            rerun(job)
    np.save(tmp_path / "points.npy", POINTS[::-1])
    assert rerun(job, budget=PAIRS).cost.reused == 0
    np.save(tmp_path / "points.npy", POINTS)
    graph = rerun(job, overwrite=True)
    oracle.assert_same(graph, EXPECTED)
    assert ms.load(job.output).cost.reused == 2000 - 8


@pytest.mark.parametrize(("failure", "kept"), [(KeyboardInterrupt, True), (ms.MetricError, False)])
def test_an_early_interruption_keeps_its_work_and_an_early_error_leaves_nothing(
    tmp_path, monkeypatch, failure, kept
):
    def fragile(a, b):
        if (a == POINTS[-2]).all():
            raise failure
        return abs(a - b).sum()

    monkeypatch.setattr(resuming, "_NOTHING_TO_LOSE", 1e9)
    job = slow_job(tmp_path)
    with pytest.raises(failure):
        ms.run(
            {"dataset": job.folder / "points.npy", "metric": fragile, "algorithm": BRUTE_FORCE},
            output=job.output,
        )
    assert job.checkpoint.exists() == kept


def test_the_checkpoint_can_be_declined_and_no_ledger_may_lie_in_the_output(tmp_path):
    job = slow_job(tmp_path, 0, checkpoint=False)
    with pytest.raises(ms.BudgetExceeded):
        rerun(job, budget=5)
    assert not job.checkpoint.exists()
    with pytest.raises(ms.ConfigError, match="lies in the output"):
        rerun(job, ledger=job.output / "ledger")
