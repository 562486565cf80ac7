"""The gain of each step of docs/tutorial.md, on that page's own code."""

import contextlib
import io
import re
import time
from pathlib import Path

import numpy as np

import metricspace as ms
from tests.benchmarks import inputs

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


def cells(points, metric):
    times = []
    while sum(times) < 1.5 and len(times) < 10:
        start = time.perf_counter()
        graph = ms.all_knn(points, 10, metric=metric)
        times.append(time.perf_counter() - start)
    return f"{min(times):.2g} s | {graph.cost.per_element:,.0f}"


def main(_):
    page, names = (
        (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8"),
        {"__name__": "tutorial"},
    )
    with contextlib.redirect_stdout(io.StringIO()):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    small, large = (inputs.uniform(n, 8) ** 2 for n in SIZES)
    print(
        "| Step |"
        + "".join(f" Time, n={n:,} | Evaluations a point |" for n in SIZES)
        + "\n"
        + "|---" * 5
        + "|"
    )
    for step, (name, scales) in STEPS.items():
        metric = names[name]() if isinstance(names[name], type) else names[name]
        print(
            f"| {step} | {cells(small, metric)} | {cells(large, metric) if scales else ' | '} |", flush=True
        )
    built_in = (cells(np.sqrt(points), "euclidean") for points in (small, large))
    print(f"| The built-in `euclidean`, on the roots | {' | '.join(built_in)} |")
