"""Cells as numbers. A decimal comma is read where the file makes it clear, and refused where it does not."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import metricspace as ms

_MISSING = frozenset({"", "-", "--", "?", ".", "na", "n.a.", "n.d.", "n/a", "#n/a", "nan", "null", "none"})
# Wider than what is read: a column of prices, percentages or limits must be refused, not left out as text.
_LIKE_A_NUMBER = re.compile(
    r"(?:[<>≤≥]\s?)?[-+−(]?[$€£¥]?\s?[-+−]?(?:(?:\d+|\d{1,3}(?:[.,'’\s]\d{2,3})*[.,'’\s]\d{3})(?:[.,]\d*)?|[.,]\d+|inf(?:inity)?)"
    r"(?:[ed][-+−]?\d+)?(?:[-)]|\s?[%€£°])?",
    re.IGNORECASE,
)
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}([{0} '’]\d{{3}})+([{1}]\d*)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class CellError(Exception):
    """A cell that is no number, by its row and its place among the columns given."""

    def __init__(self, row: int, column: int, problem: str) -> None:
        self.row, self.column, self.problem = row, column, problem


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether a person would call the cell a number."""
    return len(cell) < 400 and bool(_LIKE_A_NUMBER.fullmatch(cell.strip()))


def holds_numbers(cells: Iterable[str], *, alone: bool = False) -> bool:
    """Whether half of the filled cells are numbers. A column that is `alone` needs more than half."""
    verdicts = [is_number(cell) for cell in cells if not is_missing(cell)]
    return bool(verdicts) and 2 * sum(verdicts) >= len(verdicts) + alone


def are_whole(cells: Iterable[str]) -> bool:
    return all(len(cell) < 40 and cell.removeprefix("-").isdecimal() for cell in cells)


def are_rising(cells: Sequence[str]) -> bool:
    """Whether the cells are whole numbers, each above the one before."""
    return are_whole(cells) and all(int(first) < int(second) for first, second in pairwise(cells))


def is_spaced_numbers(line: str) -> bool:
    """Whether a line is several numbers with only white space between them."""
    words = line.split()
    return len(words) > 1 and all(is_number(word) and not word.endswith(",") for word in words)


def to_matrix(columns: Sequence[Any], *, decimal: str | None, usual: str | None) -> tuple[np.ndarray, str]:
    """Arrow columns as a matrix, with the decimal mark that was read.

    `decimal` is the mark that the user gave, and `usual` the one that the file's delimiter suggests.
    """
    rows = len(columns[0])
    ms.require_room(8 * rows * len(columns), f"{rows:,} points of {len(columns):,} numbers", "use fewer")
    matrix = np.empty((rows, len(columns)))
    if decimal != "," and _fill(matrix, columns):
        return matrix, "."
    texts = {at: _tidy(column) for at, column in enumerate(columns) if column.type == pa.string()}
    marks = [decimal] if decimal else _marks(list(texts.values()), usual)
    plain = [_plain(texts[at], marks, at) if at in texts else column for at, column in enumerate(columns)]
    if not _fill(matrix, plain):
        row, at = min((_first_failure(column), at) for at, column in enumerate(plain))
        cell = columns[at][row].as_py()
        blank = cell is None or not str(cell).strip()
        raise CellError(row, at, "is empty" if blank else f"has {cell!r:.60}, which is not a finite number")
    return matrix, "," if "," in marks else "."


def _fill(matrix: np.ndarray, columns: Sequence[Any]) -> bool:
    """Convert a batch of rows at a time, so that its part of the matrix stays in the cache."""
    batches = pa.table(list(columns), names=[""] * len(columns)).to_batches(2**15)
    starts = np.cumsum([0, *map(len, batches)])

    def convert(batch: Any, start: int) -> None:
        for at, column in enumerate(batch.columns):
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if not np.isfinite(values).all():
                raise pa.ArrowInvalid
            matrix[start : start + len(batch), at] = values

    try:
        with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
            list(pool.map(convert, batches, starts))
    except pa.ArrowInvalid:
        return False
    return True


def _first_failure(column: Any) -> int:
    """The first row that is no number, by bisection, or else the number of rows."""
    low, high = 0, len(column)
    while low < high:
        middle = (low + high) // 2
        if _fill(np.empty((middle + 1 - low, 1)), [column[low : middle + 1]]):
            low = middle + 1
        else:
            high = middle
    return low


def _any(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _tidy(text: Any) -> Any:
    if _any(text, r"[^\x00-\x7f]"):
        text = pc.replace_substring_regex(text, r"\p{Zs}", " ")
        for typed, plain in zip("−０１２３４５６７８９．－", "-0123456789.-", strict=True):
            text = pc.replace_substring(text, typed, plain)
    return pc.utf8_trim_whitespace(text)


def _marked(text: Any, mark: str) -> Any:
    """Which cells are numbers only if `mark` is the decimal mark."""
    other = ",."[mark == ","]
    fits = rf"^[-+]?\d*[{mark}]\d*([eE][-+]?\d+)?$|" + _GROUPED.format(other, mark)
    return pc.and_not(
        pc.match_substring_regex(text, fits), pc.match_substring_regex(text, _EITHER + r"|^[^.,]*$")
    )


def _marks(texts: list[Any], usual: str | None) -> list[str]:
    """The decimal marks that the cells show. Both are returned where they show both, or leave it open."""
    present = [mark for mark in ".," if any(_any(text, f"[{mark}]") for text in texts)]
    shown = [mark for mark in ".," if any(pc.any(_marked(text, mark)).as_py() for text in texts)]
    if "," not in present:
        return shown or ["."]
    return shown or ([","] if present == [usual] else [".", ","])


def _plain(text: Any, marks: list[str], at: int) -> Any:
    """The cells with a decimal point and no grouping."""
    if len(marks) == 1:
        return _with_point(text, marks[0])
    if (row := pc.index(pc.match_substring_regex(text, _EITHER), True).as_py()) >= 0:
        problem = f"has {text[row].as_py()!r}, where the mark may be decimal or group thousands"
        raise CellError(row, at, f"{problem}; give the option decimal, as . or ,")
    return pc.if_else(_marked(text, ","), _with_point(text, ","), _with_point(text, "."))


def _with_point(text: Any, mark: str) -> Any:
    other = ",."[mark == ","]
    if _any(text, f"[{other} '’]"):
        grouped = pc.match_substring_regex(text, _GROUPED.format(other, mark))
        bare = pc.replace_substring_regex(text, f"[{other} '’]", "")
        # Anywhere else the other mark must fail to convert.
        text = pc.if_else(grouped, bare, pc.replace_substring(text, other, "?"))
    return pc.replace_substring(text, ",", ".") if mark == "," else text
