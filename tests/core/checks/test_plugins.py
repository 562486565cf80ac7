import numpy as np
import pyarrow.parquet
import pytest

import metricspace as ms
from metricspace.registry import installed

NEEDS = {"within": {"radius": 0.2}, "random_sample": {"size": 9}}


def failed(report):
    return [finding.name for finding in report.failures]


@pytest.mark.parametrize("name", sorted(installed().offers["algorithm"]))
def test_every_algorithm_keeps_the_contract(name):
    points = np.random.default_rng(0).integers(1, 9, (50, 2)) * 0.1
    report = ms.check_algorithm({"name": name, **NEEDS.get(name, {})}, points)
    assert report.ok, report


class Sloppy(ms.NeighbourMethod):
    """Ties go to the highest index, and it goes round the tally."""

    def search(self, space, answer):
        answer.will_overwrite()
        for row, point in enumerate(space.points if answer.k else ()):
            distances = np.array([space.metric.distance(point, other) for other in space.points])
            distances[row] = np.inf
            answer.indices[row] = np.lexsort((-np.arange(len(space)), distances))[: answer.k]
            answer.distances[row] = distances[answer.indices[row]]


def test_a_method_with_wrong_ties_pairs_and_counts():
    report = ms.check_algorithm(Sloppy(k=2), [0, 1, 2, 3])
    assert failed(report) == ["counting", "neighbours", "radius"]
    assert "k=1 gives wrong indices: [1] is [2], not [0]" in str(report)


def test_an_algorithm_that_ignores_the_seed():
    class Fickle(ms.Algorithm):
        def run(self, space):
            return ms.Selection(np.random.default_rng().permutation(len(space)), len(space))

    assert failed(ms.check_algorithm(Fickle())) == ["repeatability"]


@pytest.mark.parametrize(
    ("load", "failures"),
    [
        (lambda: ms.Data(np.eye(3), ["a", "b", "c"]), []),
        (lambda: ms.Data(["cat", "cart"], metric="edit_distance"), []),
        (lambda: np.eye(3), ["points"]),
        (lambda: ms.Data([]), ["points"]),
        (lambda: 1 / 0, ["points"]),
        (lambda: ms.Data(np.eye(3), ["a"]), ["ids"]),
        (lambda: ms.Data(np.eye(3), [1, 2, 3]), ["ids"]),
        (lambda: ms.Data(["cat", "cart"]), ["metric"]),
        (lambda: ms.Data([0, 1, 2, np.nan]), ["metric"]),
        (lambda: ms.Data(np.random.default_rng().random((3, 2))), ["repeatability"]),
    ],
)
def test_datasets(load, failures):
    class Source(ms.Dataset):
        def load(self):
            return load()

    assert failed(ms.check_dataset(Source())) == failures


FILES = {
    "text": b"cat\ncart\n",
    "lines": b"cat\ncart\n",
    "csv": b"name,x,y\na,1.5,2\nb,0.5,7\n",
    "tsv": b"x\ty\n1.5\t2\n0.5\t7\n",
    "whitespace": b"1.5 2\n0.5 7\n",
    "sisap": b"2 2 1\n1.5 2\n0.5 7\n",
    "fasta": b">a\nACGT\n>b\nAGT\n",
    "fps": b"#FPS1\n#num_bits=8\n0f\ta\nf1\tb\n",
    **dict.fromkeys(("fvecs", "ivecs"), np.array([1, 7, 1, 9], "<i4").tobytes()),
    "bvecs": b"\1\0\0\0a\1\0\0\0b",
}
WRITERS = {
    "npy": lambda file: np.save(file, np.eye(2)),
    "npz": lambda file: np.savez(file, np.eye(2)),
    "parquet": lambda file: pyarrow.parquet.write_table(pyarrow.table({"x": [1.5, 0.5]}), file),
}


@pytest.mark.parametrize("name", [*FILES, *WRITERS, "uniform"])
def test_every_built_in_dataset_keeps_the_contract(name, tmp_path):
    parameters = {"n": 9, "dimension": 2} if name == "uniform" else {"path": tmp_path / "points"}
    with (tmp_path / "points").open("wb") as file:
        WRITERS[name](file) if name in WRITERS else file.write(FILES.get(name, b""))
    report = ms.check_dataset({"name": name, **parameters})
    assert report.ok, report
