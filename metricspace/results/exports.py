"""Edges as a data frame, and as files that are written a block at a time."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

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
        # Categories hold each id once, not once for each of its edges.
        ids = pd.Index(edges.ids, dtype=object)
        codes, names = (None, ids) if ids.is_unique else ids.factorize()
        for end in named:
            of_edges = ends[end] if codes is None else codes.astype(np.int32).take(ends[end])
            columns[f"{end}_id"] = pd.Categorical.from_codes(of_edges, names)
    return pd.DataFrame(columns, copy=False)


def write_parquet(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    named = _named_ends(edges)
    ids = pa.array(map(str, edges.ids) if named else [], pa.large_string())
    numbers = [("source", pa.int64()), ("target", pa.int64()), ("distance", pa.float64())]
    schema = pa.schema(numbers + [(f"{end}_id", ids.type) for end in named])
    with whole_file(path, overwrite=overwrite) as partial, pq.ParquetWriter(partial, schema) as writer:
        for block in edges.blocks(_ROW_GROUP):
            names = [ids.take(block.i if end == "source" else block.j) for end in named]
            writer.write_table(pa.table([*block, *names], schema=schema))


def _lines(*parts: str | np.ndarray) -> pa.Buffer:
    """For each row of the arrays, the parts one after another. Numbers are written to read back exactly."""
    texts = [part if isinstance(part, str) else pc.cast(pa.array(part), pa.string()) for part in parts]
    lines = pc.binary_join_element_wise(*texts, "")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def write_matrix_market(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    header = "%%MatrixMarket matrix coordinate real {}\n{} {} {}\n"
    with whole_file(path, overwrite=overwrite) as partial, partial.open("wb") as file:
        file.write(
            header.format("general" if edges.directed else "symmetric", *edges.shape, edges.size).encode()
        )
        for i, j, distances in edges.blocks():
            # A symmetric file holds the lower triangle.
            rows, columns = (i, j) if edges.directed else (j, i)
            file.write(_lines(rows + 1, " ", columns + 1, " ", distances, "\n"))


def write_graphml(edges: Edges, path: StrPath, *, overwrite: bool) -> None:
    start = '<edge source="q' if edges.index_size else '<edge source="'
    with whole_file(path, overwrite=overwrite) as partial, partial.open("wb") as file:
        file.write(_GRAPHML.format("directed" if edges.directed else "undirected").encode())
        file.writelines(map(str.encode, _nodes(edges)))
        for i, j, distances in edges.blocks():
            file.write(_lines(start, i, '" target="', j, '"><data key="d">', distances, "</data></edge>\n"))
        file.write(b"</graph>\n</graphml>\n")


def _nodes(edges: Edges) -> Iterator[str]:
    rows, points = edges.shape
    if edges.index_size:
        yield from (f'<node id="q{row}"/>\n' for row in range(rows))
    for row in range(points):
        label = "" if edges.ids is None else f'<data key="label">{_xml_text(str(edges.ids[row]))}</data>'
        yield f'<node id="{row}">{label}</node>\n'


def _xml_text(text: str) -> str:
    """XML cannot hold most control characters at all, so they are spelt as Python spells them."""
    return html.escape(_NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)).replace("\r", "&#13;")
