import random
import subprocess
import sys

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import distance, process

import metricspace as ms
from metricspace.execution import Execution
from metricspace_plugins.metrics.edit_distance import EditDistance, tiles
from tests import oracle

ALPHABETS = {
    "two letters": "ab",
    "odd characters": "ab\0é\ud800\udc00😀",
    "latin": "etaoinshrdlucmfwypvbgkjqxz",
    "more than the scan has masks for": "".join(map(chr, range(300, 500))),
    "more than a byte": "".join(map(chr, range(0x4E00, 0x5200))),
}
# Each side of each width of lane, and of several words.
LENGTHS = (0, 3, 8, 16, 17, 32, 33, 64, 65, 128, 129, 300)


def families(seed, alphabet, lengths, size):
    """Shuffled copies of a few strings, each with some edits, or with many."""
    rng, strings = random.Random(seed), []
    parents = [rng.choices(alphabet, k=length) for length in lengths]
    for _ in range(size):
        letters = list(rng.choice(parents))
        for _ in range(rng.choice([0, 1, 2, 4, len(letters) // 8, len(letters) // 2])):
            at = rng.randrange(len(letters) + 1)
            letters[at : at + rng.choice([0, 1, 1, 5])] = rng.choices(alphabet, k=rng.choice([0, 1, 1, 5]))
        strings.append("".join(letters))
    return strings


def strings(sizes=(2, 300)):
    lengths = st.lists(st.sampled_from(LENGTHS), min_size=1, max_size=5)
    alphabets = st.sampled_from(sorted(ALPHABETS)).map(ALPHABETS.get)
    return st.builds(families, st.integers(0, 2**32), alphabets, lengths, st.integers(*sizes))


def assert_nearest(graph, table, **options):
    indices, distances = oracle.nearest(table, graph.indices.shape[1], **options)
    np.testing.assert_array_equal(graph.distances, distances)
    np.testing.assert_array_equal(graph.indices, indices)


def assert_within(pairs, table, chosen):
    np.testing.assert_array_equal([pairs.i, pairs.j], np.nonzero(chosen))
    np.testing.assert_array_equal(pairs.distances, table[chosen])


@pytest.mark.parametrize("algorithm", ["all_knn", "brute_force"])
@pytest.mark.parametrize(
    ("points", "indices", "distances"),
    [
        (["cat", "cart", "dog", ""], [1, 0, 0, 0], [1, 1, 3, 3]),
        (["", "", ""], [1, 0, 0], [0, 0, 0]),
        (["né", "ne"], [1, 0], [1, 1]),
        (["a😀", "a😁"], [1, 0], [1, 1]),
        (["a\0", "a"], [1, 0], [1, 1]),
        (["\ud83d\ude00", "😀"], [1, 0], [2, 2]),
        (["né".encode(), b"ne"], [1, 0], [2, 2]),
        ([["the", "cat"], ("the", "hat"), ["cat"]], [1, 0, 0], [1, 1, 1]),
        ([[-1], [-2]], [1, 0], [1, 1]),  # whose hashes are equal
        ([["a"], [97]], [1, 0], [1, 1]),
        (np.array([[1, 2, 3], [2, 3, 4]]), [1, 0], [2, 2]),
        (np.array([["cat"], ["cart"], ["dog"]]), [1, 0, 0], [1, 1, 3]),
    ],
)
def test_known_answers(points, indices, distances, algorithm):
    graph = ms.all_knn(points, 1, metric="levenshtein", algorithm=algorithm)
    assert (graph.indices[:, 0].tolist(), graph.distances[:, 0].tolist()) == (indices, distances)
    metric = EditDistance()
    assert metric.distance(*metric.prepare(points)[:2]) == distances[0]


@pytest.mark.parametrize("alphabet", ALPHABETS.values(), ids=ALPHABETS)
def test_the_kernel_is_exact_up_to_its_bound(alphabet):
    points = families(0, alphabet, (*LENGTHS, 1500), 70)
    table = oracle.matrix(points, Levenshtein.distance)
    with Execution(ms.Options()) as execution:
        space = ms.Space.of(points, EditDistance(), execution)
        for bounds in (np.inf, table, table + 0.5, table - 1, table // 2):
            found = space.distances(*np.indices(table.shape), bounds=bounds)
            assert np.where(table <= bounds, found == table, found > bounds).all()


@given(strings(), st.integers(1, 20), st.sampled_from([0, 1, 2.5, 9, 70, 1e9]))
def test_the_scan_agrees_with_levenshtein(points, k, radius):
    table = oracle.matrix(points, Levenshtein.distance)
    graph = ms.all_knn(points, min(k, len(points) - 1), metric="edit_distance", algorithm="tile_join")
    assert_nearest(graph, table)
    assert graph.cost.evaluations <= len(points) * (len(points) - 1) // 2
    tied = ms.all_knn(points, min(k, len(points) - 1), metric="edit_distance", ties="any")
    np.testing.assert_array_equal(tied.distances, graph.distances)
    assert_within(ms.within(points, radius, metric="edit_distance"), table, np.triu(table <= radius, 1))


@given(strings(sizes=(20, 300)), st.integers(1, 15), st.sampled_from([0, 2, 40]))
def test_queries_may_hold_new_letters(points, count, radius):
    queries = [query.replace("a", "?") + "!" * (t % 3) for t, query in enumerate(points[:count])]
    table = oracle.matrix(points[count:], Levenshtein.distance, queries)
    index = ms.Index(points[count:], metric="edit_distance")
    assert_nearest(index.knn(queries, 5), table, leave_out_self=False)
    assert_within(index.within(queries, radius), table, table <= radius)


@pytest.mark.parametrize("length", [5000, 40_000, tiles.MASKED + 50])
def test_long_strings_among_short_ones(length):
    parent = "".join(random.Random(0).choices("acgt", k=length))
    points = [parent, "t" + parent[:-90], parent[:900] + "x" + parent[1000:], "", "cat", "gattaca"]
    table = oracle.matrix(points, lambda a, b: Levenshtein.distance(a, b, score_hint=200))
    assert_nearest(ms.all_knn(points, 3, metric="edit_distance"), table)
    assert_within(ms.within(points, 150, metric="edit_distance"), table, np.triu(table <= 150, 1))


def test_long_strings_of_every_likeness():
    points = families(1, "acgt", (1200, 2500), 50)
    assert_nearest(
        ms.all_knn(points, 12, metric="edit_distance"), oracle.matrix(points, Levenshtein.distance)
    )


def test_many_words_are_mostly_screened_and_counts_repeat():
    rng = random.Random(0)
    points = ["".join(rng.choices(ALPHABETS["latin"][:18], k=rng.randint(4, 9))) for _ in range(9000)]
    some, pairs = points[::90], 9000 * 8999 // 2
    table = oracle.matrix(points, Levenshtein.distance, some)
    table[np.arange(100), np.arange(0, 9000, 90)] = np.inf
    one, two = (ms.all_knn(points, 10, metric="edit_distance", workers=workers) for workers in (1, 2))
    np.testing.assert_array_equal(one.indices[::90], oracle.nearest(table, 10, leave_out_self=False)[0])
    oracle.assert_same(one, two)
    assert one.cost.evaluations == two.cost.evaluations < pairs
    assert ms.within(points, 2, metric="edit_distance").cost.evaluations < pairs / 2


def test_it_conforms():
    report = ms.check_metric("edit_distance", families(0, "abcé", LENGTHS, 100))
    assert report.ok, report
    assert ms.check_metric("edit_distance", [text.split("a") for text in families(0, "abc", (30,), 50)]).ok


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (["a", None], "row 1 is neither text nor a sequence of tokens: None"),
        (["a", float("nan")], "row 1 is neither text"),
        (np.arange(3), "row 0 is neither text"),
        ([{1}, {2}], "row 0 is neither text"),
        (["a", b"a"], "row 1 is bytes, but row 0 is text"),
        ([[1], [[2]]], "row 1 has a token that cannot be compared"),
    ],
)
def test_bad_points_are_named(points, message):
    with pytest.raises(ms.InputError, match=message):
        ms.all_knn(points, 1, metric="edit_distance")


def test_queries_must_be_of_the_points_kind():
    with pytest.raises(ms.InputError, match="each query is text, but each point is a sequence of tokens"):
        ms.Index([["the", "cat"], ["a", "dog"]], metric="edit_distance").knn(["the", "cat"], 1)


def test_a_search_does_not_import_the_gpl_library():
    code = "import sys, metricspace as ms; ms.all_knn(['a', 'b'], 1, metric='edit_distance'); "
    subprocess.run([sys.executable, "-c", code + "sys.exit('Levenshtein' in sys.modules)"], check=True)


@pytest.mark.parametrize("radius", [0, 1, 1.5])
@pytest.mark.parametrize("copies", [0, 1000], ids=["by keys", "too many copies for keys"])
def test_a_small_radius_among_many_strings(radius, copies):
    rng = random.Random(0)
    points = ["".join(rng.choices("aacgt", k=rng.randint(7, 11))) for _ in range(4500)]
    points += ["", "a", "c", "a" * 300, "a" * 299, *["gattaca"] * copies]
    pairs = ms.within(points, radius, metric="edit_distance")
    table = process.cdist(points, list(points), scorer=distance.Levenshtein.distance, dtype=np.int16)
    assert_within(pairs, table, np.triu(table <= radius, 1))
    assert (pairs.cost.screened == 0) == (copies == 0)
    assert (
        ms.within(points, radius, metric="edit_distance", workers=1).cost.evaluations
        == pairs.cost.evaluations
    )
