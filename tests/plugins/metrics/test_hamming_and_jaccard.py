import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import metricspace as ms
from tests import oracle

seeds, sizes = st.integers(0, 2**32), st.integers(12, 170)
widths = st.sampled_from([1, 3, 8, 31, 32, 33, 64, 166, 1100])


def clustered(rng, size, width, values):
    """Rows near a few centres, with anything from no zeros to only zeros."""
    rows = rng.integers(0, values, (4, width))[rng.integers(0, 4, size)]
    rows = np.where(
        rng.random(rows.shape) < rng.choice([0, 0.03, 0.5]), rng.integers(0, values, rows.shape), rows
    )
    return rows * (rng.random(rows.shape) < rng.choice([0, 0.1, 0.7, 1, 1], (size, 1)))


def assert_agrees(metric, points, table):
    """Joins and queries, by scan and by kernel, give the answers of a table of all distances."""
    radius = np.quantile(table, 0.2, method="lower")
    for algorithm in ("tile_join", "brute_force"):
        options = {"metric": metric, "algorithm": algorithm}
        index, facing = ms.Index(points[5:], **options), table[:5, 5:]
        for graph, expected in (
            (ms.all_knn(points, 7, **options), oracle.nearest(table, 7)),
            (index.knn(points[:5], 7), oracle.nearest(facing, 7, leave_out_self=False)),
        ):
            np.testing.assert_array_equal([graph.indices, graph.distances], expected)
        for pairs, chosen in (
            (ms.within(points, radius, **options), np.triu(table <= radius, 1)),
            (index.within(points[:5], radius), facing <= radius),
        ):
            np.testing.assert_array_equal([pairs.i, pairs.j], np.nonzero(chosen))
    created = ms.Registry().create("metric", metric)
    assert [created.distance(points[0], point) for point in points[:12]] == table[0, :12].tolist()


FORMS = {
    "integers": lambda rows: rows,
    "large integers": lambda rows: 2**62 - rows,
    "floats": lambda rows: np.asfortranarray(rows / 3),
    "lists": lambda rows: (rows - 1).tolist(),
    "strings": lambda rows: ["".join(map(chr, row)) for row in rows],
    "tokens": lambda rows: [[f"t{value}" for value in row] for row in rows],
}


@given(seeds, sizes, widths, st.sampled_from([2, 4, 5, 1000]), st.sampled_from(sorted(FORMS)))
def test_hamming_agrees_with_scipy(seed, size, width, values, form):
    rows = clustered(np.random.default_rng(seed), size, width, values)
    rows[:3, 0] = values + np.arange(3)  # which an index of the later rows has never seen
    assert_agrees("hamming", FORMS[form](rows), cdist(rows, rows, "hamming"))


@given(
    seeds, sizes, widths, st.sampled_from(["hamming", "jaccard"]), st.sampled_from([bool, np.uint8, float])
)
def test_bits_agree_with_scipy(seed, size, width, name, dtype):
    rows = clustered(np.random.default_rng(seed), size, width, 2).astype(bool)
    assert_agrees(name, rows.astype(dtype), cdist(rows, rows, name))


@pytest.mark.parametrize("name", ["hamming", "jaccard"])
@pytest.mark.parametrize(
    ("width", "form"),
    [
        (168, lambda packed: packed),
        (24, lambda packed: [row.tobytes() for row in packed]),
        (64, lambda packed: packed.view(">u8")[:, 0]),
        (1024, lambda packed: np.asfortranarray(packed.view(np.uint16))),
    ],
)
def test_packed_bits_equal_their_booleans(name, width, form):
    rows = clustered(np.random.default_rng(0), 200, width, 2).astype(bool)
    assert_agrees({"name": name, "packed": True}, form(np.packbits(rows, axis=1)), cdist(rows, rows, name))


@given(seeds, sizes, st.sampled_from([5, 200, 10**6]), st.sampled_from([3, 40]))
def test_sets_agree_with_the_definition(seed, size, members, most):
    rng = np.random.default_rng(seed)
    draws = (rng.random(rng.integers(most)) ** 4 * members for _ in range(size))
    points = [set(draw.astype(int).tolist()) for draw in draws]
    assert_agrees("jaccard", points, oracle.matrix(points, lambda a, b: len(a ^ b) / max(1, len(a | b))))


@pytest.mark.parametrize("name", ["hamming", "jaccard"])
def test_many_rows_skip_far_sizes(name):
    rng = np.random.default_rng(0)
    rows = rng.random((9000, 96)) < rng.random((9000, 1))
    table = cdist(rows[:50], rows, name) + np.where(np.eye(50, 9000), np.inf, 0)
    graph = ms.all_knn(rows, 10, metric=name)
    np.testing.assert_array_equal(graph.indices[:50], oracle.nearest(table, 10, leave_out_self=False)[0])
    assert graph.cost.screened == 9000 * 8999 // 2 > graph.cost.evaluations * 1.1


@pytest.mark.parametrize(
    ("metric", "points", "distance"),
    [
        ("hamming", ["karolin", "kathrin"], 3 / 7),
        ({"name": "hamming", "count": True}, ["karolin", "kathrin"], 3),
        ("hamming", [[0.0, 1.0], [-0.0, 2.0]], 0.5),
        ({"name": "hamming", "packed": False}, np.array([[255, 1], [0, 1]], np.uint8), 1 / 2),
        ({"name": "hamming", "packed": True}, np.array([[7, 1], [0, 1]], np.uint8), 3 / 16),
        ({"name": "hamming", "packed": False}, [b"ab", b"ac"], 1 / 2),
        ("hamming", [[2**70, 1], [2**70 + 1, 1]], 0.5),
        ("jaccard", [set(), set()], 0),
        ("jaccard", [["a", "b", "b"], ("b", "c")], 2 / 3),
        ("jaccard", [[1, 1, 0], [0, 1, 0]], 1 / 2),
        ("jaccard", np.array([[3, 1, 0], [0, 2, 0]]), 1 / 2),
        ({"name": "jaccard", "split": "words"}, ["the cat", "the  hat"], 2 / 3),
        ({"name": "jaccard", "split": "letters"}, ["cat", "tact"], 0),
    ],
)
def test_known_answers(metric, points, distance):
    assert ms.all_knn(points, 1, metric=metric).distances[:, 0].tolist() == [distance] * 2


@pytest.mark.parametrize(
    ("metric", "points", "message"),
    [
        ("hamming", np.array([[2], [1]], np.uint8), "packed=True or packed=False"),
        ("jaccard", np.array([[2], [1]], np.uint8), "packed=True or packed=False"),
        ("jaccard", list(np.array([[2], [1]], np.uint8)), "packed=True or packed=False"),
        ("hamming", np.array([2, 1], np.uint64), "packed=True or packed=False"),
        ("hamming", [b"a", b"b"], "packed=True or packed=False"),
        ("jaccard", [b"a", b"b"], "packed=True"),
        ({"name": "hamming", "packed": True}, np.eye(2, dtype=bool), "not bool"),
        ({"name": "hamming", "packed": True}, [b"a", b"bc"], "row 1 has 2 bytes, but row 0 has 1"),
        ({"name": "hamming", "packed": True}, [b"", b""], "packed bits are"),
        ("hamming", ["ab", "ab", "abc"], "row 2 has 3 places, but row 0 has 2"),
        ("hamming", [["a", 1.0], ["b", np.nan]], "row 1 has a missing value"),
        ("hamming", ["", ""], "all empty"),
        ("hamming", [[1, 2], [1]], "row 1 has 1 coordinates"),
        ("hamming", [[1.0], [np.nan]], "row 1 has NaN"),
        ("jaccard", [[1, 2, 3], [2, 3, 4]], "row 0 is neither a set nor a row of booleans"),
        ("jaccard", [[0, 1], [1]], "row 1 has 1 coordinates"),
        ("jaccard", [{1}, None], "row 1 is neither"),
        ("jaccard", ["a b", "b c"], "row 0 is text; give jaccard the parameter split"),
    ],
)
def test_doubtful_points_are_refused(metric, points, message):
    with pytest.raises(ms.InputError, match=message):
        ms.all_knn(points, 1, metric=metric)


@pytest.mark.parametrize("algorithm", ["tile_join", "brute_force"])
@pytest.mark.parametrize(
    ("metric", "points", "queries", "message"),
    [
        ("hamming", ["ab", "cd"], ["abc"], "each query has 3 places, but each point has 2"),
        ("hamming", np.eye(2), ["ab"], "each point is a row of numbers"),
        ("hamming", ["ab", "cd"], np.eye(2), "quer"),
        ("jaccard", np.eye(2), [{1}], "each point is a row of numbers"),
        ("jaccard", [{1}, {2}], np.eye(2), "quer"),
        ("jaccard", np.eye(2), np.eye(3), "shape"),
        (
            {"name": "jaccard", "packed": True},
            np.eye(2, dtype="u1"),
            np.eye(2, dtype="u8"),
            "packed in uint64",
        ),
    ],
)
def test_queries_must_have_the_points_form(metric, points, queries, message, algorithm):
    with pytest.raises(ms.InputError, match=message):
        ms.Index(points, metric=metric, algorithm=algorithm).knn(queries, 1)


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("hamming", FORMS["strings"]),
        ("hamming", FORMS["floats"]),
        ({"name": "hamming", "packed": True, "count": True}, lambda rows: np.packbits(rows, axis=1)),
        ("jaccard", lambda rows: rows > 0),
        ("jaccard", lambda rows: [set(np.flatnonzero(row).tolist()) for row in rows]),
    ],
)
def test_they_conform(metric, form):
    report = ms.check_metric(metric, form(clustered(np.random.default_rng(0), 100, 70, 3)))
    assert report.ok, report


@pytest.mark.parametrize(("values", "width", "most"), [(2, 64, 0), (2, 70, 3), (4, 21, 2), (900, 5, 1)])
def test_a_small_radius_among_many_rows_takes_few_evaluations(values, width, most):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.integers(0, values, (1500, width)), (3, 1))
    rows = np.where(rng.random(rows.shape) < 1.5 / width, rng.integers(0, values, rows.shape), rows)
    pairs = ms.within(rows, most / width, metric="hamming")
    oracle.assert_same(pairs, ms.within(rows, most / width, metric="hamming", algorithm="brute_force"))
    assert 0 < len(pairs.i) <= pairs.cost.evaluations < 20_000


def test_one_row_of_booleans_is_one_query():
    rows = np.eye(3, dtype=bool)
    assert ms.Index(rows, metric="jaccard").knn(rows[1], 1).indices.tolist() == [[1]]
