"""Tables in Parquet."""

from typing import ClassVar

import pyarrow as pa

import metricspace as ms
from metricspace_plugins.datasets.tables.columns import Choice, Table


class Parquet(Table):
    """A Parquet table with a point in each row: columns of numbers, or one column of lists or of text."""

    extensions: ClassVar[tuple[str, ...]] = (".parquet", ".pq")

    def load(self) -> ms.Data:
        return self._read(None)

    def load_for(self, metric: ms.Metric) -> ms.Data:
        return self._read(metric.reads)

    def _read(self, reads: str | None) -> ms.Data:
        import pyarrow.parquet

        contents = pa.BufferReader(self.read_bytes())
        try:
            table = pyarrow.parquet.ParquetFile(contents).read()
        except (pa.ArrowException, OSError) as error:
            raise ms.InputError(f"{self.title} is not a whole Parquet file: {error}") from None
        if not len(table):
            raise ms.InputError(f"{self.title} has no rows")
        return Choice(self, table, named=True, reads=reads).data(lambda row: f"{self.title}, row {row}")
