"""The gain of each step of docs/tutorial.md, on that page's own code."""

import contextlib
import functools
import io
import re
import time
from pathlib import Path

import numpy as np

import metricspace as ms
from tests.benchmarks import inputs
from tests.benchmarks.harness import Race

SIZES = 3_000, 100_000
# Each step's name on the page, and whether it is quick enough for the larger size.
STEPS = {
    "0. A function": ("hellinger", False),
    "1. The definition": ("Defined", False),
    "1. With `hilbert`": ("Embedded", True),
    "2. Many pairs at once": ("Batched", True),
    "3. A sketch": ("Sketched", True),
    "3. With a kernel": ("Compiled", True),
    "4. A scan, and no sketch": ("Scanned", True),
}


@functools.cache
def tutorial():
    """The names that the page defines."""
    page, names = (
        (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8"),
        {"__name__": "tutorial"},
    )
    with contextlib.redirect_stdout(io.StringIO()):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def histograms(_):
    tutorial()
    points = inputs.uniform(SIZES[-1], 8) ** 2
    return points, np.sqrt(points / 2)


RACES = [
    Race(
        "a third party's NumPy sketch, 100k × 8",
        histograms,
        lambda given: ms.all_knn(given[0], 10, metric=tutorial()["Sketched"]()).distances,
        {"the built-in euclidean": lambda given: ms.all_knn(given[1], 10).distances},
        must=0.5,
    )
]


def cells(points, metric):
    """On one core, which is all that the first steps can use."""
    ms.all_knn(points[:300], 10, metric=metric, workers=1)
    times = []
    while sum(times) < 1.5 and len(times) < 10:
        start = time.process_time()
        graph = ms.all_knn(points, 10, metric=metric, workers=1)
        times.append(time.process_time() - start)
    return f"{float(f'{min(times):.2g}'):g} s | {graph.cost.per_element:,.0f}"


def main(_):
    small, large = (inputs.uniform(n, 8) ** 2 for n in SIZES)
    print("\n| Step |" + "".join(f" Time, n={n:,} | Evaluations a point |" for n in SIZES))
    print("|---" * 5 + "|")
    for step, (name, scales) in STEPS.items():
        metric = tutorial()[name]() if name.istitle() else tutorial()[name]
        print(f"| {step} | {cells(small, metric)} | {cells(large, metric) if scales else '|'} |", flush=True)
    built_in = (cells(np.sqrt(points), "euclidean") for points in (small, large))
    print(f"| The built-in `euclidean`, on the roots | {' | '.join(built_in)} |")
