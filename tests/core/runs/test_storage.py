import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import metricspace as ms

STORED = Path(__file__).with_name("version-1")


class Span(NamedTuple):
    low: float
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Spans(ms.Result):
    widths: np.ndarray
    span: Span | None
    shape: tuple[int, ...]


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "copy"))


def test_a_result_of_version_1_opens():
    graph = ms.load(STORED)
    assert graph.indices.tolist() == [[1], [0], [0], [0]]
    assert graph.distances.tolist() == [[1], [1], [3], [3]]
    assert graph.ids.tolist() == ["cat", "cart", "dog", "=1"]
    assert (graph.cost.evaluations, graph.method) == (6, "brute_force")


def test_zero_distances_survive(tmp_path):
    pairs = ms.within([0, 0, 7], 1, algorithm="brute_force")
    pairs.save(tmp_path / "pairs")
    again = ms.load(tmp_path / "pairs")
    assert (again.to_sparse().data.tolist(), again.shape, again.cost) == ([0, 0], (3, 3), pairs.cost)
    assert (tmp_path / "pairs" / "result.csv").read_text() == "source,target,distance\n0,1,0\n"


def test_a_plugins_own_kind_of_result_survives(tmp_path):
    details = {"supports": np.arange(3), "more": [np.int64(1), {"limit": np.inf}]}
    Spans(np.ones(2), Span(-np.inf, np.eye(2)), (1, 2), details=details, ids=["a\0", "é"]).save(
        tmp_path / "a"
    )
    again = ms.load(tmp_path / "a")
    assert (type(again), again.span.low, again.shape) == (Spans, -np.inf, (1, 2))
    assert again.span.high.tolist() == [[1, 0], [0, 1]]
    assert again.details["supports"].tolist() == [0, 1, 2]
    assert again.details["more"] == [1, {"limit": np.inf}]
    assert again.ids.tolist() == ["a\0", "é"]


def test_an_object_is_never_pickled(tmp_path):
    with pytest.raises(ms.PluginError, match=r"details\.thing is a set"):
        ms.Result(details={"thing": {1}}).save(tmp_path / "a")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2.*upgrade"),
        ({"format": "other"}, "not a result"),
        ({"kind": "os:getcwd"}, "unknown kind"),
        ({"result": {}}, "damaged: run.json"),
    ],
)
def test_a_foreign_manifest_is_refused(folder, change, message):
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | change))
    with pytest.raises(ms.InputError, match=message):
        ms.load(folder)


@pytest.mark.parametrize("name", ["run.json", "arrays.npz", "ids.json"])
def test_a_cut_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(ms.InputError, match=f"damaged: {name}"):
        ms.load(folder)
    (folder / name).unlink()
    with pytest.raises(ms.InputError, match=name):
        ms.load(folder)


def test_a_changed_distance_is_noticed(folder):
    contents = (folder / "arrays.npz").read_bytes()
    (folder / "arrays.npz").write_bytes(contents.replace(np.float64(3).tobytes(), np.float64(2).tobytes()))
    with pytest.raises(ms.InputError, match="damaged"):
        ms.load(folder)


@pytest.mark.parametrize("indices", [np.array([{1}], object), np.zeros((2, 1), np.int64)])
def test_other_arrays_are_refused(folder, indices):
    np.savez(folder / "arrays.npz", indices=indices, distances=np.ones((4, 1)))
    with pytest.raises(ms.InputError, match=r"damaged: arrays\.npz"):
        ms.load(folder)


def test_a_folder_is_not_named_like_a_file(tmp_path):
    with pytest.raises(ms.ConfigError, match="named like a file"):
        ms.all_knn([0, 1], k=1).save(tmp_path / "graph.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_file_browser_does_not_block_overwriting(tmp_path):
    ms.all_knn([0, 1], k=1).save(tmp_path / "run")
    (tmp_path / "run" / ".DS_Store").touch()
    ms.all_knn([0, 2], k=1).save(tmp_path / "run", overwrite=True)
    assert ms.load(tmp_path / "run").distances.tolist() == [[2], [2]]
