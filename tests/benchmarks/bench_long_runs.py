"""The trials of long runs: back ends, crashes, the ledger's cost and the dry run.

It takes about eight minutes. For one trial: `python -m tests.benchmarks.bench_long_runs DATA_FOLDER TRIAL`.
"""

import os
import signal
import sys
import tempfile
import time
import timeit
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

import metricspace as ms
from tests import oracle
from tests.benchmarks import bench_evaluations as rows
from tests.benchmarks.inputs import uniform
from tests.long_runs import Job, calls, cluster, stop, until
from tests.slow_plugin import Slow


def timed(run, **options):
    clock = time.perf_counter()
    return run(**options), time.perf_counter() - clock


def spins_a_millisecond():
    return int(100_000 * 1e-3 / min(timeit.repeat(partial(Slow(spins=100_000).distance, (), ()), number=1)))


def scaling(folder, data):
    """The time includes starting the processes, but not the cluster."""
    for points in (uniform(400, 4), uniform(600, 8)):
        ms.all_knn(points, 10, metric=Slow())
        run = partial(ms.all_knn, points, 10, metric=Slow(spins=spins_a_millisecond()))
        alone, seconds = timed(run)
        with cluster() as client:
            ms.all_knn(points[:20], 3, metric=Slow(), backend=client)
            for name, backend in (("processes", "processes"), ("Dask workers", client)):
                graph, shared = timed(run, backend=backend, workers=2)
                oracle.assert_same(graph, alone)
                more = graph.cost.evaluations / alone.cost.evaluations - 1
                pace = 1e3 * seconds / alone.cost.evaluations
                trial = f"{seconds:.0f} s of a Python metric of {pace:.1f} ms, on two {name}"
                yield trial, f"{seconds / shared:.2f}×, {more:.0%} more evaluations", "1.7×, 10%"


def kills(folder, data):
    points, random = uniform(1100, 4), np.random.default_rng(0)
    metric = {"name": "slow", "spins": spins_a_millisecond(), "tally": "tally"}
    job, lost, repeated = Job(folder, points, metric=metric, algorithm={"name": "all_knn", "k": 10}), 0, []
    for kill in range(20):
        before = calls(job.tally)
        with job.started("--backend=processes" if kill % 2 else "-q") as process:
            if kill % 5:  # the others strike while the command starts
                until(lambda before=before, run=process: calls(job.tally) > before or run.poll() is not None)
            time.sleep(random.uniform(0, 1.2))
            assert process.poll() is None, process.stderr.read()
            assert not stop(process, signal.SIGKILL)[1]
        assert process.returncode == -signal.SIGKILL
        ledgers = [path.parent for path in job.checkpoint.glob("*/ledger.json")]
        unsaved = calls(job.tally) - sum(ms.read_ledger(each).num_rows for each in ledgers)
        repeated.append((unsaved - lost) / (1000 * (1 + kill % 2)))
        lost = unsaved
    assert job.finish("--backend=processes")[0] == 0
    oracle.assert_same(ms.load(job.output), ms.all_knn(points, 10, metric=Slow()))
    yield "`kill -9` at 20 moments", f"the same arrays; at most {max(repeated):.2f} s repeated", "about 2 s"


def deaths(folder, data):
    import psutil

    def crash(a, b):
        os._exit(1)

    def kill_one(workers, killed, progress):
        if progress.evaluations > 1000 and not killed:
            killed.append(workers()[0])
            os.kill(killed[0], signal.SIGKILL)

    def processes():
        return [each.pid for each in psutil.Process().children() if "--pipe" in each.cmdline()]

    with cluster() as client:
        for name, backend, workers in (
            ("process", "processes", processes),
            ("Dask worker", client, lambda: list(client.run(os.getpid).values())),
        ):
            for points, metric in (
                (uniform(200, 4), Slow(seconds=2e-4)),
                (uniform(100_000, 32), "euclidean"),
            ):
                run, killed = partial(ms.all_knn, points, 10, metric=metric), []
                graph = run(backend=backend, workers=2, progress=partial(kill_one, workers, killed))
                assert killed
                oracle.assert_same(graph, run())
            clock = time.perf_counter()
            try:
                ms.all_knn(range(9), 1, metric=crash, backend=backend, workers=2)
            except ms.WorkerError:
                outcome = (
                    f"a metric that always crashes is an error after {time.perf_counter() - clock:.1f} s"
                )
            yield f"A {name} killed in mid-run", f"the same arrays; {outcome}", "the same"


def interruptions(folder, data):
    """Each engine is interrupted once on each back end, and then finishes from what those runs left."""
    slow = {"name": "slow", "seconds": 0.001}
    engines = {
        "pivot_join": (uniform(400, 4), slow, {"name": "all_knn", "k": 5}),
        "knn_sample": (uniform(500, 3), slow, {"name": "knn_sample", "k": 10}),
        "tile_join": (uniform(250_000, 32), "euclidean", {"name": "all_knn", "k": 10}),
    }
    quick = "from metricspace import checkpoint; checkpoint.SHORTEST_PAUSE = 0.2; checkpoint._SHARE = 1"
    with cluster() as client:
        for name, (points, metric, algorithm) in engines.items():
            job, worst = Job(folder / name, points, metric=metric, algorithm=algorithm), 0
            for backend in (None, "threads", "processes", client.scheduler.address):
                began, ledgers = time.time(), len(list(job.checkpoint.glob("*/*.arrows")))

                def has_saved(folder=job.checkpoint, began=began, ledgers=ledgers):
                    fresh = any(path.stat().st_mtime > began for path in folder.glob("blocks-*"))
                    return fresh or len(list(folder.glob("*/*.arrows"))) > ledgers

                with job.started(*(["--backend", backend] if backend else []), before=quick) as process:
                    until(has_saved)
                    seconds, orphans = stop(process, signal.SIGINT)
                    assert (process.returncode, orphans) == (130, []), process.stderr.read()
                worst = max(worst, seconds)
            assert job.finish("--backend=threads", *(["--workers=8"] if metric is slow else []))[0] == 0
            result, expected = (
                ms.load(job.output),
                ms.solve(points, algorithm, metric=Slow() if metric is slow else metric),
            )
            np.testing.assert_array_equal(result.indices, expected.indices)
            assert result.cost.evaluations < expected.cost.evaluations
            yield f"Ctrl-C in {name}, on every back end", f"{worst:.2f} s, 130, no orphan, resumed", "2 s"


def full_disk(folder, data):
    points = uniform(300, 4)
    job = Job(folder, points, metric="slow", algorithm="brute_force", ledger="ledger")
    status, said = job.finish(before="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (500_000, 500_000))")
    assert status == 1
    assert "cannot write the ledger" in said
    kept = ms.read_ledger(folder / "ledger").num_rows
    assert job.finish()[0] == 0
    assert ms.load(job.output).cost.reused == kept
    oracle.assert_same(ms.load(job.output), ms.all_knn(points, metric=Slow()))
    yield "A full disk, which cuts a record off", f"an error; all {kept:,} whole records reused", "the same"


def ledger_cost(folder, data):
    numbers = count()
    for algorithm, n in (("brute_force", 1500), ("pivot_join", 5000), ("index_free", 1000)):
        run = partial(ms.all_knn, uniform(n, 8), 10, metric=Slow(), algorithm=algorithm)
        graph, plain = min((timed(run) for _ in range(2)), key=lambda lap: lap[1])
        ledgers = [folder / str(next(numbers)) for _ in range(2)]
        logged, evaluations = min(timed(run, ledger=each)[1] for each in ledgers), graph.cost.evaluations
        size = sum(path.stat().st_size for path in ledgers[0].iterdir())
        cost = f"{1e6 * (logged - plain) / evaluations:.2f} µs, {size / evaluations:.1f} bytes"
        yield f"The ledger's cost an evaluation, in {algorithm}", cost, "5 µs, 32 bytes"


def compiled_on_dask(folder, data):
    points = uniform(300_000, 32)
    with cluster() as client:
        for backend in (None, client):
            ms.all_knn(points[:30_000], 10, backend=backend)
        expected, threads = timed(partial(ms.all_knn, points, 10), workers=2)
        graph, seconds = timed(partial(ms.all_knn, points, 10), backend=client)
    oracle.assert_same(graph, expected)
    memory = " and ".join(f"{size / 1e6:,.0f} MB" for size in graph.cost.worker_bytes.values())
    outcome = f"{seconds / threads:.2f}× the {threads:.1f} s of two threads; the workers held {memory}"
    yield "300k 32-D points on two Dask workers", outcome, "1.3×"


class Given(ms.Dataset):
    points: list

    def load(self):
        return ms.Data(self.points)


def black_boxes(data):
    """The rows of the table of fewest evaluations: a name, the data, `hilbert` and the tie rule."""
    yield "words", rows.words(data), False, "any"
    yield "words, default ties", rows.words(data), False, "index"
    for name, load in (
        ("8-D", partial(rows.cube, 8)),
        ("20-D", partial(rows.cube, 20)),
        ("Fashion-MNIST", rows.fashion),
    ):
        yield name, load(), False, "any"
        yield f"{name}, Hilbert", load(), True, "any"
    yield "Crop", rows.crop(data), False, "any"
    yield "digits", rows.digits(), False, "any"


def dry_runs(folder, data):
    for name, row, hilbert, ties in black_boxes(data):
        config = {
            "dataset": Given(points=row.points),
            "metric": ms.metric(row.distance, hilbert=hilbert),
            "algorithm": {"name": "all_knn", "k": row.k, "ties": ties},
        }
        forecast, real = ms.dry_run(config), ms.run(config).cost.evaluations
        outcome = f"{forecast.evaluations / real:.2f}× the true count, for {forecast.spent / real:.0%} of it"
        yield f"The dry run on {name}", outcome, "0.5× to 2×"


TRIALS = scaling, kills, deaths, interruptions, full_disk, ledger_cost, compiled_on_dask, dry_runs


def main(data, names=()):
    print("| Trial | Measured | Must |\n|---|---|---|")
    for trial in TRIALS:
        if trial.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                for row in trial(Path(folder), data):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
