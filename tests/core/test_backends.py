import os
import signal
import sys
import threading
import types
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

import metricspace as ms
from metricspace import checkpoint
from tests import long_runs, oracle
from tests.slow_plugin import Slow

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.random((150, 3))
WORDS = ["".join(RANDOM.choice(list("abcd"), RANDOM.integers(0, 10))) for _ in range(5000)]
SEARCHES = {
    "tree": (RANDOM.integers(0, 30, (12_000, 3)), 1.0, {}),
    "dense": (RANDOM.random((6000, 32)), 1.4, {}),
    "reach": (RANDOM.random((2000, 2)) * 50, 90.0, {"metric": "haversine"}),
    "matrix": (
        RANDOM.random((500, 2)),
        0.1,
        {"metric": {"name": "quadratic_form", "matrix": [[2, 1], [1, 2]]}},
    ),
    "increasing": (RANDOM.random((500, 4)), 0.002, {"metric": "cosine"}),
    "words": (WORDS, 3, {"metric": "edit_distance"}),
    "bits": (RANDOM.random((900, 64)) < 0.3, 0.55, {"metric": "jaccard"}),
    "brute force": (RANDOM.integers(0, 9, (900, 2)), 1.0, {"algorithm": "brute_force"}),
}


@pytest.fixture(scope="module")
def client():
    with long_runs.cluster(threads=2) as client:
        yield client


@pytest.fixture
def options(request):
    name = request.param
    return {"backend": request.getfixturevalue("client") if name == "dask" else name, "workers": 2}


everywhere = pytest.mark.parametrize("options", ["threads", "processes", "dask"], indirect=True)
remotely = pytest.mark.parametrize("options", ["processes", "dask"], indirect=True)


@everywhere
def test_a_python_metric_gives_the_same_arrays_and_true_counts(options, tmp_path):
    children = set(psutil.Process().children())
    graph, expected = (
        ms.all_knn(POINTS, 3, metric=Slow(tally=tmp_path), **options),
        ms.all_knn(POINTS, 3, metric=Slow()),
    )
    oracle.assert_same(graph, expected)
    assert graph.cost.evaluations == long_runs.calls(tmp_path) <= 1.1 * expected.cost.evaluations
    others = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert len(others) == (0 if options["backend"] == "threads" else 2)
    assert not others & {child.pid for child in set(psutil.Process().children()) - children}


def test_threads_call_the_metric_at_once():
    both = threading.Barrier(2, timeout=30)

    def meeting(a, b):
        both.wait()
        return abs(a - b)

    assert ms.within([0, 1, 3, 7], 1, metric=meeting, backend="threads", workers=2).cost.evaluations == 6


@remotely
def test_a_lambda_samples_and_the_points_travel_once(options, tmp_path):
    def arrive(value):
        if value == 0:
            with (tmp_path / str(os.getpid())).open("ab") as file:
                file.write(b".")
        return value

    class Traveller(float):
        def __reduce__(self):
            return arrive, (float(self),)

    points, metric = [Traveller(row**1.5) for row in range(80)], ms.metric(lambda a, b: abs(a - b))
    sample = ms.knn_sample(points, 8, metric=metric, **options)
    np.testing.assert_array_equal(sample.indices, ms.knn_sample(points, 8, metric=metric).indices)
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [1, 1]


@everywhere
def test_a_budget_and_a_ledger_hold_on_workers(options, tmp_path):
    (tally := tmp_path / "tally").mkdir()
    run = partial(ms.all_knn, POINTS, 3, metric=Slow(tally=tally), ledger=tmp_path / "ledger")
    with pytest.raises(ms.BudgetExceeded):
        run(budget=777, **options)
    assert long_runs.calls(tally) == ms.read_ledger(tmp_path / "ledger").num_rows == 777
    assert run().cost.reused == 777


@everywhere
def test_the_metrics_error_names_its_pair(options):
    with pytest.raises(ms.MetricError, match=r"ZeroDivisionError.*rows 2 and 3 \(4 and 7\)"):
        ms.all_knn([0, 1, 4, 7], 1, metric=lambda a, b: 1 / (a + b - 11) ** 2, **options)


@remotely
def test_a_missing_plugin_and_an_unsendable_metric_are_explained(options, monkeypatch):
    module = types.ModuleType("only_here")
    exec("def gap(a, b): return abs(a - b)", vars(module))
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(ms.PluginError, match=r"No module named 'only_here'.*install the same plugins"):
        ms.all_knn([0, 1, 4], 1, metric=module.gap, **options)
    lock = threading.Lock()
    with pytest.raises(ms.ConfigError, match="cannot be sent to a worker"):
        ms.all_knn([0, 1, 4], 1, metric=lambda a, b: lock.locked(), **options)


@pytest.mark.parametrize("name", SEARCHES)
def test_compiled_searches_run_on_dask(client, name):
    points, radius, how = SEARCHES[name]
    for run in (partial(ms.all_knn, points, 4, **how), partial(ms.within, points, radius, **how)):
        result = run(backend=client)
        oracle.assert_same(result, run())
        assert min(result.cost.worker_bytes.values()) > 1e7
    assert result.cost.evaluations == run().cost.evaluations
    if how.get("algorithm"):
        assert result.cost.evaluations == result.cost.pairs


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize(("dimension", "k", "ties"), [(2, 40, "index"), (20, 3, "index"), (20, 7, "any")])
def test_merged_blocks_equal_brute_force(client, shape, dimension, k, ties):
    points = oracle.SHAPES[shape](np.random.default_rng(1), 900, dimension)
    graph, expected = (
        ms.all_knn(points, k, ties=ties, backend=client),
        ms.all_knn(points, k, algorithm="brute_force"),
    )
    np.testing.assert_array_equal(graph.distances, expected.distances)
    assert ties == "any" or np.array_equal(graph.indices, expected.indices)


def test_the_dense_join_finds_neighbours_on_dask(client):
    points = np.random.default_rng(2).random((12_000, 100))
    graph, expected = ms.all_knn(points, 2, backend=client), ms.all_knn(points, 2)
    oracle.assert_same(graph, expected)
    assert expected.cost.screened <= expected.cost.pairs  # a sweep would meet each pair twice


def test_ctrl_c_on_dask_frees_the_cluster_and_keeps_the_work(client, tmp_path):
    metric = {"name": "slow", "seconds": 0.004, "tally": "tally", "gate": "gate"}
    (gate := tmp_path / "gate").mkdir()
    job = long_runs.Job(
        tmp_path, POINTS, metric=metric, algorithm="brute_force", backend=client.scheduler.address
    )
    with job.started() as process:
        long_runs.until(lambda: any(job.checkpoint.glob("*/*.arrows")))
        long_runs.stop(process, signal.SIGINT)
    gate.rmdir()
    assert process.returncode == 130
    long_runs.until(lambda: not any(client.has_what().values()), 20)
    assert ms.read_ledger(job.checkpoint / "ledger-1").num_rows > 0


@pytest.mark.parametrize("name", ["tree", "words", "brute force"])
def test_new_queries_run_on_dask(client, name):
    points, _, how = SEARCHES[name]
    graph = ms.Index(points[300:], backend=client, **how).knn(points[:300], 3)
    oracle.assert_same(graph, ms.Index(points[300:], **how).knn(points[:300], 3))
    assert graph.cost.worker_bytes


@pytest.mark.parametrize("k", [20, 200])
def test_the_samplers_radii_run_on_dask_by_address(client, k):
    points = SEARCHES["dense"][0][:600]
    sample = ms.knn_sample(points, k, backend=client.scheduler.address)
    np.testing.assert_array_equal(sample.indices, ms.knn_sample(points, k).indices)
    assert sample.cost.worker_bytes


def test_a_compiled_search_runs_on_processes():
    points = SEARCHES["dense"][0]
    oracle.assert_same(ms.all_knn(points, 4, backend="processes", workers=2), ms.all_knn(points, 4))


def test_a_sample_outlives_its_client(client):
    with type(client)(client.scheduler.address, set_as_default=False) as brief:
        sample = ms.knn_sample(POINTS[:40], 8, metric=Slow(), backend=brief)
    assert sample.weights.sum() == 40


def test_workers_hold_nothing_after_a_run(client):
    ms.all_knn(POINTS, 3, metric=Slow(), backend=client)
    ms.all_knn(POINTS, 3, backend=client)
    long_runs.until(lambda: not any(client.has_what().values()), 20)


def test_bad_back_ends_are_refused_and_an_unused_one_is_reported(caplog):
    for backend in ("proceses", 2, "nonsense://"):
        with pytest.raises(ms.ConfigError, match=r"backend.*should be threads|cannot reach"):
            ms.all_knn(POINTS, 3, metric=Slow(), backend=backend)
    ms.all_knn(POINTS, 3, algorithm="index_free", backend="processes")
    assert "the back end was not used" in caplog.text


class Stop(Exception):
    pass


@pytest.mark.parametrize("name", ["tree", "dense", "words", "brute force"])
@pytest.mark.parametrize("question", ["k", "radius"])
def test_a_checkpoint_resumes_anywhere(client, tmp_path, monkeypatch, name, question):
    points, radius, how = SEARCHES[name]
    run = (
        partial(ms.all_knn, points, 4, **how)
        if question == "k"
        else partial(ms.within, points, radius, **how)
    )
    save, saves = checkpoint.Checkpoint.save, []

    def save_and_stop(self):
        save(self)
        saves.append(len(self.finished))
        raise Stop

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
        patch.setattr(checkpoint.Checkpoint, "due", property(lambda self: len(self.finished) > self._on_disk))
        for where in ({"workers": 2}, {"backend": client}):
            with pytest.raises(Stop):
                run(checkpoint=tmp_path, **where)
    assert 0 < saves[0] < saves[1]
    result, expected = run(checkpoint=tmp_path, workers=1), run()
    oracle.assert_same(result, expected)
    assert run(checkpoint=tmp_path).cost.evaluations <= 8 < expected.cost.evaluations


def test_a_checkpoint_of_other_work_or_a_damaged_one_is_not_used(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(
        checkpoint.Checkpoint, "due", property(lambda self: len(self.finished) > self._on_disk)
    )
    ms.all_knn(POINTS, 3, checkpoint=tmp_path)
    (path,) = tmp_path.iterdir()
    for points, k, metric in (
        (POINTS[::-1], 3, "euclidean"),
        (POINTS, 4, "euclidean"),
        (POINTS, 3, "manhattan"),
    ):
        oracle.assert_same(
            ms.all_knn(points, k, metric=metric, checkpoint=tmp_path), ms.all_knn(points, k, metric=metric)
        )
    with np.load(path) as file:
        saved = dict(file)
    np.savez(path, **saved | {"distances": 2 * saved["distances"]})  # as an edited kernel would have left it
    oracle.assert_same(ms.all_knn(POINTS, 3, checkpoint=tmp_path), ms.all_knn(POINTS, 3))
    path.write_bytes(path.read_bytes()[:-50])
    oracle.assert_same(ms.all_knn(POINTS, 3, checkpoint=tmp_path), ms.all_knn(POINTS, 3))
    assert caplog.text.count("its search starts again") == 2


@remotely
def test_a_killed_worker_changes_nothing(options, tmp_path):
    def dying(a, b):
        if a + b == 100:
            try:
                Path(tmp_path, "died").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return abs(a - b)

    graph = ms.all_knn(range(70), 3, metric=dying, **options)
    assert (tmp_path / "died").exists()
    oracle.assert_same(graph, ms.all_knn(range(70), 3, metric=lambda a, b: abs(a - b)))
    assert graph.cost.evaluations == graph.cost.pairs


@remotely
def test_a_metric_that_always_crashes_ends_the_run(options):
    with pytest.raises(ms.WorkerError, match="3 workers in turn died on the same work"):
        ms.all_knn(range(9), 3, metric=lambda a, b: os._exit(3) if a + b == 1 else 1, **options)
