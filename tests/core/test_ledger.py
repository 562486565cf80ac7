import json
import os
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pytest

import metricspace as ms
from metricspace.cli import main
from metricspace.fingerprints import fingerprint
from metricspace.ledger import book, segments
from tests import oracle

POINTS = np.random.default_rng(0).random((120, 3))
PAIRS = 120 * 119 // 2
RECHECKS = 8


def taxi(a, b, scale=1.0):
    return scale * float(abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2]))


EXPECTED = ms.all_knn(POINTS, 3, metric=taxi)


def logged(folder):
    table = ms.read_ledger(folder)
    return list(zip(*(table[name].to_pylist() for name in ("i", "j", "distance")), strict=True))


@pytest.mark.parametrize("algorithm", ["brute_force", "pivot_join", "index_free", "disat"])
def test_every_evaluation_is_logged_and_a_rerun_pays_for_none(tmp_path, algorithm):
    counted = oracle.Counted(taxi)
    run = partial(ms.all_knn, POINTS, 3, metric=ms.metric(counted), algorithm=algorithm, ledger=tmp_path)
    first, records = run(), logged(tmp_path)
    assert first.cost.evaluations == counted.calls == len(records)
    assert all(i < j and distance == taxi(POINTS[i], POINTS[j]) for i, j, distance in records)
    second = run()
    assert second.cost.evaluations == counted.calls - len(records) == RECHECKS
    assert second.cost.reused == len(records)
    oracle.assert_same(second, EXPECTED)


def test_the_command_exports_a_ledger(tmp_path):
    ms.all_knn([0, 1, 4], 1, metric=lambda a, b: abs(a - b), ledger=tmp_path / "ledger")
    assert main(["export", str(tmp_path / "ledger"), str(tmp_path / "table.csv"), "-q"]) == 0
    assert (tmp_path / "table.csv").read_text().split() == ['"i","j","distance"', "0,1,1", "0,2,4", "1,2,3"]


def test_no_stored_pair_is_paid_for_by_another_k_method_or_length(tmp_path):
    options = {"metric": ms.metric(taxi), "ledger": tmp_path}
    ms.all_knn(POINTS[:80], 2, **options)
    for run in (
        partial(ms.all_knn, POINTS[:80], 5),
        partial(ms.all_knn, POINTS, 3),
        partial(ms.within, POINTS[:50], 0.5),
        partial(ms.all_knn, POINTS, 3, algorithm="brute_force"),
    ):
        before, result = logged(tmp_path), run(**options)
        new = logged(tmp_path)[len(before) :]
        assert not set(new) & set(before)
        assert result.cost.evaluations == len(new) + RECHECKS
        oracle.assert_same(result, run(metric=ms.metric(taxi)))
    assert len(logged(tmp_path)) == PAIRS


def test_subsets_and_samples_log_the_rows_of_the_input(tmp_path):
    points = np.vstack([POINTS[np.arange(600) % 5], POINTS])  # the crowds are thinned to a subset
    options = {"metric": ms.metric(taxi), "ledger": tmp_path}
    oracle.assert_same(ms.all_knn(points, 2, **options), ms.all_knn(points, 2, metric=ms.metric(taxi)))
    sample, plain = ms.knn_sample(points, 10, **options), ms.knn_sample(points, 10, metric=ms.metric(taxi))
    before = len(logged(tmp_path))
    np.testing.assert_array_equal(sample.assignment, plain.assignment)
    assert len(logged(tmp_path)) > before
    assert all(distance == taxi(points[i], points[j]) for i, j, distance in logged(tmp_path))


def test_a_rerun_prunes_the_same_ties_of_integers(tmp_path):
    points, metric = (
        np.random.default_rng(1).integers(0, 4, (300, 6)),
        ms.metric(lambda a, b: abs(a - b).sum()),
    )
    for algorithm in ("pivot_join", "index_free"):
        run = partial(ms.all_knn, points, 3, metric=metric, ties="any", algorithm=algorithm)
        assert run(ledger=tmp_path / algorithm).cost.evaluations == run().cost.evaluations
        assert run(ledger=tmp_path / algorithm).cost.evaluations == RECHECKS


class Impatient(ms.Metric):
    def distance(self, a, b):
        return taxi(a, b)

    def distances(self, a, b, bounds):
        values = np.array(list(map(taxi, a, b)))
        return np.where(values > bounds, bounds + 99, values)


@pytest.mark.parametrize(
    ("points", "metric"),
    [
        (POINTS, Impatient()),
        (POINTS, "euclidean"),
        (POINTS, "cosine"),
        ([f"{number * 7919:b}" for number in range(60)], "edit_distance"),
    ],
)
@pytest.mark.parametrize("algorithm", ["all_knn", "index_free"])
def test_batched_and_compiled_metrics_store_only_true_distances(tmp_path, points, metric, algorithm):
    run = partial(ms.all_knn, points, 3, metric=metric, algorithm=algorithm)
    oracle.assert_same(run(ledger=tmp_path), run())
    every = ms.within(points, 1e9, metric=metric, algorithm="brute_force")
    assert set() < set(logged(tmp_path)) <= set(zip(every.i, every.j, every.distances, strict=True))
    again = run(ledger=tmp_path)
    oracle.assert_same(again, run())
    assert again.cost.evaluations <= 2 * RECHECKS  # cosine has the angle's ledger too


def edited():
    def taxi(a, b):
        return min(float(abs(a - b).sum()), 1.9)

    return taxi


@pytest.mark.parametrize(
    ("points", "metric", "message"),
    [
        (POINTS[::-1], taxi, "other points: row 0 differs"),
        (np.where(POINTS[77, 1] == POINTS, 0.5, POINTS), taxi, "other points: row 77 differs"),
        (POINTS, "manhattan", "the metric taxi, not manhattan"),
        (POINTS, partial(taxi, scale=2.0), "taxi with other parameters"),
        (POINTS, ms.metric(taxi, version=2), "version 1 of taxi, not version 2"),
        (POINTS, edited(), r"metric has changed .* rows \d+ and \d+ were .* apart, and are now 1.9"),
    ],
)
def test_other_points_and_metrics_are_refused_and_change_nothing(tmp_path, points, metric, message):
    ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    with pytest.raises(ms.LedgerError, match=message):
        ms.all_knn(points, 3, metric=metric, ledger=tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}


def test_what_is_no_ledger_or_a_newer_one_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for place in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(ms.LedgerError, match="not a ledger"):
            ms.all_knn(POINTS, 3, metric=taxi, ledger=place)
        with pytest.raises(ms.LedgerError, match="not a ledger"):
            ms.read_ledger(place)
    ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path / "new")
    manifest = tmp_path / "new" / "ledger.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
    with pytest.raises(ms.LedgerError, match="has format 2"):
        ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path / "new")
    with pytest.raises(ms.ConfigError, match="Index takes no ledger"):
        ms.Index(POINTS, ledger=tmp_path / "index")


@dataclass
class Bag:
    words: set


def test_fingerprints_ignore_the_order_of_sets_and_nothing_else():
    program = (
        "from metricspace.fingerprints import *; print(fingerprint([{'a', 'b', 'c'}, {frozenset('xyz'): 1}]))"
    )
    command = [sys.executable, "-c", program]
    assert (
        len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"})
        == 1
    )
    loop = []
    loop.append(loop)
    values = [1, 1.0, "1", b"1", [1], (1,), {1}, [1, 2], [2, 1], [[1], 2], [1, [2]], {1: 2}, {2: 1}, loop]
    values += [2**20_000, ["1,2"], ["1", "2"], [True]]
    values += [Bag({1}), Bag({2}), np.zeros(2), np.zeros((1, 2)), np.zeros(2, int), np.array([{1}]), range(3)]
    assert len(set(map(fingerprint, values))) == len(values)
    with pytest.raises(ms.InputError, match="cannot be tied to a generator"):
        fingerprint([(each for each in values)])


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt, None])
def test_a_failure_keeps_every_distance_before_it(tmp_path, failure):
    def fragile(a, b):
        if counted.calls != 1001:
            return taxi(a, b)
        if failure:
            raise failure
        return np.nan

    counted = oracle.Counted(fragile)
    with pytest.raises((ms.MetricError, KeyboardInterrupt)):
        ms.all_knn(POINTS, 3, metric=counted, ledger=tmp_path)
    assert len(logged(tmp_path)) == counted.calls - 1
    oracle.assert_same(ms.all_knn(POINTS, 3, metric=counted, ledger=tmp_path), EXPECTED)


@contextmanager
def ctrl_c_in_a_write(line):
    """Interrupt the ledger when it has run that many lines in the course of writing."""
    lines, tracer = count(), sys.gettrace()

    def step(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return step

    def enter(frame, *_):
        writing = any(each.f_code is book.Ledger.flush.__code__ for each, _ in traceback.walk_stack(frame))
        return step if writing and frame.f_code.co_filename in (book.__file__, segments.__file__) else None

    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(tracer)


@pytest.mark.parametrize("pause", [-1, 1e9], ids=["in mid-run", "on closing"])
def test_ctrl_c_at_any_line_of_a_write_keeps_each_distance_once(tmp_path, monkeypatch, pause):
    monkeypatch.setattr(book, "_FLUSH_SECONDS", pause)
    for line in count():
        counted, folder = oracle.Counted(taxi), tmp_path / str(line)
        with suppress(KeyboardInterrupt), ctrl_c_in_a_write(line):
            ms.all_knn(POINTS[:3], 1, metric=counted, ledger=folder)
            break
        assert len(set(logged(folder))) == len(logged(folder)) == counted.calls > 0
        assert all(segments.read(path)[1] for path in segments.paths(folder))
    assert line > 30


def test_a_segment_cut_at_any_byte_keeps_its_whole_records(tmp_path, monkeypatch):
    monkeypatch.setattr(book, "_FLUSH_SECONDS", 1e9)
    ms.all_knn(POINTS[:6], 3, metric=taxi, ledger=tmp_path)
    whole, (path,) = logged(tmp_path), segments.paths(tmp_path)
    content = path.read_bytes()
    assert pa.ipc.open_stream(content).read_all()["distance"].to_pylist() == [record[2] for record in whole]
    first = content.index(np.float64(whole[0][2]).tobytes())
    for size in range(len(content)):
        path.write_bytes(content[:size])
        assert logged(tmp_path) == whole[: max(0, size - first) // 8]


def test_a_changed_byte_never_gives_a_wrong_record(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_BATCH", 5)
    monkeypatch.setattr(book, "_FLUSH_SECONDS", 1e9)
    ms.all_knn(POINTS[:6], 3, metric=taxi, ledger=tmp_path)
    whole, (path,) = set(logged(tmp_path)), segments.paths(tmp_path)
    content = path.read_bytes()
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x50]) + content[at + 1 :])
        assert set(logged(tmp_path)) <= whole
        assert len(logged(tmp_path)) >= 5


def test_damage_is_reported_once_and_costs_only_what_was_damaged(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(book, "_FLUSH_SECONDS", 1e9)
    ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path)
    (path,) = segments.paths(tmp_path)
    content = bytearray(path.read_bytes()[:-29])  # the end marker, two distances and part of a third
    content[-100] ^= 1
    path.write_bytes(content)
    for evaluations in (4, 0):
        graph = ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path)
        oracle.assert_same(graph, EXPECTED)
        assert graph.cost.evaluations == RECHECKS + evaluations
    assert caplog.text.count(f"cut off or damaged; its {PAIRS - 4:,} whole records are kept") == 1


def test_a_record_takes_under_32_bytes_even_if_each_is_written_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(book, "_FLUSH_SECONDS", -1)
    graph = ms.all_knn(POINTS[:60], 3, metric=ms.metric(taxi), algorithm="index_free", ledger=tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 32 * graph.cost.evaluations


def test_several_runs_share_a_ledger_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(book, "_FLUSH_SECONDS", 0.001)
    with ThreadPoolExecutor(4) as pool:
        for graph in pool.map(lambda _: ms.all_knn(POINTS, 3, metric=taxi, ledger=tmp_path), range(4)):
            oracle.assert_same(graph, EXPECTED)
    assert len(set(logged(tmp_path))) == PAIRS


@pytest.mark.parametrize("algorithm", ["brute_force", "pivot_join", "index_free"])
def test_a_budget_is_exact_and_a_larger_one_continues(tmp_path, algorithm):
    counted = oracle.Counted(taxi)
    run = partial(ms.all_knn, POINTS, 3, metric=ms.metric(counted), algorithm=algorithm)
    needed, counted.calls = run().cost.evaluations, 0
    with pytest.raises(ms.BudgetExceeded, match="budget of 500 evaluations"):
        run(budget=500, ledger=tmp_path)
    assert counted.calls == len(logged(tmp_path)) == 500
    oracle.assert_same(run(budget=needed - 500 + RECHECKS, ledger=tmp_path), EXPECTED)
    oracle.assert_same(run(budget=needed), EXPECTED)
    with pytest.raises(ms.BudgetExceeded):
        run(budget=needed - 1)


def test_a_budget_holds_for_compiled_metrics():
    needed = ms.all_knn(POINTS, 3).cost.evaluations
    assert ms.all_knn(POINTS, 3, budget=needed).cost.evaluations == needed
    with pytest.raises(ms.BudgetExceeded):
        ms.all_knn(POINTS, 3, budget=needed - 1)
    with pytest.raises(ms.BudgetExceeded):  # long before its 5·10¹¹ pairs
        ms.all_knn(np.arange(1e6), 1, algorithm="brute_force", budget=10)
