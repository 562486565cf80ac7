import math
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from metricspace.atomic import whole_file
from tests import oracle

TEXTS = ["NA", "007", "=1+1", "<b>&amp;\r\n'\""]
WRITERS = ["to_parquet", "to_matrix_market", "to_graphml"]


def stored(matrix):
    """Each row's (distance, column) entries, in the order stored."""
    entries = list(zip(matrix.data.tolist(), matrix.indices.tolist(), strict=True))
    return [entries[start:stop] for start, stop in zip(matrix.indptr, matrix.indptr[1:], strict=False)]


def rows_of(table, joined, include_self):
    return [
        [(0.0, i)] * include_self + sorted((table[i, j], j) for j in np.flatnonzero(row))
        for i, row in enumerate(joined)
    ]


@pytest.fixture
def graph():
    return ms.all_knn([0, 0, 3, 7], 2, algorithm="brute_force")


@given(
    oracle.vectors(sizes=(2, 40)),
    st.integers(1, 20),
    st.sampled_from(["directed", "symmetric", "mutual"]),
    st.booleans(),
)
def test_a_graphs_matrix_is_that_of_a_dense_mask(points, k, symmetry, include_self):
    table = oracle.matrix(points, math.dist)
    graph = ms.Graph(*oracle.nearest(table, min(k, len(points) - 1)))
    listed = np.zeros(table.shape, bool)
    np.put_along_axis(listed, graph.indices, True, axis=1)
    joined = {"directed": listed, "symmetric": listed | listed.T, "mutual": listed & listed.T}[symmetry]
    matrix = graph.to_sparse(symmetry=symmetry, include_self=include_self)
    assert stored(matrix) == rows_of(table, joined, include_self)


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize(("n", "radius"), [(30, 0), (60, 2), (255, 99), (256, 99), (257, 99), (400, 7)])
def test_the_matrix_of_pairs_has_both_directions_nearest_first(n, radius, include_self):
    points = np.random.default_rng(n).integers(0, 20, n)
    table = np.abs(points[:, None] - points).astype(float)
    matrix = ms.within(points, radius, algorithm="brute_force").to_sparse(include_self=include_self)
    assert stored(matrix) == rows_of(table, (table <= radius) & ~np.eye(n, dtype=bool), include_self)


def test_a_large_graph_is_mirrored_as_scipy_mirrors_it():
    graph = ms.all_knn(np.random.default_rng(0).random((20_000, 2)), 15)
    directed = graph.to_sparse()
    for symmetry, expected in (("symmetric", directed.maximum), ("mutual", directed.minimum)):
        assert (graph.to_sparse(symmetry=symmetry, workers=3) != expected(directed.T)).nnz == 0


def test_zero_distances_are_stored_and_lonely_points_keep_their_row():
    pairs = ms.within([0, 0, 7], 1, algorithm="brute_force")
    assert stored(pairs.to_sparse()) == [[(0, 1)], [(0, 0)], []]
    assert stored(pairs.to_sparse(mode="connectivity")) == [[(1, 1)], [(1, 0)], []]
    assert ms.within([0, 5], 1, algorithm="brute_force").to_sparse().shape == (2, 2)


def test_answers_to_queries_have_a_column_for_each_point():
    index = ms.Index([0, 1, 5, 9], algorithm="brute_force")
    graph, pairs = index.knn([1, 4], 1), index.within([1, 20], 1)
    assert graph.to_sparse().shape == pairs.to_sparse().shape == (2, 4)
    assert stored(pairs.to_sparse()) == [[(0, 1), (1, 0)], []]
    for export in (graph.to_umap, lambda: graph.to_sparse(symmetry="mutual")):
        with pytest.raises(ms.ConfigError, match="these rows are queries"):
            export()


def test_a_misspelt_layout_is_refused(graph):
    with pytest.raises(ms.ConfigError, match=r"symmetry='both'.*'mutual'"):
        graph.to_sparse(symmetry="both")


def test_umap_gets_each_point_first(graph):
    indices, distances = graph.to_umap()
    assert indices.tolist() == [[0, 1, 2], [1, 0, 2], [2, 0, 1], [3, 2, 0]]
    assert distances.tolist() == [[0, 0, 3], [0, 0, 3], [0, 3, 3], [0, 4, 7]]


def test_exports_share_no_memory_with_the_result(graph):
    matrix, frame = graph.to_sparse(), graph.to_frame()
    for array in (
        *graph.to_umap(),
        matrix.data,
        matrix.indices,
        frame["target"].array,
        frame["distance"].array,
    ):
        assert not np.shares_memory(array, graph.indices)
        assert not np.shares_memory(array, graph.distances)


def test_frames_and_parquet_files_keep_ids_as_typed(graph, tmp_path):
    graph = replace(graph, ids=np.array(TEXTS, object))
    graph.to_parquet(tmp_path / "graph.parquet")
    source, target = [0, 0, 1, 1, 2, 2, 3, 3], [1, 2, 0, 2, 0, 1, 2, 0]
    for frame in (graph.to_frame(), pd.read_parquet(tmp_path / "graph.parquet")):
        assert frame.to_dict("list") == {
            "source": source,
            "target": target,
            "distance": [0, 3, 0, 3, 3, 3, 4, 7],
            "source_id": [TEXTS[row] for row in source],
            "target_id": [TEXTS[row] for row in target],
        }


def test_points_may_share_an_id(graph):
    frame = replace(graph, ids=["a", "a", "b", "a"]).to_frame()
    assert "".join(frame["source_id"]) == "aaaabbaa"
    assert "".join(frame["target_id"]) == "ababaaba"


def test_matrix_market_files_read_back_as_the_matrix(tmp_path):
    points = [0, 0, 0.1, 1 / 3, 7]
    index = ms.Index(points, algorithm="brute_force")
    results = (
        ms.all_knn(points, 2, algorithm="brute_force"),
        ms.within(points, 1, algorithm="brute_force"),
        index.within([0, 50], 1),
    )
    for result in results:
        result.to_matrix_market(tmp_path / "edges.mtx", overwrite=True)
        read, matrix = scipy.io.mmread(tmp_path / "edges.mtx").tocsr(), result.to_sparse()
        assert read.shape == matrix.shape
        assert [sorted(row) for row in stored(read)] == stored(matrix)


def test_graphml_keeps_text_as_text(tmp_path):
    pairs = replace(ms.within([0, 0, 7, 9, 20], 1, algorithm="brute_force"), ids=[*TEXTS, "nul\0"])
    pairs.to_graphml(tmp_path / "pairs.graphml")
    graph = ElementTree.parse(tmp_path / "pairs.graphml").find("{*}graph")
    assert graph.get("edgedefault") == "undirected"
    assert [node[0].text for node in graph.findall("{*}node")] == [*TEXTS, r"nul\x00"]
    assert [(edge.attrib, edge[0].text) for edge in graph.findall("{*}edge")] == [
        ({"source": "0", "target": "1"}, "0")
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_is_replaced_only_on_request(graph, tmp_path, writer):
    path, write = tmp_path / "mine", getattr(graph, writer)
    path.write_text("mine")
    with pytest.raises(ms.InputError, match="exists"):
        write(path)
    assert path.read_text() == "mine"
    with pytest.raises(ms.InputError, match=r"cannot write .*below"):
        write(path / "below")
    write(path, overwrite=True)
    assert path.read_bytes() != b"mine"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        with whole_file(tmp_path / "edges") as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())


def test_file_exports_hold_one_block_at_a_time(tmp_path):
    program = """
import numpy as np, pyarrow, metricspace as ms

def peak(n):
    graph = ms.Graph(np.zeros((n, 16), np.int64), np.zeros((n, 16)))
    graph.to_matrix_market(f"{n}.mtx"), graph.to_graphml(f"{n}.graphml")
    return pyarrow.default_memory_pool().max_memory()

print(peak(5_000), peak(25_000))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
    small, large = map(int, done.stdout.split())
    assert large < 1.5 * small
    assert scipy.io.mmread(tmp_path / "25000.mtx").nnz == 400_000


def test_an_export_makes_the_folders_above_it(graph, tmp_path):
    graph.to_parquet(tmp_path / "new" / "folder" / "edges.parquet")
    assert (tmp_path / "new" / "folder" / "edges.parquet").is_file()
