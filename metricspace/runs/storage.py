"""Saves any result as a versioned folder, and opens it again. Nothing stored is ever run or imported."""

import contextlib
import dataclasses
import hashlib
import json
import math
import os
import typing
import zipfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import metricspace
from metricspace.dataset import Data
from metricspace.errors import InputError, MetricSpaceError, PluginError
from metricspace.registry import Registry, installed
from metricspace.results.base import Result
from metricspace.runs.output import FORMAT, MANIFEST, staged
from metricspace.runs.tables import write_result
from metricspace.sweeps import folder as sweep_folder

VERSION = 1

_PACKAGES = ("metricspace-knn", "numpy", "numba", "pydantic")


def save(result: Result, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a result, with its table, as a new folder."""
    with staged(Path(folder).expanduser(), overwrite=overwrite) as partial:
        with (partial / "result.csv").open("wb") as file:
            write_result(result, Data(None, result.ids), file)
        store(result, partial)


def store(result: Result, folder: Path, about: Mapping[str, Any] | None = None) -> None:
    """Write the arrays, the ids and run.json, which also gets the entries of `about`."""
    arrays: dict[str, Any] = {}
    values = result.stored()
    ids = values.pop("ids", None)
    fields = {name: _encode(value, name, arrays) for name, value in values.items()}
    # The archive's own checksums guard the arrays.
    with zipfile.ZipFile(folder / "arrays.npz", "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION, "kind": type(result).__name__}
    manifest["arrays"] = _outline(arrays)
    if ids is not None:
        text = json.dumps(list(map(str, ids))).encode()
        (folder / "ids.json").write_bytes(text)
        manifest["ids_sha256"] = hashlib.sha256(text).hexdigest()
    cost = result.cost
    manifest["evaluations"] = {
        "total": int(cost.evaluations),
        "phases": fields["cost"]["phases"],
        "per_element": cost.per_element,
        "share": cost.share,
    }
    manifest |= {"packages": {name: version(name) for name in _PACKAGES}, **(about or {}), "result": fields}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _outline(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return {name: {"dtype": array.dtype.name, "shape": list(array.shape)} for name, array in arrays.items()}


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """A value as JSON. Its arrays move to `arrays`."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): _encode(item, f"{name}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{name}.{at}", arrays) for at, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    raise PluginError(
        f"the result's {name} is a {type(value).__name__}; only arrays and JSON values are stored"
    )


def _decode(value: Any, annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        items = [_decode(item, None, arrays) for item in value]
        return tuple(items) if typing.get_origin(annotation) is tuple else items
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$array"}:
        return arrays[value["$array"]]
    if value.keys() == {"$float"}:
        return float(value["$float"])
    for record in (annotation, *typing.get_args(annotation)):
        if isinstance(record, type) and (dataclasses.is_dataclass(record) or hasattr(record, "_fields")):
            return record(
                **{key: _decode(item, _annotation(record, key), arrays) for key, item in value.items()}
            )
    return {key: _decode(item, None, arrays) for key, item in value.items()}


def _annotation(record: type, key: str) -> Any:
    """One field's type. The others are left alone, as theirs may be imported for type checkers only."""
    for owner in record.__mro__:
        if key in (annotations := getattr(owner, "__annotations__", {})):
            holder = type(
                "Holder", (), {"__annotations__": {key: annotations[key]}, "__module__": owner.__module__}
            )
            with contextlib.suppress(NameError):
                return typing.get_type_hints(holder)[key]
    return None


def load(folder: str | os.PathLike[str], *, registry: Registry | None = None) -> Any:
    """Open the result that a run, or `save`, wrote to a folder."""
    folder = Path(folder).expanduser()
    if (folder / sweep_folder.MANIFEST).is_file():
        return sweep_folder.load_sweep(folder)
    manifest = read_manifest(folder)
    kind = _find_kind(str(manifest.get("kind")), folder, registry)
    with _reading(folder, "arrays.npz"), np.load(folder / "arrays.npz", allow_pickle=False) as archive:
        arrays = dict(archive)
        if _outline(arrays) != manifest["arrays"]:
            raise ValueError(f"its arrays are not those that {MANIFEST} lists")
    ids = None
    if "ids_sha256" in manifest:
        with _reading(folder, "ids.json"):
            text = (folder / "ids.json").read_bytes()
            if hashlib.sha256(text).hexdigest() != manifest["ids_sha256"]:
                raise ValueError("its checksum is wrong")
            ids = np.array(json.loads(text), dtype=object)
    with _reading(folder, MANIFEST):
        values = {
            key: _decode(item, _annotation(kind, key), arrays) for key, item in manifest["result"].items()
        }
        return kind.restored(values | {"ids": ids})


def read_manifest(folder: Path) -> dict[str, Any]:
    """The contents of a result's run.json, if this version of metricspace understands them."""
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a result of metricspace: {cause}")
    with _reading(folder, MANIFEST):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest.get("format") != FORMAT:
            raise InputError(f"{folder} is not a result of metricspace: its {MANIFEST} is another program's")
        if manifest["version"] > VERSION:
            raise InputError(
                f"{folder} has format version {manifest['version']}, and this metricspace reads up to "
                f"version {VERSION}; upgrade metricspace-knn"
            )
    return manifest


@contextlib.contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except MetricSpaceError:
        raise
    except Exception as error:  # zipfile, NumPy and json each fail on damage in many ways
        raise InputError(f"{folder} is damaged: {name}: {type(error).__name__}: {error}") from None


def _find_kind(name: str, folder: Path, registry: Registry | None) -> type[Result]:
    """The class of result with this name, among ours and those of the installed algorithms."""
    ours = getattr(metricspace, name, None)
    if isinstance(ours, type) and issubclass(ours, Result):
        return ours
    registry = registry or installed()
    for algorithm in registry.offers["algorithm"]:
        with contextlib.suppress(PluginError):
            registry.find("algorithm", algorithm)
    kinds = [Result]
    for kind in kinds:
        if kind.__name__ == name:
            return kind
        kinds += kind.__subclasses__()
    raise InputError(f"{folder} holds a result of the unknown kind {name!r}; install the plugin that made it")
