import gzip
import io

import numpy as np
import pytest

import metricspace as ms


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    "contents",
    ["cat\nné\nice cream\n", "\ufeffcat \r\n\r\n ne\u0301\r\nice cream", "cat\rné\rice cream\r"],
)
@pytest.mark.parametrize("file", ["words.txt", "words.dic", "words"])
def test_a_word_list_as_people_save_it(read, contents, file):
    assert read(contents, file).points == ["cat", "né", "ice cream"]


def test_lines(read):
    assert read("a \n\nb\x0cc\n", "words.txt", tidy=False).points == ["a ", "", "b\x0cc"]
    assert read("NA\n007\n1e5\n=1+1\n<b>\n", "words.txt").points == ["NA", "007", "1e5", "=1+1", "<b>"]
    assert read("007\n12\n", "codes.txt", metric="edit_distance").points == ["007", "12"]
    assert read("0101\n0011\n", "codes.txt", metric="hamming").points == ["0101", "0011"]
    assert read("Smith, Ann\nLee, Bo\n", "names.txt").points == ["Smith, Ann", "Lee, Bo"]
    assert read("a\n\nb\n", "words.txt").place(1).endswith("words.txt, line 3")
    assert read(b"n\xe9\n", "words.txt", encoding="latin-1").points == ["né"]


def test_numpy(read):
    points = np.arange(6, dtype=">f4").reshape(3, 2)
    assert np.array_equal(read(saved(np.save, points), "a.npy").points, points)
    assert np.array_equal(read(gzip.compress(saved(np.save, points)), "a.npy.gz").points, points)
    assert np.array_equal(read(saved(np.savez, points), "a.npz").points, points)
    assert read(saved(np.save, np.array(["cat", "dog"])), "a.npy").points == ["cat", "dog"]
    data = read(saved(np.savez, x=points, names=["a", "b", "c"]), "a.npz", id="names")
    assert (data.points.tolist(), list(data.ids)) == (points.tolist(), ["a", "b", "c"])


def vecs(rows, kind):
    return b"".join(np.int32(len(row)).tobytes() + np.array(row, kind).tobytes() for row in rows)


@pytest.mark.parametrize(("file", "kind"), [("a.fvecs", "<f4"), ("a.bvecs", "u1"), ("a.ivecs", "<i4")])
def test_vecs(read, file, kind):
    assert read(vecs([[1, 2, 250], [3, 4, 5]], kind), file).points.tolist() == [[1, 2, 250], [3, 4, 5]]


@pytest.mark.parametrize(
    ("contents", "metric"),
    [
        ("3 2 2\n0.5 1 2\n3 4 5\n", "euclidean"),
        ("3 2 1\n0.5,1,2\n3,4,5\n", "manhattan"),
        ("3 2 i\n0.5 1 2\n3 4 5", "chebyshev"),
    ],
)
def test_sisap(read, contents, metric):
    data = read(contents, "nasa.ascii")
    assert (data.points.tolist(), data.metric) == ([[0.5, 1, 2], [3, 4, 5]], metric)


@pytest.mark.parametrize("file", ["a.fasta", "a.txt"])
def test_fasta(read, file):
    data = read(">one first one\r\nACgt\r\nAA\r\n\r\n>two\r\n>three\r\nTT", file)
    assert (data.points, data.ids) == (["ACGTAA", "", "TT"], ["one", "two", "three"])
    assert data.columns["sequence"][0] == "ACgtAA"


@pytest.mark.parametrize("file", ["a.fps", "a.txt"])
def test_fps(read, file):
    data = read("#FPS1\n#num_bits=10\n0102\tfirst one\tmore\n8000\t007\n", file)
    assert [np.flatnonzero(row).tolist() for row in data.points] == [[0, 9], [7]]
    assert (data.points.shape, data.ids, data.metric) == ((2, 10), ["first one", "007"], "jaccard")


def test_uniform():
    def points(seed):
        return ms.Registry().create("dataset", "uniform", n=50, dimension=3, seed=seed).load().points

    assert points(1).shape == (50, 3)
    assert np.array_equal(points(1), points(1))
    assert not np.array_equal(points(1), points(2))


@pytest.mark.parametrize(
    ("contents", "file", "message"),
    [
        (None, "absent.txt", "cannot read .*absent.txt: No such file"),
        (" \n", "a.txt", "only blank lines"),
        (b"a\nb\nn\xe9\n", "a.txt", "line 3: .*option encoding"),
        ("the 12\nof 7\n", "a.txt", "lines or whitespace"),
        ("1 2\n3 4\n5\n", "a.txt", "line 3: this row has 1 cell"),
        (gzip.compress(b"cat\n" * 99)[:-9], "a.txt.gz", "not a whole gzip file"),
        (saved(np.save, np.array([{1}], object)), "a.npy", "pickled objects"),
        (saved(np.savez, np.array([{1}], object)), "a.npz", "pickled objects"),
        (saved(np.save, np.ones((9, 9)))[:-8], "a.npy", "not a whole .npy file"),
        (saved(np.savez, x=[1], y=[2]), "a.npz", "arrays x, y; .*option array"),
        ("text", "a.npz", "not a whole .npz file"),
        (vecs([[1, 2], [3, 4]], "<f4")[:-1], "a.fvecs", "cut off in row 1"),
        (vecs([[1, 2], [3, 4, 5]], "<f4"), "a.fvecs", "row 1 has the dimension 3"),
        ("some text", "a.fvecs", "is no .fvecs file"),
        ("2 3 2\n1 2\n3 4\n", "a.ascii", "announces 3 vectors of dimension 2, but there are 2"),
        ("3 2 1\n1 2 3\n3 4 5\n", "a.txt", "whitespace or sisap"),
        ("ACGT\n", "a.fa", "line 1: a FASTA file starts"),
        (">a\nAC>b\nGT\n", "a.fa", "line 2: there is a >"),
        ("#num_bits=4\nff\ta\n", "a.fps", "line 2: the fingerprint does not have 4 bits"),
        ("0g\ta\n", "a.fps", "line 1: '0g' is not hexadecimal"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(read, contents, file, message):
    with pytest.raises(ms.InputError, match=message):
        read(contents, file)
