"""Digests that tie stored work to its points and metric. They are the same in every process."""

import copyreg
import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from metricspace.errors import InputError
from metricspace.functions import Function
from metricspace.metrics import Metric
from metricspace.plugin import Plugin

_PLAIN = {str, bytes, int, float, bool, complex, type(None)}


def fingerprint(value: Any) -> str:
    """A digest of any value that could be pickled. A pickle will not do: it depends on the order of sets."""
    return _digest(value, {}).hex()


def point_marks(points: Any) -> np.ndarray:
    """64 bits for each point."""
    return np.frombuffer(b"".join(_digest(point, {})[:8] for point in points), "<u8")


def identity(metric: Metric) -> dict[str, str]:
    """What must stay the same for a stored distance to stay true."""
    if not isinstance(metric, Function):
        return {"name": metric.label(), "parameters": fingerprint(metric), "version": str(metric.version)}
    function, arguments = _unwrapped(metric.function)
    name = getattr(function, "__name__", type(function).__name__)
    return {"name": name, "parameters": fingerprint(arguments), "version": str(metric.version)}


def code_mark(metric: Metric) -> str:
    """Changes when the metric's own function is edited, though not with what that calls."""
    function = _unwrapped(metric.function)[0] if isinstance(metric, Function) else metric.distance
    return fingerprint(getattr(function, "__code__", None))


def _unwrapped(function: Any) -> tuple[Any, list[Any]]:
    """A function, and the arguments that `partial` has bound to it."""
    arguments = []
    while isinstance(function, partial):
        arguments.append((function.args, function.keywords))
        function = function.func
    return function, arguments


def _spelt(value: Any) -> str:
    return hex(value) if type(value) is int else ascii(value)  # Python refuses a huge integer's decimal form


def _digest(value: Any, open_objects: dict[int, int]) -> bytes:
    kind = type(value)
    if kind in _PLAIN:
        return hashlib.sha256(_spelt(value).encode()).digest()
    if kind in (list, tuple) and _PLAIN.issuperset(map(type, value)):
        return hashlib.sha256(f"{kind.__name__} {','.join(map(_spelt, value))}".encode()).digest()
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        digest = hashlib.sha256(f"{value.dtype.str}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return digest.digest()
    if id(value) in open_objects:  # a cycle
        return hashlib.sha256(f"@{open_objects[id(value)]}".encode()).digest()
    open_objects[id(value)] = len(open_objects)
    try:
        parts = [_digest(part, open_objects) for part in _parts(value)]
    except (TypeError, RecursionError) as error:
        raise InputError(
            f"stored work cannot be tied to a {kind.__name__}, whose contents cannot be read: {error}"
        ) from None
    del open_objects[id(value)]
    if kind is dict or isinstance(value, set | frozenset):
        parts.sort()
    name = "Plugin" if isinstance(value, Plugin) else kind.__name__
    return hashlib.sha256(name.encode() + b"".join(parts)).digest()


def _parts(value: Any) -> Any:
    kind = type(value)
    if kind in (list, tuple) or isinstance(value, set | frozenset):
        return value
    if kind is dict:
        return value.items()
    if isinstance(value, np.ndarray):
        return value.shape, value.tolist()
    if isinstance(value, Plugin):
        return value.label(), {name: getattr(value, name) for name in kind.model_fields}
    if isinstance(value, Path) and value.is_file():
        with value.open("rb") as file:
            return (hashlib.file_digest(file, "sha256").digest(),)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type | FunctionType | BuiltinFunctionType | ModuleType):
        return (value.__name__,)
    reducer: Any = copyreg.dispatch_table.get(kind)
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
