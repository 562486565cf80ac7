"""Decides which columns of a table make a point and which names it: where that is clear, and no further."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field, StrictBool

import metricspace as ms
from metricspace_plugins.datasets.files import File, counted, tidied
from metricspace_plugins.datasets.tables.numbers import (
    CellError,
    are_rising,
    are_whole,
    holds_numbers,
    is_missing,
    to_matrix,
)

_SURE_ID_NAME = re.compile(r"(?i:(.*[_ .-])?id([_ ].*)?)|.*[a-z]I[Dd]")
ID_NAME = re.compile(
    r"(?i:idx|index|row|key|no\.?|nr\.?|#|unnamed: 0(?:\.\d+)?|__index_level_0__)"
    f"|{_SURE_ID_NAME.pattern}"
)
TEXT_NAME = re.compile(r"(?i)(.*[_ ])?(name|word|text|title|string|sequence|sample|label)s?")
_LABEL_NAME = re.compile(r"(?i)(.*[_ ])?(label|class|target|category|cluster|group|species|name)s?")
_DATE_NAME = re.compile(r"(?i)(.*[_ ])?(date|datetime|timestamp)")
_COORDINATE_NAME = re.compile(r"(?i)[a-z]|(x|v|f|pc|dim)_?\d+")
_CODE_NAME = re.compile(r"(?i).*(id|no|nr|num|number|code|key|serial)\.?")
_FRACTION = re.compile(r"[.,]\d*[1-9]")
_RANGE = re.compile(r"(\d{1,9})(?:(-)(\d{0,9}))?")
_FEWEST_TO_TELL = 8
"""With fewer rows, whole or rising numbers are too likely by chance to mark a column as ids or labels."""


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_list(value: Any) -> Any:
    return [name.strip() for name in str(value).split(",")] if type(value) in (str, int) else value


Name = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | int)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list, json_schema_input_type=list[Name] | Name)]


class Table(File):
    """A file of rows and columns."""

    columns: Annotated[Names, Field(min_length=1)] | None = None
    """The columns that make a point, by name or by number from 1, as in 2-5. By default, those of numbers."""
    ignore: Names = ()
    """Columns that are no part of a point, such as a label."""
    id: Name | None = None
    """The column that names each point. By default, one named like an id, or a first one of distinct text."""
    tidy: StrictBool = True
    """Whether points that are text are compared without space around them, and with accents composed."""


class Choice:
    """The columns of one table, sorted into the points, their ids and the rest."""

    def __init__(self, options: Table, table: Any, *, named: bool, reads: str | None) -> None:
        self.options, self.table, self.named, self.reads = options, table, named, reads
        self.names: list[str] = table.column_names
        self._samples: dict[int, list[str]] = {}
        self.id = None if options.id is None else self._find_one(options.id)
        ignored = set(self._find(options.ignore, "ignore"))
        if options.columns is None:
            self.used = self._choose(
                [at for at in range(len(self.names)) if at != self.id and at not in ignored]
            )
        else:
            self.used = [at for at in self._find(options.columns, "columns") if at not in ignored]
        if not self.used:
            raise self._error("no column is left to make the points")
        if reads == "places" and len(self.used) == 2 and self._places(self.used) == self.used[::-1]:
            raise self._error(f"the metric takes latitude first: give the {self._list(self.used[::-1])}")
        self.is_text = len(self.used) == 1 and self._is_text(self.used[0])
        if self.id is None:
            self.id = self._choose_id()

    def data(
        self,
        place: Callable[[int], str],
        notes: Sequence[str] = (),
        *,
        decimal: str | None = None,
        usual: str | None = None,
    ) -> ms.Data:
        """The table's data. `place` finds a row in the file, and the rest is as for `to_matrix`."""
        notes, columns = list(notes), [self.table.column(at) for at in self.used]
        points: Any
        try:
            if self.is_text:
                points = [cell or "" for cell in columns[0].cast(pa.large_string()).to_pylist()]
                points = tidied(points) if self.options.tidy else points
            elif len(columns) == 1 and _is_list(columns[0]):
                points = _stack(columns[0])
            else:
                points, mark = to_matrix(columns, decimal=decimal, usual=usual)
                notes += ["decimal commas"] * (mark == ",")
        except CellError as error:
            name = self.names[self.used[error.column]]
            raise ms.InputError(f"{place(error.row)}: column {name} {error.problem}") from None
        unused = sorted(set(range(len(self.names))) - set(self.used))
        kind = "text" if self.is_text else "numbers"
        parts = [f"{counted(len(points), 'point')} from the {kind} in {self._list(self.used)}"]
        if self.id is not None:
            parts.append(f"ids from {self._list([self.id])}")
        if others := [at for at in unused if at != self.id]:
            parts.append(f"not used: {self._list(others)}")
        if self.reads != "places" and len(self._places(self.used)) == 2:
            notes.append("for places on Earth, use the metric haversine")
        return ms.Data(
            points,
            None if self.id is None else self.table.column(self.id).cast(pa.string()).fill_null(""),
            columns=self.table,
            unused=tuple(self.names[at] for at in unused),
            metric="edit_distance" if self.is_text else "euclidean",
            summary=f"{self.options.title}: " + "; ".join([*parts, *notes]),
            place=place,
        )

    def _error(self, problem: str) -> ms.InputError:
        return ms.InputError(f"{self.options.title}: {problem}")

    def _list(self, columns: Sequence[int]) -> str:
        names = [self.names[at] or "(no name)" for at in columns]
        if len(names) > 8:
            return f"{len(names):,} columns, {names[0]}, {names[1]} ... {names[-1]}"
        return f"column{'s' * (len(names) > 1)} {', '.join(names)}"

    def _find(self, references: Sequence[str], option: str) -> list[int]:
        """The columns that the user means. A name comes before a number."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            exact.setdefault(name, []).append(at)
            loose.setdefault(name.casefold(), []).append(at)
        found: list[int] = []
        for reference in references:
            if matches := exact.get(reference) or loose.get(reference.strip().casefold()):
                if len(matches) > 1:
                    numbers = " or ".join(str(at + 1) for at in matches)
                    raise self._error(f"several columns are named {reference!r}; give a number, {numbers}")
                found += matches
            elif span := _RANGE.fullmatch(reference):
                first, last = int(span[1]), int(span[3] or len(self.names) if span[2] else span[1])
                if not 1 <= first <= last <= len(self.names):
                    raise self._error(f"{option}={reference}, but the columns are 1 to {len(self.names)}")
                found += range(first - 1, last)
            else:
                raise self._error(
                    f"there is no column {reference!r}; {ms.suggest(reference, self.names):.300}"
                )
        if len(set(found)) < len(found):
            raise self._error(f"the option {option} has a column twice")
        return found

    def _find_one(self, reference: str) -> int:
        if len(found := self._find([reference], "id")) > 1:
            raise self._error(f"id={reference} is several columns")
        return found[0]

    def sample(self, at: int) -> list[str]:
        """Some of a column's cells that are not missing, from all over it."""
        if at not in self._samples:
            self._samples[at] = self._sample(at)
        return self._samples[at]

    def _sample(self, at: int) -> list[str]:
        column = self.table.column(at)
        starts = range(0, len(column), max(16, len(column) // 4))
        cells = [cell for start in starts for cell in column[start : start + 16].to_pylist()]
        cells = [str(cell).strip() for cell in cells if cell is not None and not is_missing(str(cell))]
        if not cells and _is_string(column):
            cells = [
                cell.strip() for cell in pc.unique(column)[:64].to_pylist() if cell and not is_missing(cell)
            ]
        return cells

    def _is_numeric(self, at: int, *, alone: bool = False) -> bool:
        kind = self.table.column(at).type
        if kind == pa.string() and self.table.schema.metadata == AS_TYPED:
            return holds_numbers(self.sample(at), alone=alone)
        return any(test(kind) for test in _NUMERIC_TYPES)

    def _is_text(self, at: int) -> bool:
        column = self.table.column(at)
        if _is_list(column):
            return False
        return self.reads in ("text", "symbols") or not self._is_numeric(at, alone=True)

    def _places(self, columns: Sequence[int]) -> list[int]:
        return [columns[at] for at in ms.place_columns([self.names[at] for at in columns]) or ()]

    def _is_named_id(self, at: int) -> bool:
        """By its name. `NO` or `index` above fractions may be a measurement."""
        name = self.names[at]
        if not ID_NAME.fullmatch(name):
            return False
        has_fractions = self._is_numeric(at) and any(map(_FRACTION.search, self.sample(at)))
        return bool(_SURE_ID_NAME.fullmatch(name)) or not has_fractions

    def _choose(self, free: list[int]) -> list[int]:
        """The points' columns, among those that the user has not spoken of."""
        if self.reads == "places" and len(places := self._places(free)) == 2:
            return places
        free = [at for at in free if self.sample(at)]
        if len(free) > 1 and self.named:
            free = [at for at in free if (at or self.names[at]) and not self._is_named_id(at)] or free
        if len(free) <= 1:
            return free
        vectors = [at for at in free if _is_list(self.table.column(at))]
        numeric = [at for at in free if self._is_numeric(at)]
        texts = sorted(set(free) - set(numeric))
        chosen = vectors or [at for at in numeric if not _LABEL_NAME.fullmatch(self.names[at])]
        if self.reads == "text":
            chosen = texts
        if not chosen or (len(chosen) > 1 and (vectors or self.reads == "text")):
            raise self._error(
                f"say which of the {self._list(chosen or free)} to use, with the option columns"
            )
        if self.reads == "places" and self.named:
            raise self._error(
                "name the columns of latitude and longitude, in that order, with the option columns"
            )
        if not self.named and (inner := [at for at in texts if chosen[0] < at < chosen[-1]]):
            raise self._error(
                f"column {inner[0] + 1} has text, such as {self.sample(inner[0])[0]!r:.40}, amid columns of "
                "numbers; give the option delimiter, ignore or columns"
            )
        if len(chosen) > 1 and (dates := [at for at in chosen if _DATE_NAME.fullmatch(self.names[at])]):
            raise self._doubt(dates[0], "is named like a date", chosen)
        if len(chosen) > 1:
            self._require_coordinates(chosen)
        return chosen

    def _require_coordinates(self, chosen: list[int]) -> None:
        """Ask about a column that looks like ids or labels. Without names, those sit at a table's edges."""
        for at in chosen if self.named else (chosen[0], chosen[-1]):
            if sign := self._sign_of_no_coordinate(at, chosen):
                raise self._doubt(at, sign, chosen)

    def _sign_of_no_coordinate(self, at: int, chosen: list[int]) -> str | None:
        name, many = self.names[at], len(self.table) >= _FEWEST_TO_TELL
        if _COORDINATE_NAME.fullmatch(name):
            # R writes its row numbers under the name X.
            numbered = many and name == "X" and self.sample(at)[:8] == list("12345678")
            return "counts upwards" if numbered else None
        if ID_NAME.fullmatch(name) and not self._is_named_id(at):
            return "is named like an id"
        if not are_whole(cells := self.sample(at)):
            return None
        first = at == 0 and self.id is None

        def fractions() -> int:
            return sum(not are_whole(self.sample(other)) for other in chosen)

        if any(len(cell) > 1 and cell[0] == "0" for cell in cells):
            return "has leading zeros"
        if len(cells) > 2 and are_rising(cells) and (many or (first and fractions())):
            return "counts upwards"
        if many and not self.named and 2 * fractions() >= len(chosen):
            return "has whole numbers beside fractions"
        suspect = many and (_CODE_NAME.fullmatch(name) or (first and fractions()))
        if suspect and len(pc.unique(self.table.column(at))) == len(self.table):
            return "has distinct whole numbers"
        return None

    def _doubt(self, at: int, sign: str, chosen: list[int]) -> ms.InputError:
        name = self.names[at]
        if chosen[-1] - chosen[0] == len(chosen) - 1 and not (self.named and len(chosen) <= 4):
            with_it = f"{chosen[0] + 1}-{chosen[-1] + 1}"
        else:
            with_it = ",".join(self.names[other] for other in chosen) if len(chosen) <= 8 else "..."
        return self._error(
            f"column {name} {sign}, so it may be no coordinate; "
            f"say --id {name} or --ignore {name} to leave it out, or --columns {with_it} to use it"
        )

    def _choose_id(self) -> int | None:
        used = set(self.used)
        others = [
            at
            for at in range(len(self.names))
            if at not in used and not pa.types.is_nested(self.table.column(at).type)
        ]
        named = [at for at in others if self.named and self._is_named_id(at)]
        if plain := [at for at in named if self.names[at].casefold() == "id"]:
            return plain[0]
        names = [at for at in others if TEXT_NAME.fullmatch(self.names[at])]
        first = [at for at in others[:1] if at == 0 and (not self._is_numeric(at) or not self.names[at])]
        for at in (*named, *first, *names):
            if self.sample(at) and len(pc.unique(self.table.column(at))) == len(self.table):
                return at
        return self.used[0] if self.is_text else None


AS_TYPED = {b"cells": b"as typed"}
"""The schema metadata of a table from text, whose strings may be numbers."""

_NUMERIC_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def _is_string(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _is_list(column: Any) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _stack(column: Any) -> Any:
    """A column of lists, as a matrix if they are numbers and alike in length."""
    lengths, values = pc.list_value_length(column).fill_null(-1).to_numpy(), pc.list_flatten(column)
    if lengths.min() < 0:
        raise CellError(int(np.argmin(lengths)), 0, "is empty")
    if lengths.min() < lengths.max() or not any(test(values.type) for test in _NUMERIC_TYPES):
        return column.to_pylist()
    return values.to_numpy().reshape(len(column), lengths[0])
