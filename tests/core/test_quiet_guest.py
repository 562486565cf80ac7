"""The library changes nothing in its host, and works wherever the host puts it."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import joblib
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import metricspace as ms
import metricspace_plugins
from tests import oracle

POINTS = np.random.default_rng(0).random((1500, 3))
START = """
import numpy as np
import metricspace as ms

points = np.random.default_rng(0).random((1500, 3))
"""


def python(*parts, **options):
    """Run a program in a new process, which must end well."""
    program = "\n".join(map(dedent, parts))
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done


def blas_threads():
    libraries = ThreadpoolController().select(threading_layer="pthreads").info()
    return [each["num_threads"] for each in sorted(libraries, key=lambda each: each["filepath"])]


@pytest.fixture(scope="module")
def expected():
    return ms.all_knn(POINTS, 5, workers=1)


def test_importing_loads_no_library_and_no_extra():
    loaded = python("import sys, metricspace; print(*sys.modules)").stdout.split()
    assert not {"numpy", "numba", "pydantic", "scipy", "sklearn", "pandas", "matplotlib", "dask"} & set(
        loaded
    )


def test_each_missing_extra_gives_its_install_command(expected):
    python(
        """
        import sys
        sys.modules.update(dict.fromkeys(["scipy", "sklearn", "pandas", "matplotlib", "dask"]))
        """,
        START,
        """
        import pytest

        graph = ms.all_knn(points, 5)
        assert "<table>" in graph._repr_html_()
        for extra, use in [
            ("sklearn", graph.to_sparse),
            ("sklearn", lambda: __import__("metricspace.sklearn")),
            ("frames", graph.to_frame),
            ("plots", graph.plot),
        ]:
            with pytest.raises(ms.MissingExtraError) as caught:
                use()
            assert f'pip install ".[{extra}]"' in str(caught.value)
        """,
    )


def test_nothing_global_changes_and_nothing_is_printed(expected):
    done = python(
        """
        import contextlib, gc, io, logging, multiprocessing, os, random, signal, sys, threading, warnings
        import numba, numpy as np, scipy.linalg, scipy.sparse, threadpoolctl

        def state():
            loggers = logging.root, logging.getLogger("metricspace")
            return {
                "environment": dict(os.environ),
                "folder": os.getcwd(),
                "signals": [signal.getsignal(number) for number in signal.valid_signals()],
                "logging": [(logger.handlers[:], logger.level) for logger in loggers],
                "warnings": warnings.filters[:],
                "threads": threading.enumerate(),
                "pools": threadpoolctl.threadpool_info(),
                "numba": {name: value for name, value in vars(numba.config).items() if name.isupper()},
                "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist()),
                "random": random.getstate(),
                "start method": multiprocessing.get_start_method(allow_none=True),
                "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), gc.isenabled()),
                "hooks": (sys.excepthook, threading.excepthook, sys.stdout, sys.stderr),
                "subnormals": float(np.float64(5e-324) * 2),
            }

        before = state()
        """,
        START,
        """
        ms.all_knn(points, 5, workers=2).to_sparse()
        ms.all_knn(points[:30], 2, metric=lambda a, b: abs(a - b).sum())
        with contextlib.redirect_stderr(io.StringIO()) as bar:
            ms.all_knn(points, 5, progress=True)
        assert "evaluations" in bar.getvalue()
        after = state()
        for key in before:
            assert before[key] == after[key], (key, before[key], after[key])
        """,
    )
    assert done.stdout + done.stderr == ""


def test_runs_from_several_threads_at_once(expected):
    index, barrier = ms.Index(POINTS), threading.Barrier(6)

    def run(turn):
        barrier.wait(60)
        return ms.all_knn(POINTS, 5, workers=1 + turn % 3), index.knn(POINTS, 6)

    with ThreadPoolExecutor(6) as pool:
        for graph, answer in pool.map(run, range(18)):
            oracle.assert_same(graph, expected)
            assert graph.cost.n == len(POINTS)
            np.testing.assert_array_equal(answer.indices[:, 1:], expected.indices)


def test_blas_gets_its_threads_back_when_the_last_run_ends_on_another_thread(expected):
    inside, leave = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def run(turn):
        def waiting(a, b):
            inside.release()
            return leave[turn].wait(60)

        ms.all_knn([0, 1], 1, metric=waiting, workers=1)

    before = blas_threads()
    with ThreadPoolExecutor(2) as pool:
        runs = []
        for turn in range(2):
            runs.append(pool.submit(run, turn))
            assert inside.acquire(timeout=60)
        seen = [blas_threads()]
        for turn in range(2):
            leave[turn].set()
            runs[turn].result()
            seen.append(blas_threads())
        with ThreadpoolController().limit(limits=1):
            seen.append(blas_threads())  # the host is in charge again
    one = [1] * len(before)
    assert seen == [one, one, before, one]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_fork_works_after_a_run_and_during_one(expected):
    python(
        START,
        """
        import os, signal, threading

        def forked_run_agrees():
            if child := os.fork():
                return os.waitpid(child, 0)[1] == 0
            signal.alarm(60)
            same = np.array_equal(ms.all_knn(points, 5, workers=2).indices, expected)
            os._exit(not (same and np.array_equal(index.knn(points, 6).indices[:, 1:], expected)))

        def keep_running():
            while busy:
                ms.all_knn(points, 5, workers=2), index.knn(points, 6)

        expected, index = ms.all_knn(points, 5, workers=2).indices, ms.Index(points)
        index.knn(points, 6)
        assert forked_run_agrees()
        busy = True
        threading.Thread(target=keep_running, daemon=True).start()
        agreed = all(forked_run_agrees() for _ in range(20))
        busy = False
        assert agreed
        """,
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_fork_works_while_another_thread_is_inside_a_metric():
    python(
        START,
        """
        import os, signal, threading

        inside = threading.Event()

        class Stuck(ms.Metric):
            def distance(self, a, b):
                return 0

            def sketch(self, points):
                inside.set()
                threading.Event().wait()

        ms.all_knn(points, 5)
        threading.Thread(target=lambda: ms.all_knn([0, 1], 1, metric=Stuck()), daemon=True).start()
        inside.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(ms.all_knn(points, 5).k - 5)
        assert os.waitpid(child, 0)[1] == 0
        """,
    )


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_runs_inside_joblib_workers(expected, backend):
    # With max_nbytes=0, processes get the points as a read-only memory map.
    tasks = (joblib.delayed(ms.all_knn)(POINTS, 5) for _ in range(3))
    for graph in joblib.Parallel(2, backend=backend, max_nbytes=0)(tasks):
        oracle.assert_same(graph, expected)


def test_runs_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    # Permissions do not bind root, so a file stands wherever a folder would have to be made.
    install, home = tmp_path / "install", tmp_path / "home"
    for package in (ms, metricspace_plugins):
        source = Path(package.__file__).parent
        shutil.copytree(source, install / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in [home, *(folder.parent / "__pycache__" for folder in install.rglob("__init__.py"))]:
        blocked.touch()
    files = set(tmp_path.rglob("*"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    done = python(
        """
        import metricspace as ms
        print(ms.__file__, ms.all_knn([5, 5, 5, 9], 1, algorithm="brute_force").indices.ravel())
        """,
        cwd=install,
        env=environment | {"HOME": str(home), "PYTHONPATH": str(install)},
    )
    assert done.stdout.strip() == f"{install / 'metricspace' / '__init__.py'} [1 0 0 0]"
    assert not done.stderr
    assert set(tmp_path.rglob("*")) == files


def test_a_callback_sees_the_counts_rise_on_the_callers_thread():
    seen = []
    graph = ms.all_knn(POINTS, 5, progress=lambda state: seen.append((state, threading.get_ident())))
    counts = [state.evaluations for state, _ in seen]
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] == graph.cost.evaluations
    assert {thread for _, thread in seen} == {threading.get_ident()}


def test_the_work_of_an_inner_phase_is_no_progress_of_the_outer():
    class Nested(ms.Algorithm):
        def run(self, space):
            with space.phase("outer", total=4):
                space.meter["done"] += 1
                return space.solve("all_knn")

    seen = []
    ms.solve(POINTS, Nested(), progress=seen.append)
    assert (seen[-1].phase, seen[-1].fraction) == ("outer", 0.25)


@pytest.mark.parametrize("metric", ["euclidean", lambda a, b: abs(a[0] - b[0])])
def test_a_callback_cancels_by_raising(metric):
    class Cancelled(Exception):
        pass

    def cancel(state):
        if state.evaluations:
            raise Cancelled(state)

    before, hours_of_work = set(threading.enumerate()), np.random.default_rng(0).random((10**6, 3))
    with pytest.raises(Cancelled) as caught:
        ms.all_knn(hours_of_work, 1, metric=metric, algorithm="brute_force", progress=cancel)
    assert caught.value.args[0].fraction < 1
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
