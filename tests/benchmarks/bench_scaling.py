"""How time and memory grow with cores and points, and how soon a command answers."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import metricspace as ms
from tests.benchmarks.harness import CORES
from tests.benchmarks.inputs import uniform

PEAK = """
import numpy as np, metricspace as ms
from metricspace.limits import peak_memory
points = np.random.default_rng(0).random(({n}, {dimension}))
graph = ms.all_knn(points, 10)
data = points.nbytes + graph.indices.nbytes + graph.distances.nbytes
print(peak_memory() / 1e6, 300 + 3 * data / 1e6)
"""


def best(function, *arguments, repeats=3, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout


def main(data):
    print("| Measure | Measured | Target |\n|---|---|---|")
    words = (data / "sisap" / "English.dic").read_text().split()
    for name, points, metric in [
        ("1,000,000 × 3", uniform(1_000_000, 3), "euclidean"),
        ("100,000 × 32", uniform(100_000, 32), "euclidean"),
        ("English.dic", words, "edit_distance"),
    ]:
        one, every = (best(ms.all_knn, points, metric=metric, workers=workers) for workers in (1, CORES))
        print(f"| {CORES} cores against one, {name} | {one / every:.2f}× | 1.7× or more |", flush=True)
    small, large = (best(ms.all_knn, uniform(n, 3), repeats=2) for n in (1_000_000, 10_000_000))
    print(f"| Time of 10,000,000 × 3 against 1,000,000 | {large / small:.1f}× | 13× or less |", flush=True)
    for n, dimension in [(10_000_000, 3), (30_000, 256)]:
        peak, allowed = map(float, python("-c", PEAK.format(n=n, dimension=dimension)).split())
        print(
            f"| Peak memory, {n:,} × {dimension} | {peak:,.0f} MB | {allowed:,.0f} MB or less |", flush=True
        )
    print(f"| `metricspace --help` | {best(python, '-m', 'metricspace', '--help'):.2f} s | 0.3 s or less |")
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        np.savetxt(folder / "3-D.csv", uniform(1000, 3), delimiter=",")
        np.savetxt(folder / "64-D.csv", uniform(1000, 64), delimiter=",")
        (folder / "words.txt").write_text("\n".join(words[:1000]))
        for name in ("3-D.csv", "64-D.csv", "words.txt"):
            command, cache = ("-m", "metricspace", "knn", folder / name), str(folder / f"{name}.cache")
            cold, warm = (best(python, *command, repeats=times, NUMBA_CACHE_DIR=cache) for times in (1, 3))
            row = f"`metricspace knn`, 1,000 rows of {name}: first run; later | {cold:.1f} s; {warm:.2f} s"
            print(f"| {row} | 20 s; 1.5 s or less |", flush=True)
