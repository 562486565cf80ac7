"""Edit distance on words, names and biological sequences."""

from functools import partial

import numpy as np

import metricspace as ms
from tests.benchmarks.harness import CORES, Race

K = 10
_ROWS = 2000


def words(data, language="English"):
    text = (data / "sisap" / f"{language}.dic").read_bytes()
    return text.decode("utf-8" if language == "English" else "latin-1").split()


def names(data):
    """Phrases of 20 to 60 letters. Every fourth is a misspelt copy of the one before."""
    rng, vocabulary, phrases = np.random.default_rng(0), words(data), []
    for number in range(20_000):
        phrase = " ".join(vocabulary[at] for at in rng.integers(len(vocabulary), size=20))[
            : rng.integers(20, 61)
        ]
        at = rng.integers(20)
        phrases.append(phrase if number % 4 < 3 else f"{phrases[-1][:at]}e{phrases[-1][at + 1 :]}")
    return phrases


def sequences(data, name):
    records = ("\n" + (data / "fasta" / name).read_text()).split("\n>")[1:]
    return ["".join(record.splitlines()[1:]) for record in records]


def ours(strings):
    return ms.all_knn(strings, K, metric="edit_distance").distances


def cdist(queries, strings):
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    dtype = np.uint8 if max(map(len, strings)) < 256 else np.uint16
    return process.cdist(queries, strings, scorer=Levenshtein.distance, dtype=dtype, workers=CORES)


def rapidfuzz_rows(strings):
    """All distances, in blocks that fit in memory. Only the first block is kept, and no top k is timed."""
    for start in range(_ROWS, len(strings), _ROWS):
        cdist(strings[start : start + _ROWS], strings)
    return cdist(strings[:_ROWS], strings)


def rapidfuzz_square(strings):
    """Given one list twice, it uses symmetry. That is the faster for long strings only."""
    return cdist(strings, strings)


def first_rows(distances, skip=1):
    """The nearest distances of the first rows, from a graph or from a table of all."""
    rows = distances[:200]
    return rows if rows.shape[1] == K else np.sort(rows, axis=1)[:, skip : K + skip]


def symscan(strings, radius):
    import symscan

    return symscan.get_neighbors_within(strings, max_distance=radius)


def pair_sums(pairs):
    arrays = (pairs.i, pairs.j, pairs.distances) if isinstance(pairs, ms.Pairs) else pairs
    return [len(arrays[0]), *(np.sum(array, dtype=np.int64) for array in arrays)]


def misspelt(data, count):
    strings = words(data)
    queries = [word[1:] + "e" for word in strings[:: len(strings) // count][:count]]
    return strings, ms.Index(strings, metric="edit_distance"), queries


def extract_each(given):
    from rapidfuzz import process
    from rapidfuzz.distance import Levenshtein

    found = (process.extract(query, given[0], scorer=Levenshtein.distance, limit=K) for query in given[2])
    return np.array([[distance for _, distance, _ in best] for best in found])


def _graph(name, load, peers, **targets):
    return Race(name, load, ours, peers, first_rows, tolerance=0, **targets)


_BLOCKS = {"rapidfuzz cdist": rapidfuzz_rows}
_SMALL = {"rapidfuzz cdist, symmetric": rapidfuzz_square, **_BLOCKS}
_FASTA = "938293.PRJEB85.HG003687.faa", "AF091148.fsa", "Rfam_11_0.repr.fasta"

RACES = [
    *(
        _graph(f"{language}.dic", partial(words, language=language), _BLOCKS, must=10, goal=25)
        for language in ("English", "Spanish")
    ),
    *(_graph(f"{n:,} words", lambda data, n=n: words(data)[::6][:n], _SMALL, must=1) for n in (1000, 10_000)),
    _graph("20,000 names of 20 to 60 letters", names, _BLOCKS),
    *(_graph(name, partial(sequences, name=name), _SMALL, must=2, goal=4) for name in _FASTA),
    *(
        Race(
            f"within, English.dic, radius {radius}",
            words,
            partial(ms.within, radius=radius, metric="edit_distance"),
            {"symscan": partial(symscan, radius=radius)},
            pair_sums,
            tolerance=0,
            must=1,
            goal=2,
        )
        for radius in (1, 2)
    ),
    Race(
        "Index of English.dic, 2,000 queries",
        partial(misspelt, count=2000),
        lambda given: given[1].knn(given[2], K).distances,
        {"rapidfuzz cdist": lambda given: cdist(given[2], given[0])},
        partial(first_rows, skip=0),
        tolerance=0,
    ),
    Race(
        "Index of English.dic, 100 queries, one at a time",
        partial(misspelt, count=100),
        lambda given: np.vstack([given[1].knn([query], K).distances for query in given[2]]),
        {"rapidfuzz extract": extract_each},
        tolerance=0,
    ),
]
