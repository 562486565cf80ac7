import math

import Levenshtein
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metricspace as ms
from tests import oracle

POINTS = np.random.default_rng(0).random((600, 4))


def run(points=POINTS, metric="euclidean", **parameters):
    return ms.solve(points, {"name": "index_free", "k": 5} | parameters, metric=metric)


def section_3(table, k, alpha, supports):
    """The paper's steps, one evaluation at a time, for a table without ties. Returns the evaluations."""
    n, solved, evaluations = len(table), set(), 0
    for support in supports:
        assert support not in solved
        solved.add(support)
        evaluations += n - 1
        row = np.argsort(table[support])[1:].tolist()
        for element in (element for element in row if element not in solved):
            bounds, known = abs(table[support] - table[support, element]), [table[element, support]]
            for candidate in row[:k] + sorted(row[k:], key=bounds.__getitem__):
                if candidate != element and (len(known) < k or bounds[candidate] <= sorted(known)[k - 1]):
                    known.append(table[element, candidate])
            solved.add(element)
            evaluations += len(known) - 1
            if n - 1 - len(known) < alpha:
                break
    assert len(solved) == n
    return evaluations


@given(st.integers(0, 999), st.integers(2, 6), st.integers(1, 12), st.sampled_from([0, 8, 20, 40, 80]))
def test_it_evaluates_what_the_paper_evaluates(seed, dimension, k, alpha):
    points = np.random.default_rng(seed).random((80, dimension))
    graph = run(points, k=k, alpha=alpha)
    table = oracle.matrix(points, math.dist)
    assert graph.cost.evaluations == section_3(table, k, alpha, graph.details["supports"])


def test_alpha_is_a_count_or_a_fraction():
    assert run(alpha=0.5).cost == run(alpha=300).cost != run(alpha=0.1).cost
    assert len(run(alpha=0).details["supports"]) == 1
    assert run(alpha=600).details["solved"] == list(range(2, 601, 2))


def test_the_farthest_support_follows_the_first():
    first, second = run(alpha=600, support="farthest").details["supports"][:2]
    assert second == np.linalg.norm(POINTS - POINTS[first], axis=1).argmax()


def test_a_roomy_cache_all_but_ends_repeated_pairs():
    def repeats(cache):
        pairs = []

        def distance(a, b):
            pairs.append((a, b))
            return math.dist(POINTS[a], POINTS[b])

        run(range(150), ms.metric(distance), cache=cache)
        return len(pairs) - len(set(pairs))

    assert repeats(10**9) < repeats(0) / 20 < repeats(500) < repeats(0)


def test_former_supports_discard_more():
    assert run(alpha=0.8, former_supports=8).cost.evaluations < 0.7 * run(alpha=0.8).cost.evaluations


def test_any_ties_saves_evaluations_on_words():
    words = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abc"), (200, 5))]
    exact, loose = (run(words, ms.metric(Levenshtein.distance), ties=ties) for ties in ("index", "any"))
    np.testing.assert_array_equal(exact.distances, loose.distances)
    assert loose.cost.evaluations < exact.cost.evaluations


def test_supports_are_rows_of_the_input_among_mass_duplicates():
    graph = run([0] * 50_000 + [1] * 50_000, k=2, alpha=10**6)
    assert graph.indices[[0, 9]].tolist() == [[1, 2], [0, 1]]
    assert set(graph.details["supports"]) <= {0, 1, 2, 50_000, 50_001, 50_002}
    assert graph.cost.evaluations < 100


@pytest.mark.parametrize("parameters", [{"alpha": -1}, {"alpha": True}, {"support": "best"}, {"cache": -1}])
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ms.ConfigError, match=next(iter(parameters))):
        run(**parameters)
