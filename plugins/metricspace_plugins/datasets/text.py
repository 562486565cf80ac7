"""A text file whose name does not tell its format."""

import re
from typing import ClassVar

import metricspace as ms
from metricspace_plugins.datasets import sisap
from metricspace_plugins.datasets.fasta import Fasta
from metricspace_plugins.datasets.files import TextFile, split_lines
from metricspace_plugins.datasets.fps import Fps
from metricspace_plugins.datasets.lines import Lines
from metricspace_plugins.datasets.tables import layout
from metricspace_plugins.datasets.tables.delimited import Csv
from metricspace_plugins.datasets.tables.numbers import holds_numbers

_FASTA = re.compile(rb"\s*>[^\r\n]*[\r\n]+[A-Za-z*.-]+\s")


class Text(Csv):
    """A word list, a table, or a FASTA, FPS or SISAP file, where its first lines make clear which.

    It reads standard input, and any file whose extension no other dataset claims.
    """

    extensions: ClassVar[tuple[str, ...]] = (".txt",)
    splits_on_spaces: ClassVar[bool] = True

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        reader = None if self.model_fields_set - {"path", "encoding", "tidy"} else self._reader(source, reads)
        if reader is None:
            return super().parse(source, reads)
        shared = {key: getattr(self, key) for key in ("path", "tidy") if key in reader.model_fields}
        return reader(**shared).parse(source, reads)

    def _reader(self, source: bytes, reads: str | None) -> type[TextFile] | None:
        """The dataset for this text, or None for a table."""
        if source.startswith(b"#FPS1"):
            return Fps
        if _FASTA.match(source):
            return Fasta
        if reads == "text":
            return Lines
        if self._is_sisap(source):
            return sisap.Sisap
        head = layout.head_of(source)
        delimiter = layout.find_delimiter(head, spaces=True)
        rows = layout.rows_of(head, delimiter or "\t")
        width = layout.usual_width(rows)
        regular = [row.cells for row in rows if len(row.cells) == width]
        numeric = sum(holds_numbers(cells, alone=width == 1) for cells in zip(*regular, strict=True))
        if not numeric or (width == 1 and reads == "symbols"):
            return Lines
        if delimiter != " " or 2 * numeric > width:
            return None
        if len(regular) < len(rows):
            return Lines
        raise ms.InputError(
            f"{self.title} may hold a string on each line, or columns; "
            "name the dataset (--dataset): lines or whitespace"
        )

    def _is_sisap(self, source: bytes) -> bool:
        if not (first := sisap.FIRST_LINE.match(source)):
            return False
        rows = [line for line in split_lines(source[first.end() :]) if line.strip()]
        if not rows or len(rows[0].replace(",", " ").split()) != int(first[1]):
            return False
        if int(first[1]) != 3 or not first[3].isdigit():
            return True
        # In three dimensions, that first line would pass for a point.
        if len(rows) == int(first[2]) and "." not in rows[0]:
            raise self.error(
                1,
                "this may be a point or SISAP's first line; name the dataset: whitespace or sisap",
            )
        return len(rows) == int(first[2])
