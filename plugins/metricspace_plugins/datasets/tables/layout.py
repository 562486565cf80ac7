"""Reads the first lines of a table for its delimiter, its header and the line where its points start."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from metricspace_plugins.datasets.tables.columns import ID_NAME, TEXT_NAME
from metricspace_plugins.datasets.tables.numbers import (
    are_rising,
    are_whole,
    holds_numbers,
    is_missing,
    is_number,
    is_spaced_numbers,
)

_HEAD_LINES, _HEAD_CHARACTERS, _FEWEST_LINES = 100, 2**16, 12
_SPREADSHEET_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_UNIT = re.compile(r"\(.*\)|\[.*\]|-|%|°[CFNE]?|deg(rees?)?|[kcmµn]?[mgs](/s|[23²³])?|kg|ft|min|h|Hz|k?Pa|px")
_COMMENT = re.compile(r"\s*#(?![\w/]*[A-Za-z]|[,;\t|])|```")
_TAG = re.compile(r"\s*#[^\s#]")


class Row(NamedTuple):
    """One record, and the lines that it takes."""

    line: int
    last_line: int
    cells: list[str]


class Layout(NamedTuple):
    """Where a table's parts are."""

    header: Row | None
    first: Row
    """The first point."""
    skipped: list[int]
    """The lines of titles, comments and units."""


class Doubt(Exception):
    """A line that could be read in two ways, and what to ask the user."""

    def __init__(self, line: int, question: str) -> None:
        self.line, self.question = line, question


def lines_of(source: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(source), "utf-8", newline="")


def head_of(source: bytes, skip: int = 0) -> list[str]:
    """Enough lines to show the layout. The first `skip` are blanked, so that lines keep their numbers."""
    head, count, size = [], 0, 0
    for number, line in enumerate(lines_of(source)):
        head.append(line if number >= skip else "\n")
        if head[-1].strip() and not line.startswith("#"):
            count, size = count + 1, size + len(line)
        if (
            count >= _HEAD_LINES
            or (size >= _HEAD_CHARACTERS and count >= _FEWEST_LINES)
            or number > skip + 10**4
        ):
            break
    return head


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    """Each record, blank ones too. With `strict`, faulty quotes raise a `Doubt`."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, strict=strict), 1
    try:
        for cells in reader:
            yield Row(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Doubt(line, f"a quotation mark that opens here is not closed properly ({error})") from None


def _is_comment(line: str, delimiter: str) -> bool:
    """A row may start with a cell such as `#1 Pizza` or `#ff0000`."""
    is_row = _TAG.match(line) and delimiter in line and delimiter != " "
    return bool((_COMMENT.match(line) and not is_row) or _SPREADSHEET_HINT.fullmatch(line))


def rows_of(head: list[str], delimiter: str) -> list[Row]:
    """The records that are neither blank nor comments."""
    rows: list[Row] = []

    def lines() -> Iterator[str]:
        for before, line in enumerate(head):
            in_quotes = before > (rows[-1].last_line if rows else 0)
            yield "" if not in_quotes and _is_comment(line, delimiter) else line

    for row in records(lines(), delimiter):
        rows.append(row)
    return [row for row in rows if any(map(str.strip, row.cells))]


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. A tie goes to the wider, since titles are narrow."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def find_delimiter(head: list[str], *, spaces: bool) -> str | None:
    """The delimiter that splits the most lines alike, or None for a single column."""
    if head and (hint := _SPREADSHEET_HINT.fullmatch(head[0])):
        return hint[1]
    scores = {}
    # A tie goes to the earlier: commas also occur in numbers, and spaces in text.
    for delimiter in "\t;,|" + " " * spaces:
        rows = rows_of(head, delimiter)
        if (width := usual_width(rows)) > 1:
            split = [row for row in rows if len(row.cells) > 1]
            scores[delimiter] = sum(
                (1 + (len(row.cells) == width)) * (1 + row.last_line - row.line) for row in split
            )
    # Spaces also split titles and names, so they count only where nothing else does, or between 1,5 and 2,5.
    spaced = scores.pop(" ", None)
    best = max(scores, key=scores.__getitem__, default=None)
    return " " if spaced and (best is None or (best == "," and is_spaced_numbers(head[-1]))) else best


def find_layout(head: list[str], delimiter: str, *, header: bool | None, wanted: Collection[str]) -> Layout:
    """Find the header and the first point. `wanted` holds the names of columns that the user gave."""
    rows = rows_of(head, delimiter)
    width = usual_width(rows)
    regular = [row.cells for row in rows if len(row.cells) == width]
    columns = list(zip(*(regular[1:] or regular), strict=True))
    numeric = [at for at, cells in enumerate(columns) if holds_numbers(cells)]
    filled = [at for at, cells in enumerate(columns) if 2 * sum(map(bool, cells)) > len(cells)]
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width, numeric, filled)), 0)
    if not rows:
        raise Doubt(max(len(head), 1), "the file ends here, and has no rows")
    if start + 1 < len(rows) and _is_outdone(rows[start], rows[start + 1], width, numeric):
        start += 1
    top, below = rows[start], rows[start + 1 :]
    if len(top.cells) == width - 1 and below and _has_row_name(below[0], width):
        top = top._replace(cells=["", *top.cells]) if not any(map(is_number, top.cells)) else top
    if header is not False and (commented := _commented_header(head, top, delimiter, numeric)):
        header, top, below = True, commented, rows[start:]
    elif start and any(map(is_number, top.cells)) and _has_gaps(rows[start - 1], width):
        header, top, below = header is not False, rows[start - 1], rows[start:]
    if header is None:
        header = _is_header(top, below, numeric, wanted)
        if start and not header:
            advice = f"if it is no point, give the option skip, as {top.line - 1}"
            raise Doubt(rows[0].line, f"this line is not like those below it; {advice}")
    elif start and not header:
        top = rows[0]
    if header and below and numeric and _is_units(below[0]):
        below = below[1:]
    if header and not below:
        raise Doubt(top.line, "there are no rows under this header")
    first = below[0] if header else top
    own = range(top.line, top.last_line + 1)
    skipped = [
        at for at in range(1, first.line) if at not in own and head[at - 1].strip(f" \t\r\n{delimiter}")
    ]
    return Layout(top if header else None, first, skipped)


def _has_gaps(row: Row, width: int) -> bool:
    """Whether a sparse row has names enough to be a header that leaves some out."""
    return len(row.cells) == width and 2 * sum(bool(cell.strip()) for cell in row.cells) > width


def _is_title(row: Row, width: int, numeric: list[int], filled: list[int]) -> bool:
    """Whether a row is too sparse for a header, and is no point either."""
    cells = [cell.strip() for cell in row.cells]
    if len(cells) != width:
        # A header may lack the name of a first column of ids, or of an empty last one.
        short = len(cells) == width - 1 > 1 and all(cells) and not cells[0].endswith(":")
        return not short and not holds_numbers(cells[1:] or cells)
    if any(is_number(cells[at]) or (cells[at] and is_missing(cells[at])) for at in numeric):
        return False
    return any(not cells[at] for at in (numeric or filled) if at)


def _is_outdone(row: Row, following: Row, width: int, numeric: list[int]) -> bool:
    """Whether a title that happens to split like a header stands over the real one."""
    if not numeric or len(following.cells) != width or any(map(is_number, row.cells[:1] + following.cells)):
        return False
    if any(is_missing(following.cells[at]) for at in numeric) or _is_units(following):
        return False
    return len(row.cells) != width or (_has_known_name(following) and not _has_known_name(row))


def _has_known_name(row: Row) -> bool:
    return any(ID_NAME.fullmatch(cell) or TEXT_NAME.fullmatch(cell) for cell in map(str.strip, row.cells))


def _has_row_name(row: Row, width: int) -> bool:
    """Whether a row starts with a name that the header lacks, as in R. A number may be a stray cell."""
    return len(row.cells) == width and bool(row.cells[-1].strip()) and not is_number(row.cells[0])


def _commented_header(head: list[str], top: Row, delimiter: str, numeric: list[int]) -> Row | None:
    """The names in a comment just above the first point, as NumPy's savetxt writes them."""
    above = head[top.line - 2].strip() if top.line > 1 else ""
    if (
        not above.startswith("#")
        or not numeric
        or not all(is_number(cell) for at, cell in enumerate(top.cells) if at in numeric)
    ):
        return None
    cells = next(records([above.lstrip("# ")], delimiter)).cells
    fits = len(cells) == len(top.cells) and not any(map(is_number, cells))
    return Row(top.line - 1, top.line - 1, cells) if fits else None


def _is_header(top: Row, below: list[Row], numeric: list[int], wanted: Collection[str]) -> bool:
    cells = [cell.strip() for cell in top.cells]
    if any(cell.casefold() in wanted and not cell.isdigit() for cell in cells):
        return True
    named = _has_known_name(top)
    over_numbers = [cells[at] for at in numeric if at < len(cells) and not is_missing(cells[at])]
    numbers = [cell for cell in over_numbers if is_number(cell)]
    if not numbers and (named or 2 * len(over_numbers) > len(numeric)):
        return True
    if numeric and len(numbers) == len(over_numbers):
        others = [[row.cells[at].strip() for at in numeric if at < len(row.cells)] for row in below]
        counting = _counts_up(numbers) and not any(map(_counts_up, others))
        # Columns named 0, 1, 2... as pandas does, or by years.
        if counting and (named or not cells[0] or 8 <= len(numbers) < len(cells)):
            return True
        if not named and not _may_be_names(numbers, others, counting=counting):
            return False
    raise Doubt(
        top.line,
        "this may be a header or a point; say which with the option header (--header or --no-header)",
    )


def _may_be_names(numbers: list[str], others: list[list[str]], *, counting: bool) -> bool:
    """Whether a first row of numbers is so unlike the `others` that it may name the columns."""
    whole = [are_whole(row) for row in others]
    if counting and (len(numbers) >= 4 or (not all(whole) and (len(numbers) == 3 or numbers[0] == "0"))):
        return True
    return len(whole) >= 8 and not any(whole) and len(numbers) >= 3 and are_rising(numbers)


def _counts_up(cells: list[str]) -> bool:
    return len(cells) > 1 and are_rising(cells) and int(cells[-1]) - int(cells[0]) == len(cells) - 1


def _is_units(row: Row) -> bool:
    """Whether the row under a header holds units, and nothing that could be an id or a number."""
    cells = [cell for cell in map(str.strip, row.cells) if cell]
    return len(row.cells) > 1 and all(map(_UNIT.fullmatch, cells)) and not any(map(is_number, cells))
