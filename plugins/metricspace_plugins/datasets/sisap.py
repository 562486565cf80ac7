"""The vector files of the SISAP Metric Spaces Library."""

import re
from dataclasses import replace

import metricspace as ms
from metricspace_plugins.datasets.files import TextFile
from metricspace_plugins.datasets.tables.delimited import Whitespace

FIRST_LINE = re.compile(rb"[ \t]*(\d{1,9})[ \t,]+(\d{1,10})[ \t,]+(\d+|i\w*)[ \t]*(?:\r\n?|\n)")

_METRICS = {b"1": "manhattan", b"2": "euclidean"}


class Sisap(TextFile):
    """Vectors under a first line `dimension n p`, where p names the metric: 1 is L1, 2 is L2, else L∞."""

    def parse(self, source: bytes, reads: str | None) -> ms.Data:
        if not (first := FIRST_LINE.match(source)):
            raise self.error(1, "a SISAP file starts with its dimension, its number of vectors and p")
        dimension, n = int(first[1]), int(first[2])
        rows = Whitespace(path=self.path, header=False, skip=1, columns=("1-",), decimal=".")
        data = rows.parse(source.replace(b",", b" "), None)
        if data.points.shape != (n, dimension):
            found = "{:,} of dimension {:,}".format(*data.points.shape)
            raise self.error(
                1, f"it announces {n:,} vectors of dimension {dimension:,}, but there are {found}"
            )
        summary = f"{self.title}: {n:,} SISAP vectors of dimension {dimension:,}"
        return replace(data, metric=_METRICS.get(first[3], "chebyshev"), summary=summary)
