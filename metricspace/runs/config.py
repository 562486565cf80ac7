"""What a config may say, and the validated job that it describes."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from pydantic import StrictBool

from metricspace.algorithm import Algorithm
from metricspace.dataset import Dataset
from metricspace.errors import ConfigError, PluginError, suggest
from metricspace.metrics import Metric
from metricspace.options import Options
from metricspace.plugin import ConfigPath, Plugin
from metricspace.registry import Kind, Registry

NOT_IN_A_FILE = ("progress", "registry")
"""The options that only a program can give."""

_COMPRESSED = (".gz",)
_ANY_TEXT = ".txt"


class Config(Plugin):
    """A run of metricspace."""

    dataset: Any
    """Where the points come from: a file, or a mapping with a dataset's name and parameters."""
    metric: Any = None
    """A name, or a mapping with a name and parameters. The default is the one that suits the dataset."""
    algorithm: Any
    """A name, or a mapping with a name and parameters."""
    output: ConfigPath | None = None
    """A folder for the whole result, or a .csv, .tsv, .parquet, .mtx or .graphml file."""
    overwrite: StrictBool = False
    """Whether an earlier result at `output` may be replaced."""
    keep: tuple[str, ...] = ()
    """Columns of the input to repeat beside each point in the table."""
    escape_formulas: StrictBool = True
    """Whether text that a spreadsheet would run as a formula gets a leading apostrophe in a CSV."""


@dataclass(frozen=True)
class Job:
    """A config whose names and parameters are all valid. Nothing has been read yet."""

    config: Config
    dataset: Dataset
    metric: Metric | None
    """None leaves the choice to the dataset."""
    algorithm: Algorithm
    options: Options


def option_keys() -> list[str]:
    """The run options that a config's top level takes."""
    return [key for key in Options.model_fields if key not in NOT_IN_A_FILE]


def plan(
    document: Mapping[str, Any], *, folder: Path | None = None, place: str = "config", **given: Any
) -> Job:
    """Validate a config. Its paths start at `folder`. Keys and options in `given` take precedence."""
    keys = [*Config.model_fields, *option_keys()]
    if unknown := [str(key) for key in document if key not in keys]:
        raise ConfigError(f"{place}: unknown key {unknown[0]!r}; {_advise(unknown[0], keys)}")
    given = {key: value for key, value in given.items() if value is not None}
    # A path given beside the config starts at the working folder, not at the config's.
    for key in ("output", "ledger", "checkpoint"):
        if isinstance(given.get(key), str | PurePath):
            given[key] = Path(given[key]).expanduser().absolute()
    merged = {**document, **given}
    own = {key: merged.pop(key) for key in Config.model_fields if key in merged}
    config = Config.create(own, place=place, folder=folder)
    options = Options.create(merged, place=place, folder=folder)
    registry = options.plugins
    try:
        dataset = registry.create("dataset", name_dataset(config.dataset, registry), folder=folder)
        metric = None if config.metric is None else registry.create("metric", config.metric, folder=folder)
        algorithm = registry.create("algorithm", config.algorithm, folder=folder)
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}" if folder else str(error)) from None
    return Job(config, dataset, metric, algorithm, options)


def _advise(key: str, keys: list[str]) -> str:
    if key in ("k", "radius", "size", "ties"):
        return f"it belongs to the algorithm, as in algorithm: {{name: ..., {key}: ...}}"
    return suggest(key, keys)


def name_dataset(spec: Any, registry: Registry) -> Any:
    """A dataset's spec, where a file that comes without a name gets the dataset for its extension."""
    if isinstance(spec, PurePath) or (isinstance(spec, str) and PurePath(spec).suffix):
        spec = spec if spec in registry.offers["dataset"] else {"path": spec}
    if not isinstance(spec, Mapping) or "name" in spec or not isinstance(spec.get("path"), str | PurePath):
        return spec
    readers: dict[str, list[str]] = {}
    for name in registry.offers["dataset"]:
        with contextlib.suppress(PluginError):  # a broken plugin must not stop the others
            for extension in registry.find("dataset", name).extensions:
                readers.setdefault(extension, []).append(name)
    file = PurePath(str(spec["path"]).lower())
    extension = file.with_suffix("").suffix if file.suffix in _COMPRESSED else file.suffix
    names = readers.get(extension) or readers[_ANY_TEXT]
    if len(names) > 1:
        raise ConfigError(f"{' and '.join(names)} both read {extension} files; name the dataset to use")
    return {"name": names[0], **spec}


def describe(kind: Kind, plugin: Plugin, registry: Registry) -> dict[str, Any]:
    """A plugin as a config would spell it, with every default filled in and every path absolute."""
    model = type(plugin)
    targets = (model, f"{model.__module__}:{model.__qualname__}")
    names = [name for name, offers in registry.offers[kind].items() if offers[0].target in targets]
    name = names[0] if names and plugin.label() not in names else plugin.label()
    parameters = {key: plain(getattr(plugin, key)) for key in model.model_fields}
    if parameters.get("radius") is not None and "k" not in plugin.model_fields_set:
        parameters.pop("k", None)
    return {"name": name} | {key: value for key, value in parameters.items() if value is not None}


def plain(value: Any) -> Any:
    """A parameter as JSON holds it. An object that no config can spell is only named."""
    if isinstance(value, Path):
        return "-" if value.name == "-" else str(value.absolute())
    if isinstance(value, Mapping | Plugin):
        return {str(key): plain(item) for key, item in dict(value).items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str | int | float | None):
        return value
    return f"<{getattr(value, '__qualname__', type(value).__name__)}>"
