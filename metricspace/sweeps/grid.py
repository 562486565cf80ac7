"""Turns a config with alternatives into its cells, and names the parameters in which the cells differ.

There is one rule: a mapping with the key `each` stands for each item of its list in turn, and any keys beside
`each` are added to every item. A plain list is never a set of alternatives, so a matrix stays a matrix.
"""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from metricspace.errors import ConfigError

EACH = "each"
PLUGINS = ("dataset", "metric", "algorithm")


def is_sweep(document: Mapping[str, Any]) -> bool:
    """Whether a config has alternatives or repeats."""
    return "repeats" in document or _has_alternatives(document)


def _has_alternatives(node: Any) -> bool:
    return isinstance(node, Mapping) and (EACH in node or any(map(_has_alternatives, node.values())))


def count_cells(node: Any, place: str = "") -> int:
    """How many values `expand` gives, found without making them. It also checks each `each`."""
    if not isinstance(node, Mapping):
        return 1
    count = math.prod(count_cells(value, _join(place, key)) for key, value in node.items() if key != EACH)
    if EACH not in node:
        return count
    if not isinstance(node[EACH], list | tuple) or not node[EACH]:
        raise ConfigError(
            f"{_join(place, EACH)} must be a list of one value or more, as in {{each: [1, 10]}}"
        )
    return count * sum(count_cells(item, place) for item in node[EACH])


def expand(node: Any, place: str = "") -> Iterator[Any]:
    """Every value that a config, or a part of one, stands for. Later keys vary faster."""
    if not isinstance(node, Mapping):
        yield _spelt_out(node, place)
        return
    choices = [
        [value for item in values for value in expand(item, place)]
        if key == EACH
        else list(expand(values, _join(place, key)))
        for key, values in node.items()
    ]
    for values in itertools.product(*choices):
        cell = dict(zip(node, values, strict=True))
        yield _merge(cell.pop(EACH), cell, place) if EACH in cell else cell


def _spelt_out(value: Any, place: str) -> Any:
    """A plugin's name, or a dataset's file, as a mapping that can take further keys."""
    if place not in PLUGINS or not isinstance(value, str | PurePath):
        return value
    return {"path" if place == "dataset" and PurePath(value).suffix else "name": value}


def _merge(item: Any, shared: Any, place: str) -> Any:
    if isinstance(shared, Mapping) and not shared:
        return item
    if not (isinstance(item, Mapping) and isinstance(shared, Mapping)):
        raise ConfigError(
            f"{place or 'the config'} is given both in an item of `each`, as {item!r:.60}, "
            f"and beside it, as {shared!r:.60}"
        )
    both = {key: _merge(item[key], shared[key], _join(place, key)) for key in item if key in shared}
    return {**item, **shared, **both}


def differences(cells: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For each cell, a column such as `algorithm.k` for each parameter that is not the same in all."""
    flat = [dict(_flatten(cell)) for cell in cells]
    names = list(dict.fromkeys(name for cell in flat for name in cell))
    names.sort(key=lambda name: ((*PLUGINS, part := name.partition(".")[0]).index(part), "." in name))
    varied = [name for name in names if any(cell.get(name) != flat[0].get(name) for cell in flat)]
    return [{name: cell.get(name) for name in varied} for cell in flat]


def _flatten(node: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, Mapping):
        for key, value in node.items():
            yield from _flatten(value, place if key == "name" and place in PLUGINS else _join(place, key))
    elif isinstance(node, list | tuple):
        yield place, json.dumps(node, default=str, ensure_ascii=False)
    else:
        yield place, node if isinstance(node, str | int | float | None) else str(node)


def _join(place: str, key: Any) -> str:
    return f"{place}.{key}" if place else str(key)
