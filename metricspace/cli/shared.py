"""The options that several commands share, and the config that they stand for."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from metricspace.cli import terminal
from metricspace.errors import ConfigError, suggest

if TYPE_CHECKING:
    from metricspace.registry import Kind
    from metricspace.results.base import Result
    from metricspace.runs.config import Job

_KINDS: tuple[Kind, ...] = ("dataset", "metric", "algorithm")
_DATASET_OPTIONS = ("columns", "ignore", "id", "header", "encoding")
_RUN_OPTIONS = ("output", "overwrite", "keep", "escape_formulas", "workers", "seed")
_LONG_RUN_OPTIONS = ("backend", "ledger", "checkpoint", "budget")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_input(parser: ArgumentParser) -> None:
    """The file, how to read it, and its metric."""
    parser.add_argument("file", metavar="FILE", help="the points; - is standard input")
    parser.add_argument(
        "-m",
        "--metric",
        metavar="NAME",
        help="see `metricspace plugins`; by default euclidean, or edit_distance for text",
    )
    group = parser.add_argument_group("reading the file")
    group.add_argument("--dataset", "--format", metavar="NAME", help="by default, chosen by the extension")
    group.add_argument(
        "--columns",
        type=_names,
        metavar="A,B",
        help="the columns that make a point: names, or numbers as 2-5",
    )
    group.add_argument("--ignore", type=_names, metavar="A,B", help="columns that are no part of a point")
    group.add_argument("--id", metavar="COLUMN", help="the column that names each point")
    group.add_argument("--header", action="store_const", const=True, help="the first row names the columns")
    group.add_argument("--no-header", dest="header", action="store_const", const=False, help="it is a point")
    group.add_argument("--encoding", metavar="NAME", help="such as latin-1; by default UTF-8")
    add_set(parser)


def add_set(parser: ArgumentParser) -> None:
    """Any plugin's parameters."""
    parser.add_argument(
        "-s",
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of any plugin, as in p=3 or metric.p=3; may be repeated",
    )


def add_output(parser: ArgumentParser, default: str = "CSV on standard output") -> None:
    """Where the result goes, and how the run is carried out."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help=f"a folder, or a .csv, .tsv, .parquet, .mtx or .graphml file; by default {default}",
    )
    group.add_argument("--overwrite", action="store_const", const=True, help="replace an earlier result")
    group.add_argument("--keep", type=_names, metavar="A,B", help="input columns to repeat beside each point")
    group.add_argument(
        "--no-escape-formulas",
        dest="escape_formulas",
        action="store_const",
        const=False,
        help="write text such as =1+1 without a leading apostrophe",
    )
    group = parser.add_argument_group("running")
    group.add_argument("--workers", type=int, metavar="N", help="how many cores to use; by default all")
    group.add_argument("--seed", type=int, metavar="N", help="seeds every random choice; by default 0")
    group.add_argument("--backend", metavar="NAME", help="threads, processes, or a Dask scheduler's address")
    group.add_argument("--ledger", metavar="FOLDER", help="keep every distance, and reuse those kept before")
    group.add_argument("--budget", type=int, metavar="N", help="stop rather than exceed N evaluations")
    group.add_argument(
        "--checkpoint", metavar="FOLDER", help="keeps work for resuming; by default OUT.checkpoint"
    )
    group.add_argument(
        "--no-checkpoint", dest="checkpoint", action="store_const", const=False, help="keep none"
    )


def add_algorithm(parser: ArgumentParser, default: str) -> None:
    """A method in place of the command's own."""
    parser.add_argument("-a", "--algorithm", default=default, metavar="NAME", help=f"by default {default}")


def document_of(given: Namespace, algorithm: str, **parameters: Any) -> dict[str, Any]:
    """The config that a command's FILE and options stand for. A parameter that is None was not given."""
    dataset = {key: getattr(given, key) for key in _DATASET_OPTIONS} | {"path": given.file}
    document = {
        "dataset": _given(dataset) | _spec(given.dataset),
        "metric": _spec(given.metric) or None,
        "algorithm": _spec(algorithm) | _given(parameters),
    }
    return with_settings(document, given.set)


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _spec(text: str | None) -> dict[str, Any]:
    """A plugin's name, or a mapping in YAML's braces."""
    if text is None:
        return {}
    return dict(_parse(text, text)) if text.startswith("{") else {"name": text}


def _parse(text: str, place: str) -> Any:
    from metricspace.runs.document import parse

    return parse(text, place=place)


def with_settings(document: Mapping[str, Any], settings: list[str]) -> dict[str, Any]:
    """A config with each KEY=VALUE of --set given to the plugin that has that parameter."""
    from metricspace.registry import installed
    from metricspace.runs.config import name_dataset

    changed = dict(document)
    if not settings:
        return changed
    specs = {**document, "dataset": name_dataset(document.get("dataset"), installed())}
    fields: dict[str, Any] = {}
    for kind in _KINDS:
        spec = {"name": specs[kind]} if isinstance(specs.get(kind), str) else specs.get(kind)
        if isinstance(spec, Mapping) and isinstance(spec.get("name"), str):
            changed[kind] = dict(spec)
            model = installed().find(kind, spec["name"])
            fields |= {f"{kind}.{key}": field for key, field in model.model_fields.items()}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise ConfigError(f"--set {setting}: write it as KEY=VALUE")
        key = key.replace("-", "_")
        matches = [full for full in fields if key in (full, full.partition(".")[2])]
        if not matches:
            choices = fields if "." in key else [full.partition(".")[2] for full in fields]
            raise ConfigError(f"--set {key}: no plugin in use has this parameter; {suggest(key, choices)}")
        if len(matches) > 1:
            raise ConfigError(f"--set {key}: write {' or '.join(matches)}")
        owner, _, parameter = matches[0].partition(".")
        literal = fields[matches[0]].annotation in (str, str | None) or (
            len(text) == 1 and not text.isdigit()
        )
        changed[owner][parameter] = text if literal else _parse(text, f"--set {key}")
    return changed


def options_of(given: Namespace) -> dict[str, Any]:
    """The keywords for `plan`: the top-level keys that the command line gives, and a bar for a terminal."""
    options = _given({key: getattr(given, key, None) for key in _RUN_OPTIONS + _LONG_RUN_OPTIONS})
    return options | {"progress": sys.stderr.isatty() and not given.quiet}


def carry_out(job: Job) -> Result:
    """Run a job, with its table on standard output if it names no output, and sum it up."""
    from metricspace.runs.runner import perform

    _spare_pandas()
    result = perform(job, stream=sys.stdout.buffer)
    terminal.summarise(result, job.config.output)
    return result


class _NoPandas:
    def find_spec(self, name: str, *_: Any) -> None:
        if name == "pandas":
            raise ImportError(name)


def _spare_pandas() -> None:
    """Arrow imports pandas, which is slow, only to ask whether its first array comes from it.

    It tries once, and again only if a plugin wants a frame.
    """
    import pyarrow

    finder: Any = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


def answer(given: Namespace, **parameters: Any) -> Result:
    """Run the command's algorithm on its FILE."""
    from metricspace.runs.config import plan

    document = document_of(given, given.algorithm, **parameters)
    return carry_out(plan(document, place="options", **options_of(given)))
