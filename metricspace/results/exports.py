"""Edges as a data frame, and as files that are written a block at a time."""

from __future__ import annotations

import html
import re
from typing import TYPE_CHECKING

import numpy as np

from metricspace.atomic import StrPath, whole_file
from metricspace.extras import needs_extra

if TYPE_CHECKING:
    from pandas import DataFrame

    from metricspace.results.edges import Edges

_GRAPHML = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="d" for="edge" attr.name="distance" attr.type="double"/>
<graph edgedefault="{}">
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ROW_GROUP = 2**20


def _named_ends(edges: Edges) -> tuple[str, ...]:
    """The ends that the ids name. Queries have none."""
    return () if edges.ids is None else ("target",) if edges.index_size else ("source", "target")


def frame(edges: Edges) -> DataFrame:
    with needs_extra("frames", "to_frame"):
        import pandas as pd

    ends = {"source": np.empty(edges.size, np.int64), "target": np.empty(edges.size, np.int64)}
    distances, start = np.empty(edges.size), 0
    for block in edges.blocks():
        part, start = slice(start, start + len(block.i)), start + len(block.i)
        ends["source"][part], ends["target"][part], distances[part] = block
    columns = {**ends, "distance": distances}
    if named := _named_ends(edges):
        # As objects, the edges of a point share its id. pandas' own text type would copy it for each.
        ids = np.asarray(edges.ids, object)
        columns |= {f"{end}_id": pd.Series(ids.take(ends[end]), dtype=object, copy=False) for end in named}
    return pd.DataFrame(columns, copy=False)


def write_parquet(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    with needs_extra("frames", "to_parquet"):
        import pyarrow as pa
        import pyarrow.parquet as pq

    named = _named_ends(edges)
    ids = pa.array(map(str, edges.ids) if named else [], pa.large_string())
    numbers = [("source", pa.int64()), ("target", pa.int64()), ("distance", pa.float64())]
    schema = pa.schema(numbers + [(f"{end}_id", ids.type) for end in named])
    with whole_file(path, overwrite=overwrite) as partial, pq.ParquetWriter(partial, schema) as writer:
        for block in edges.blocks(_ROW_GROUP):
            names = [ids.take(block.i if end == "source" else block.j) for end in named]
            writer.write_table(pa.table([*block, *names], schema=schema))


def write_matrix_market(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    with whole_file(path, overwrite=overwrite) as partial, partial.open("w", encoding="ascii") as file:
        file.write(f"%%MatrixMarket matrix coordinate real {'general' if edges.directed else 'symmetric'}\n")
        file.write("{} {} {}\n".format(*edges.shape, edges.size))
        for i, j, distances in edges.blocks():
            # A symmetric file holds the lower triangle.
            rows, columns = (i + 1, j + 1) if edges.directed else (j + 1, i + 1)
            entries = zip(rows.tolist(), columns.tolist(), distances.tolist(), strict=True)
            file.write("".join([f"{row} {column} {distance!r}\n" for row, column, distance in entries]))


def write_graphml(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    rows, points = edges.shape
    query = "q" if edges.index_size else ""
    with whole_file(path, overwrite=overwrite) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(_GRAPHML.format("directed" if edges.directed else "undirected"))
        file.writelines(f'<node id="q{row}"/>\n' for row in range(rows if query else 0))
        if edges.ids is None:
            file.writelines(f'<node id="{row}"/>\n' for row in range(points))
        else:
            file.writelines(
                f'<node id="{row}"><data key="label">{_xml_text(str(name))}</data></node>\n'
                for row, name in enumerate(edges.ids)
            )
        for block in edges.blocks():
            lines = [
                f'<edge source="{query}{i}" target="{j}"><data key="d">{distance!r}</data></edge>\n'
                for i, j, distance in zip(*(column.tolist() for column in block), strict=True)
            ]
            file.write("".join(lines))
        file.write("</graph>\n</graphml>\n")


def _xml_text(text: str) -> str:
    """XML cannot hold most control characters at all, so they are spelt as Python spells them."""
    return html.escape(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)).replace("\r", "&#13;")
