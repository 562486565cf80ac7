"""Writes a result's table as CSV, with the user's own ids and columns in place of row numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metricspace.dataset import Data
from metricspace.errors import ConfigError, suggest
from metricspace.results.base import Result

_BLOCK_CELLS = 2**18
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*$"


class Column(NamedTuple):
    """A column of the output: `values`, or with `rows` those of the values that it picks."""

    name: str
    values: Any
    rows: np.ndarray | None = None


class Style(NamedTuple):
    """How cells are written."""

    delimiter: str = ","
    escape_formulas: bool = True
    workers: int = 2


_DEFAULT = Style()


def write_result(
    result: Result, data: Data, file: IO[bytes], *, keep: Sequence[str] = (), style: Style = _DEFAULT
) -> None:
    """Write `result.table()`. A table of chosen points gets all the input's columns; others get `keep`."""
    table = result.table()
    if not table:
        return
    pointers = [name for name in table if name in result.point_columns]
    if len(pointers) == 1:
        rows = table[pointers[0]]
        columns = [Column(name, values, rows) for name, values in _own_columns(data)]
        columns += [Column(name, values) for name, values in table.items()]
    else:
        ids = None if data.ids is None else _arrow(data.ids)
        columns = [
            Column(name, ids, values) if name in pointers and ids is not None else Column(name, values)
            for name, values in table.items()
        ]
        if ids is not None and len(pc.unique(ids)) < len(ids):
            columns += [Column(f"{end}_row", table[end]) for end in pointers]
        for name, values in kept_columns(data, keep):
            columns += [Column(f"{end}_{name}", values, table[end]) for end in pointers]
    write_columns(columns, file, style)


def write_points(data: Data, file: IO[bytes], style: Style) -> None:
    """Write the columns that are no part of the points, with each row's number."""
    unused = set(data.unused)
    columns = [Column(name, values) for name, values in _own_columns(data) if name in unused]
    write_columns([*columns, Column("row", np.arange(len(data.points)))], file, style)


def kept_columns(data: Data, keep: Sequence[str]) -> list[tuple[str, Any]]:
    """The input's columns with these names, in any letter case."""
    own = _own_columns(data) if keep else []
    found = []
    for wanted in keep:
        matches = [column for column in own if column[0] == wanted]
        matches += [column for column in own if column[0].casefold() == wanted.casefold()]
        if not matches:
            raise ConfigError(f"keep: there is no column {wanted!r}; {suggest(wanted, dict(own))}")
        found.append(matches[0])
    return found


def _own_columns(data: Data) -> list[tuple[str, Any]]:
    if isinstance(data.columns, pa.Table):
        return list(zip(data.columns.column_names, data.columns.columns, strict=True))
    if data.columns is not None:
        return list(data.columns.items())
    columns = [] if data.ids is None else [("id", data.ids)]
    if isinstance(data.points, np.ndarray) and data.points.ndim in (1, 2):
        vectors = data.points[:, None] if data.points.ndim == 1 else data.points
        columns += [(f"x{at + 1}", values) for at, values in enumerate(vectors.T)]
    return columns


def write_columns(columns: Sequence[Column], file: IO[bytes], style: Style = _DEFAULT) -> None:
    """Write a header and rows, formatting blocks of them on several threads."""
    names = _distinct([column.name for column in columns])
    file.write((style.delimiter.join(_cells(names, style).to_pylist()) + "\n").encode())
    formatters = [_formatter(column, style) for column in columns]
    size = len(columns[0].values if columns[0].rows is None else columns[0].rows)
    step = max(1024, _BLOCK_CELLS // len(columns))
    delimiter, newline, nothing = (pa.scalar(text, pa.large_string()) for text in (style.delimiter, "\n", ""))

    def render(start: int) -> Any:
        cells = [formatter(slice(start, start + step)) for formatter in formatters]
        cells[-1] = pc.binary_join_element_wise(cells[-1], nothing, newline)
        lines = pc.binary_join_element_wise(*cells, delimiter)
        _, offsets, text = lines.buffers()
        return text[: int(np.frombuffer(offsets, np.int64)[len(lines)])]

    # A few blocks at a time, so that memory stays small and Ctrl-C is prompt.
    starts, ahead = range(0, size, step), 8 * style.workers
    with ThreadPoolExecutor(style.workers) as pool:
        for first in range(0, len(starts), ahead):
            for text in pool.map(render, starts[first : first + ahead]):
                file.write(text)


def _formatter(column: Column, style: Style) -> Callable[[slice], Any]:
    values, rows = column.values, column.rows
    if rows is None:
        return lambda part: _cells(values[part], style)
    if len(rows) > len(values):
        cells = _cells(values, style)
        return lambda part: cells.take(rows[part])
    if isinstance(values, np.ndarray):
        return lambda part: _cells(values[rows[part]], style)
    source = _arrow(values)
    return lambda part: _cells(source.take(rows[part]), style)


def _arrow(values: Any) -> Any:
    if isinstance(values, pa.ChunkedArray):
        wide = values.cast(pa.large_string()) if values.type == pa.string() else values
        return wide.combine_chunks()
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return pa.array(values.astype(values.dtype.newbyteorder("="), copy=False))
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())


def _cells(values: Any, style: Style) -> Any:
    """Values as the text of their cells, quoted only where they must be."""
    values = _arrow(values)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values.cast(pa.large_string()).fill_null("")
    if (
        pa.types.is_nested(values.type)
        or "binary" in str(values.type)
        or isinstance(values.type, pa.BaseExtensionType)
    ):
        values = _arrow(values.to_pylist())
    text = values.cast(pa.large_string()).fill_null("")
    if style.escape_formulas and pc.any(risky := pc.match_substring_regex(text, _FORMULA)).as_py():
        risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
        text = pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    # Semicolons and tabs too, where a spreadsheet of another region would start a new cell.
    if pc.any(special := pc.match_substring_regex(text, '[",;\t\r\n]')).as_py():
        quoted = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), r"(?s)^(.+)$", r'"\1"')
        text = pc.if_else(special, quoted, text)
    return text


def _distinct(names: list[str]) -> list[str]:
    """The user's columns come first and keep their names. A later one of the same name gets a number."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name}_{seen[name]}" if name and seen[name] > 1 else name)
    return distinct
