"""Tables in text. Every cell is read as typed, and only the points' columns become numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pydantic import Field, StrictBool, field_validator

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile, counted
from metricspace_plugins.datasets.tables import layout
from metricspace_plugins.datasets.tables.columns import AS_TYPED, Choice, Table
from metricspace_plugins.datasets.tables.numbers import CellError, is_number, is_spaced_numbers, to_matrix

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt):?\s*")
_NO_ROW = re.compile(r"[\s,;]*|\s*(#\s.*|```)\s*")


class Csv(Table, TextFile):
    """A table with commas, semicolons, tabs or bars between its columns, and a point in each row."""

    extensions: ClassVar[tuple[str, ...]] = (".csv",)
    splits_on_spaces: ClassVar[bool] = False

    header: StrictBool | None = None
    """Whether the first row names the columns. Needed only where the file leaves that open."""
    delimiter: str | None = None
    """One character, or tab, or space for any white space. By default, what splits the rows alike."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the numbers leave that open, as 1,234 does."""
    skip: ms.Count = Field(0, ge=0)
    """How many lines at the top are no part of the table. Titles above a header need no count."""

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        mark = delimiter and _DELIMITERS.get(delimiter, delimiter)
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError("should be one ASCII character, or tab or space")
        return mark

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        try:
            return self._parse(source, reads)
        except layout.Doubt as doubt:
            raise self.error(doubt.line, doubt.question) from None

    def _parse(self, source: bytes, reads: str | None) -> ms.Data:
        head = layout.head_of(source, self.skip)
        delimiter = self.delimiter or layout.find_delimiter(head, spaces=self.splits_on_spaces)
        if delimiter == " ":
            lines = map(bytes.split, source.splitlines())
            source = b"\n".join([b"" if b"#" in words[:1] else b" ".join(words) for words in lines])
        wanted = {name.casefold() for name in (*(self.columns or ()), *self.ignore, self.id) if name}
        if delimiter is None and not wanted and reads != "text" and is_spaced_numbers(head[-1]):
            raise ms.InputError(
                f"{self.title} seems to have spaces between its columns; use the dataset whitespace"
            )
        header, first, skipped = layout.find_layout(
            head, delimiter or "\t", header=self.header, wanted=wanted
        )
        body = _Body(source, delimiter or "\t", first.line, _names(header, first))
        table, notes = body.read(), [] if header else ["no header"]
        if header and _ends_in_total(table):
            table, notes = table[:-1], [*notes, "skipped the last row, a total"]
        if skipped:
            notes.append(f"skipped {counted(len(skipped), 'line')} at the top")
        return Choice(self, table, named=bool(header), reads=reads).data(
            lambda row: f"{self.title}, line {body.line_of(row)}",
            notes,
            decimal=self.decimal,
            usual="," if delimiter == ";" else None,
        )


class Tsv(Csv):
    """A table with tabs between its columns, and a point in each row."""

    extensions: ClassVar[tuple[str, ...]] = (".tsv", ".tab")


class Whitespace(Csv):
    """A table with any white space between its columns, and a point in each row."""

    extensions: ClassVar[tuple[str, ...]] = ()

    delimiter: str | None = " "
    """A space stands for any white space."""


def _names(header: layout.Row | None, first: layout.Row) -> list[str]:
    if header is None:
        return [str(at + 1) for at in range(len(first.cells))]
    names = [cell.strip() for cell in header.cells]
    if len(names) == len(first.cells) - 1 and not first.cells[-1].strip():
        return [*names, ""]
    return names[:-1] if len(names) == len(first.cells) + 1 and not names[-1] else names


@dataclass
class _Body:
    """The rows of a table, from the line of its first point."""

    source: bytes
    delimiter: str
    line: int
    names: list[str]

    def read(self) -> Any:
        """The rows that are not blank, as an Arrow table of strings."""
        start = sum(len(line.encode()) for line in islice(layout.lines_of(self.source), self.line - 1))
        keys = [str(at) for at in range(len(self.names))]
        quoted = self.source.find(b'"', start) >= 0
        block_size = min(max(2**20, 2**13 * len(keys)), 2**27)
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.source)[start:]),
                pyarrow.csv.ReadOptions(column_names=keys, block_size=block_size),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=quoted,
                    invalid_row_handler=lambda row: "skip" if _NO_ROW.fullmatch(row.text) else "error",
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            self._find_fault()
            raise layout.Doubt(self.line, f"the table that starts here cannot be read: {error}") from None
        # Arrow lets a quote that is never closed swallow the rows after it.
        if quoted and self.source.count(b"\n", start, len(self.source) - 1) >= len(table):
            self._find_fault()
        return _without_blank_rows(table).rename_columns(self.names).replace_schema_metadata(AS_TYPED)

    def _rows(self, *, strict: bool = False) -> Iterator[layout.Row]:
        """The same rows, slowly, with their lines."""
        lines = (line if at >= self.line else "" for at, line in enumerate(layout.lines_of(self.source), 1))
        for row in layout.records(lines, self.delimiter, strict=strict):
            if len(row.cells) == len(self.names):
                blank = not any(map(str.strip, row.cells))
            else:
                blank = bool(_NO_ROW.fullmatch(self.delimiter.join(row.cells)))
            if not blank:
                yield row

    def _find_fault(self) -> None:
        for row in self._rows(strict=True):
            if len(row.cells) != len(self.names):
                raise layout.Doubt(
                    row.line,
                    f"this row has {counted(len(row.cells), 'cell')}, "
                    f"but the table starts with {counted(len(self.names), 'column')}",
                )

    def line_of(self, row: int) -> int:
        return next((found.line for found in islice(self._rows(), row, None)), self.line + row)


def _without_blank_rows(table: Any) -> Any:
    blank = True
    for column in reversed(table.columns):
        blank = pc.and_(blank, pc.or_(pc.equal(pc.binary_length(column), 0), pc.ascii_is_space(column)))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def _ends_in_total(table: Any) -> bool:
    """Whether the last row is called a total, and holds the sum of a column above it."""
    last = [column[-1].as_py() for column in table.columns]
    if len(table) < 3 or not any(map(_TOTAL.fullmatch, last)):
        return False
    for column, cell in zip(table.columns, last, strict=True):
        try:
            values = to_matrix([column], decimal=None, usual=None)[0] if is_number(cell) else np.zeros(2)
        except CellError:
            continue
        if values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=1e-3):
            return True
    return False
