"""Real clusters and real commands, for the tests and the benchmark of long runs."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

import metricspace as ms

ROOT = Path(__file__).parents[1]


@contextmanager
def cluster(threads=1):
    """A client of two worker processes, on loopback."""
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Even without a dashboard, the scheduler serves HTTP, by default on every interface.
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=threads, memory_limit=0, **local) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


def calls(tally):
    """How often the metric `slow` has been called."""
    return sum(path.stat().st_size for path in Path(tally).iterdir())


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Job:
    """A YAML file in a folder of its own, with the plugin `slow` installed for its commands."""

    def __init__(self, folder, points, **config):
        self.folder, self.output, self.tally = folder, folder / "out", folder / "tally"
        self.checkpoint = folder / "out.checkpoint"
        self.tally.mkdir(parents=True)
        np.save(folder / "points.npy", points)
        (folder / "run.yaml").write_text(json.dumps({"dataset": "points.npy", "output": "out", **config}))
        about = folder / "site" / "slow-1.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text("Metadata-Version: 2.1\nName: slow\nVersion: 1\n")
        (about / "entry_points.txt").write_text("[metricspace]\nslow = tests.slow_plugin\n")

    @contextmanager
    def started(self, *options, before=""):
        """`metricspace run`, in a process group of its own, as a shell starts it."""
        program = f"{before}\nimport sys\nfrom metricspace.cli import main\nsys.exit(main())"
        paths = os.pathsep.join(map(str, (ROOT, self.folder / "site")))
        with subprocess.Popen(
            [sys.executable, "-c", program, "run", self.folder / "run.yaml", *options],
            env=os.environ | {"PYTHONPATH": paths},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def finish(self, *options, before=""):
        """The status, and what was said."""
        with self.started(*options, before=before) as process:
            said = process.communicate(timeout=300)[1]
            return process.returncode, said

    def has_records(self):
        """A ledger's file appears a moment before its records do."""
        return any(ms.read_ledger(path.parent).num_rows for path in self.checkpoint.glob("*/*.arrows"))

    def has_blocks(self):
        return any(self.checkpoint.glob("blocks-*.npz"))


def stop(process, number):
    """Send Ctrl-C to the whole group, as a terminal does, or any other signal to the command alone.

    Returns the seconds until the command ended, and those of its children that outlived it by two more.
    """
    children, clock = psutil.Process(process.pid).children(recursive=True), time.monotonic()
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    process.wait(60)
    seconds, deadline = time.monotonic() - clock, time.monotonic() + 2
    while (orphans := list(filter(_is_alive, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for orphan in orphans:
        orphan.kill()
    return seconds, orphans


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
