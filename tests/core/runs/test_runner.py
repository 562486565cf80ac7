import csv
import gzip
import hashlib
import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import metricspace as ms
from metricspace.runs.output import staged


@pytest.fixture
def config(tmp_path):
    (tmp_path / "points.csv").write_text('id,x,note\n007,0,=1+1\nNA,1,-5\n@c,4.0,"a,""b"""\n')
    algorithm = {"name": "brute_force", "k": 1}
    return {"dataset": tmp_path / "points.csv", "algorithm": algorithm, "output": tmp_path / "runs" / "a"}


def rows(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_the_output_folder(config):
    graph, folder = ms.run(config), config["output"]
    assert graph.ids.tolist() == ["007", "NA", "@c"]
    assert (folder / "result.csv").read_text() == "source,target,distance\n007,NA,1\nNA,007,1\n'@c,NA,3\n"
    assert [row[1] for row in rows(folder / "points.csv")] == ["note", "'=1+1", "-5", 'a,"b"']
    assert np.load(folder / "arrays.npz")["indices"].tolist() == [[1], [0], [1]]
    about = json.loads((folder / "run.json").read_text())
    assert about["input"]["sha256"] == hashlib.sha256(config["dataset"].read_bytes()).hexdigest()
    assert about["evaluations"] == {"total": 3, "phases": graph.cost.phases, "per_element": 1, "share": 1}
    log = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    assert (log[0]["evaluations"], log[-1]["evaluations"]) == (0, 3)
    assert [entry.name for entry in folder.parent.iterdir()] == ["a"]
    assert ms.run(about["config"], overwrite=True).indices.tolist() == graph.indices.tolist()


def test_single_files(config, tmp_path):
    ms.run(config | {"keep": ["Note"], "escape_formulas": False}, output=tmp_path / "new" / "a.csv")
    table = rows(tmp_path / "new" / "a.csv")
    assert table[0] == ["source", "target", "distance", "source_note", "target_note"]
    assert table[1:] == [["007", "NA", "1", "=1+1", "-5"], ["NA", "007", "1", "-5", "=1+1"], table[3]]
    ms.run(config, output=tmp_path / "a.tsv.gz")
    assert gzip.decompress((tmp_path / "a.tsv.gz").read_bytes()).split(b"\n")[1] == b"007\tNA\t1"
    ms.run(config, output=tmp_path / "a.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet")["source_id"].to_pylist() == ["007", "NA", "@c"]


def test_repeated_ids_come_with_row_numbers(config, tmp_path):
    config["dataset"].write_text("id,x\na,0\na,1\n")
    ms.run(config, output=tmp_path / "a.csv")
    assert rows(tmp_path / "a.csv")[1:] == [["a", "a", "1", "0", "1"], ["a", "a", "1", "1", "0"]]


def test_a_sample_has_the_chosen_rows_as_typed(config):
    sample = ms.run(config | {"algorithm": {"name": "greedy_permutation", "size": 2}})
    header, *chosen = rows(config["output"] / "result.csv")
    assert header[:4] == ["id", "x", "note", "row"]
    assert [row[:4] for row in chosen] == [["007", "0", "'=1+1", "0"], ["'@c", "4.0", 'a,"b"', "2"]]
    assert ms.load(config["output"]).radii.tolist() == sample.radii.tolist()


def test_a_sample_of_a_parquet_file_has_columns_of_any_type(config, tmp_path):
    columns = {
        "box": [{"a": 1}, None],
        "kind": pa.array(["u", "=v"]).dictionary_encode(),
        "day": [date(2030, 1, 31), None],
        "raw": [b"\xff", None],
        "vector": [[0.0, 1.0], [2.0, 3.0]],
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    ms.run(config | {"dataset": tmp_path / "a.parquet", "algorithm": "greedy_permutation"})
    assert [row[:5] for row in rows(config["output"] / "result.csv")[1:]] == [
        ["{'a': 1}", "u", "2030-01-31", "b'\\xff'", "[0.0, 1.0]"],
        ["", "'=v", "", "", "[2.0, 3.0]"],
    ]


def test_a_table_of_many_blocks_has_every_distance_exactly(tmp_path):
    random = np.random.default_rng(0)
    distances = random.random((90_000, 2)) * 10.0 ** random.integers(-300, 300, (90_000, 2))
    graph = ms.Graph(random.integers(90_000, size=(90_000, 2)), distances)
    graph.save(tmp_path / "a")
    table = np.loadtxt(tmp_path / "a" / "result.csv", delimiter=",", skiprows=1)
    assert np.array_equal(table, np.column_stack(list(graph.table().values())))


def test_nothing_is_replaced_silently(config, tmp_path):
    ms.run(config)
    with pytest.raises(ms.ConfigError, match="earlier result"):
        ms.run(config)
    with pytest.raises(ms.ConfigError, match="k=9"):
        ms.run(config | {"algorithm": {"name": "brute_force", "k": 9}}, overwrite=True)
    assert ms.load(config["output"]).k == 1
    ms.run(config | {"algorithm": {"name": "brute_force", "k": 2}}, overwrite=True)
    assert ms.load(config["output"]).k == 2
    (config["output"] / "notes.txt").write_text("mine")
    (tmp_path / "b.partial").mkdir()
    (tmp_path / "b.partial" / "notes.txt").write_text("mine")
    for output, message in [
        (config["output"], "notes.txt, which would be lost"),
        (tmp_path / "runs", "not a result"),
        (tmp_path / "b", "in the way"),
        (config["dataset"], "is the input"),
    ]:
        with pytest.raises(ms.ConfigError, match=message):
            ms.run(config, output=output, overwrite=True)
    assert [path.read_text() for path in tmp_path.rglob("notes.txt")] == ["mine", "mine"]


def test_two_runs_cannot_share_an_output(config):
    with staged(config["output"]) as partial:
        (partial / "log.jsonl").write_text("first")
        with pytest.raises(ms.ConfigError, match="another run"):
            ms.run(config)
    assert (config["output"] / "log.jsonl").read_text() == "first"


def test_the_log_grows_during_the_run_and_a_cancelled_run_leaves_nothing(config, tmp_path):
    def cancel(_):
        assert (tmp_path / "runs" / "a.partial" / "log.jsonl").read_text().count("\n") == 1
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ms.run(config, progress=cancel)
    assert [entry.name for entry in tmp_path.iterdir()] == ["points.csv"]


def test_a_bad_point_is_named_by_its_line(config):
    config["dataset"].write_text("Places\nlat,lon\n1,2\n\n120,3\n")
    with pytest.raises(ms.InputError, match=r"points\.csv, line 5: the point .*120"):
        ms.run(config | {"metric": "haversine"})
