"""What the transformers, the exports and the report cost, against the search that they follow."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import metricspace as ms


def _seconds(*calls, repeats):
    """The best time of each call. They take turns, so that a busy moment favours none."""
    best = [np.inf] * len(calls)
    for _ in range(repeats):
        for place, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


def _row(work, seconds, search, most=None):
    must = f"at most {most:g}×" if most else ""
    print(f"| {work} | {seconds:.3f} s | {search:.3f} s | {seconds / search:.2f}× | {must} |", flush=True)


def transformers():
    from metricspace.sklearn import KNeighborsTransformer

    for dimension in (2, 3, 8):
        points = np.random.default_rng(0).random((100_000, dimension))
        transform = partial(KNeighborsTransformer(n_neighbors=10).fit_transform, points)
        times = _seconds(transform, partial(ms.all_knn, points, 10), repeats=15 if dimension < 8 else 4)
        _row(f"`KNeighborsTransformer`, 100k × {dimension}", *times, most=1.15)


def exports(points):
    graph, (search,) = ms.all_knn(points, 10), _seconds(partial(ms.all_knn, points, 10), repeats=3)
    calls = {
        "to_sparse": graph.to_sparse,
        "to_sparse, symmetric": partial(graph.to_sparse, symmetry="symmetric"),
        "to_sparse, mutual": partial(graph.to_sparse, symmetry="mutual"),
        "to_frame": graph.to_frame,
        "to_umap": graph.to_umap,
    }
    for name, call in calls.items():
        _row(f"{name}, 1M × 3", *_seconds(call, repeats=3), search, most=1)
    within = partial(ms.within, points, np.median(graph.distances[:, -1]))
    _row("to_sparse of pairs, 1M × 3", *_seconds(within().to_sparse, within, repeats=3), most=1)
    return graph, search


def files(graph, search, folder):
    graph.save(folder / "run")
    (seconds,) = _seconds(partial(ms.report, folder / "run"), repeats=2)
    _row(
        f"report, 1M × 3, {(folder / 'run' / 'report.html').stat().st_size / 1e6:.2f} MB", seconds, search, 3
    )
    for name in ("to_parquet", "to_matrix_market", "to_graphml"):
        write = partial(getattr(graph, name), folder / "edges", overwrite=True)
        _row(f"{name}, 1M × 3", *_seconds(write, repeats=1), search)


def main(data):
    print("| Work, k=10 | Time | The search | Ratio | Must |\n|---|---|---|---|---|")
    transformers()
    with tempfile.TemporaryDirectory() as folder:
        files(*exports(np.random.default_rng(0).random((1_000_000, 3))), Path(folder))
