from pathlib import Path

import jsonschema
import pytest

import metricspace as ms
from metricspace.runs.config import plan
from metricspace.runs.document import MAX_BYTES, parse, read_document
from metricspace.runs.schema import config_schema

EXAMPLES = sorted((Path(__file__).parents[3] / "docs" / "examples").glob("*.yaml"))
GOOD = {"dataset": {"name": "lines", "path": "words.txt"}, "algorithm": {"name": "all_knn", "k": 2}}
LAUGHS = "a0: &a0 [lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def test_yaml_is_read_as_people_mean_it():
    text = "radius: 1e-3\nid: no\noutput: 2030-01-31"
    assert parse(text, place="") == {"radius": 0.001, "id": "no", "output": "2030-01-31"}


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (b"k: 1\nk: 2\n", ms.ConfigError, "line 2: .*duplicate key"),
        (b"a:\n\tb: 1\n", ms.ConfigError, "line 2: .*spaces, not tabs"),
        (b"a: !!python/name:os.getcwd\n", ms.ConfigError, "line 1: .*constructor"),
        (b"a: !!int x\n", ms.ConfigError, "not valid YAML"),
        (b"a: n\xe9\n", ms.ConfigError, "UTF-8"),
        (b"", ms.ConfigError, "must be a mapping"),
        (b"a: " + b"[" * 10**4, ms.TooLargeError, "nesting"),
        (b"a: [" + b"1," * 10**5, ms.TooLargeError, "values"),
        (LAUGHS.encode(), ms.TooLargeError, "aliases"),
        (b"a: &a [*a]\n", ms.TooLargeError, "aliases"),
        (b"#" * (MAX_BYTES + 1), ms.TooLargeError, "limit for a config"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_refused(tmp_path, source, error, message):
    (tmp_path / "run.yaml").write_bytes(source)
    with pytest.raises(error, match=f"run.yaml.*{message}"):
        read_document(tmp_path / "run.yaml")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrik": "l2"}, "unknown key 'metrik'; did you mean 'metric'"),
        ({"k": 3}, "belongs to the algorithm"),
        ({"progress": True}, "unknown key 'progress'"),
        ({"metric": "euclidian"}, "did you mean 'euclidean'"),
        ({"dataset": {"name": "lines", "pth": "a"}}, "did you mean 'path'"),
        ({"algorithm": {"name": "all_knn", "k": 0}}, "k=0"),
        ({"workers": 0}, "workers=0"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(change, message):
    with pytest.raises(ms.ConfigError, match=f"run.yaml: .*{message}"):
        plan(GOOD | change, folder=Path("absent"), place="run.yaml")


def test_paths_start_at_the_config_but_keywords_at_the_working_folder():
    job = plan(GOOD | {"output": "out", "seed": 3, "workers": 2}, folder=Path("work"), workers=1)
    assert (job.dataset.path, job.config.output) == (Path("work/words.txt"), Path("work/out"))
    assert (job.options.seed, job.options.workers) == (3, 1)
    assert plan(GOOD, folder=Path("work"), output="out").config.output == Path.cwd() / "out"


def test_a_third_partys_dataset_is_chosen_by_its_extension():
    class Digits(ms.Dataset):
        extensions = (".digits",)
        path: ms.ConfigPath

        def load(self):
            return ms.Data([0, 1])

    class Plugin:
        @ms.hookimpl
        def metricspace_datasets(self):
            return {"digits": Digits, "broken": "absent:Module"}

    assert isinstance(plan(GOOD | {"dataset": "a.DIGITS"}, registry=ms.Registry(Plugin())).dataset, Digits)


def test_the_schema_accepts_the_examples_and_refuses_mistakes():
    schema = config_schema(ms.Registry())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    assert EXAMPLES
    for document in (GOOD, *map(read_document, EXAMPLES)):
        validator.validate(document)
    for change in ({"metric": "euclidian"}, {"algorithm": {"name": "all_knn", "kk": 1}}, {"sed": 1}):
        assert not validator.is_valid(GOOD | change)
    assert not validator.is_valid(GOOD | {"algorithm": {"name": "all_knn", "k": 0}})


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs(path, tmp_path):
    result = ms.run(path, output=tmp_path / "out")
    assert ms.load(tmp_path / "out").cost == result.cost
    assert result.cost.n > 1
