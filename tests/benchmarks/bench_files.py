"""Reading and writing CSV, against pyarrow's own reader and writer."""

import atexit
import tempfile
from pathlib import Path

import numpy as np

import metricspace as ms
from tests.benchmarks.harness import Race

_REGISTRY = ms.Registry()


def _scratch():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return folder


def _rows(_):
    import pyarrow as pa
    import pyarrow.csv

    n, folder = 10**6, _scratch()
    coordinates = dict(zip("xyz", np.random.default_rng(0).random((3, n)), strict=True))
    table = pa.table({"id": [f"p{row}" for row in range(n)], **coordinates})
    path = Path(folder.name, "points.csv")
    with path.open("wb") as file:
        file.write(b"id,x,y,z\n")
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )
    return path


def _read(path):
    return _REGISTRY.create("dataset", {"name": "csv", "path": path}).load().points


def _arrow_read(path):
    import pyarrow.csv

    return pyarrow.csv.read_csv(path)


def _sums(answer):
    if isinstance(answer, np.ndarray):
        return answer.sum(axis=0)
    return [answer[name].to_numpy().sum() for name in "xyz"]


def _edges(_):
    n, random = 10**6, np.random.default_rng(0)
    graph = ms.Graph(random.integers(n, size=(n, 10)), np.sort(random.random((n, 10))))
    return graph, Path(_scratch().name, "edges.csv")


def _write(given):
    from metricspace.runs.tables import write_result

    graph, path = given
    with path.open("wb") as file:
        write_result(graph, ms.Data(None), file)
    return path


def _arrow_write(given):
    import pyarrow as pa
    import pyarrow.csv

    graph, path = given
    pyarrow.csv.write_csv(pa.table(graph.table()), path)
    return path


def _written(path):
    means = [column.to_numpy().mean() for column in _arrow_read(path).columns]
    path.unlink()
    return means


RACES = [
    Race("read 1M CSV rows", _rows, _read, {"pyarrow": _arrow_read}, _sums, must=1 / 2, goal=1 / 1.2),
    Race(
        "write 10M edges as CSV",
        _edges,
        _write,
        {"pyarrow": _arrow_write},
        _written,
        must=1 / 2,
        goal=1 / 1.2,
    ),
]
