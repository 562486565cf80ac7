"""Runs the blocks of a compiled method on workers, each of which holds its own copy of the space.

A worker gets some blocks and the radii of their rows. It returns only the neighbours that beat those radii,
and since each pair lies in one block, replies can be merged in any order.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import psutil

from metricspace.answer import Answer
from metricspace.backends.pool import Parcel
from metricspace.blocks import Blocks, Plan
from metricspace.checkpoint import Checkpoint
from metricspace.compiled.collector import Collector, offer
from metricspace.compiled.decorators import jit
from metricspace.errors import WorkerError
from metricspace.execution import Execution
from metricspace.fingerprints import fingerprint
from metricspace.metrics import Metric
from metricspace.options import Options
from metricspace.space import Space

_SHIPMENT_SECONDS = 1.5
_SHORTEST_SHIPMENT = 0.1
_GROWTH = 1.5
"""From one shipment of a worker to its next. Early radii are wide, and a long shipment would keep them so."""
_NOBODY = np.iinfo(np.int32).max
_COUNTERS = ("evaluations", "screened", "done")


def ship_map(space: Space, task: Any, items: Sequence[Any]) -> list[Any]:
    """`map_blocks`, on workers."""
    results: list[Any] = [None] * len(items)

    def merge(shipment: list[Any], values: list[Any]) -> None:
        for (number, _), value in zip(shipment, values, strict=True):
            results[number] = value

    parcel = Parcel(partial(_Mapping, space.metric, _parts_of(space), task), space.metric)
    _ship(space, parcel, deque(enumerate(items)), lambda shipment: ([item for _, item in shipment],), merge)
    return results


def ship_search(
    answer: Answer, blocks: Blocks, plan: Plan, cores: int, checkpoint: Checkpoint | None
) -> None:
    """`run_blocks`, on workers, which get `blocks` from `plan`."""
    space, question = answer.space, {"k": answer.k, "radius": answer.radius, "any_ties": answer.any_ties}
    layout, reach = fingerprint((blocks.order, blocks.layout)), bool(space.meter["reach"])
    recipe = question, plan, cores, layout, reach
    parcel = Parcel(partial(_Searching, space.metric, _parts_of(space), *recipe), space.metric)
    found, finished = answer.collector(), checkpoint.finished if checkpoint else set()
    rounds = blocks.unfinished(finished)
    waiting = deque((turn, *block) for turn, numbered in enumerate(rounds) for block in numbered)

    def pack(shipment: list[Any]) -> tuple[Any, ...]:
        turns = [[item for *_, item in group] for _, group in groupby(shipment, itemgetter(0))]
        if not answer.k:
            return (turns,)
        # In ascending order, both ends go through the rows as they lie in memory.
        touched = np.zeros(space.rows, bool)
        touched[blocks.order[blocks.positions([item for *_, item in shipment])]] = True
        rows = np.flatnonzero(touched).astype(np.int32)
        rivals = np.minimum(answer.indices[:, -1][rows], _NOBODY).astype(np.int32)
        return turns, rows, answer.distances[:, -1][rows], rivals

    def merge(shipment: list[Any], news: Any) -> None:
        if answer.k:
            _merge(found, *(np.require(column, requirements="W") for column in news))
        else:
            answer.keep_pairs(*news)
        finished.update(number for _, number, _ in shipment)
        if checkpoint and checkpoint.due:
            checkpoint.save()

    _ship(space, parcel, waiting, pack, merge)


def _ship(space: Space, parcel: Parcel, waiting: deque[Any], pack: Any, merge: Any) -> None:
    """Send runs of blocks that take about a second: long enough to hide the trip, and shorter at the end."""
    execution, meter = space.execution, space.meter
    pool: Any = execution.pool
    size, pace = 1.0, np.inf

    def next_request(worker: Any) -> Any:
        if not waiting:
            return None
        fair = max(len(waiting) / (1.25 * pool.cores), _SHORTEST_SHIPMENT / pace, 1)
        count = min(len(waiting), int(min(size, fair)) * worker.threads)
        shipment = [waiting.popleft() for _ in range(count)]
        return (worker, shipment), (worker.threads, *pack(shipment))

    def receive(tag: Any, reply: _Reply) -> None:
        nonlocal size, pace
        worker, shipment = tag
        for name, count in zip(_COUNTERS, reply.counts, strict=True):
            meter[name] += count
        merge(shipment, reply.value)
        execution.note_memory(worker.name, reply.memory)
        pace = (reply.seconds + 1e-9) * worker.threads / len(shipment)
        size = max(1, min(_SHIPMENT_SECONDS / pace, size * _GROWTH ** (1 / len(pool.workers()))))
        execution.require_budget()

    pool.run(parcel, next_request, receive, execution.beat, shared=False)
    pool.release(parcel)


class _Reply(NamedTuple):
    value: Any
    counts: list[int]
    seconds: float
    memory: int


def _parts_of(space: Space) -> dict[str, Any]:
    return {name: getattr(space, name) for name in ("points", "queries", "numbers", "query_numbers")}


class _Serving:
    """A worker's own copy of a space."""

    def __init__(self, metric: Metric, parts: dict[str, Any]) -> None:
        self._metric, self._parts = metric, parts
        self._lock = threading.Lock()
        self.space: Any = None

    def __call__(self, threads: int, *request: Any) -> _Reply:
        with self._lock:
            fresh = self.space is None
            if fresh:
                self.space = Space(
                    metric=self._metric, execution=Execution(Options(workers=threads)), **self._parts
                )
            with self.space.execution as execution:
                if fresh:
                    self.prepare()
                before, clock = [execution.total(name) for name in _COUNTERS], perf_counter()
                value = self.serve(*request)
            counts = [execution.total(name) - count for name, count in zip(_COUNTERS, before, strict=True)]
            return _Reply(value, counts, perf_counter() - clock, psutil.Process().memory_info().rss)

    def prepare(self) -> None:
        pass

    serve: Callable[..., Any]


class _Mapping(_Serving):
    def __init__(self, metric: Metric, parts: dict[str, Any], task: Any) -> None:
        super().__init__(metric, parts)
        self._task = task

    def serve(self, items: list[Any]) -> Any:
        return self.space.map(lambda meter, item: self._task(self.space, meter, item), items)


class _Searching(_Serving):
    def __init__(self, metric: Metric, parts: dict[str, Any], *recipe: Any) -> None:
        super().__init__(metric, parts)
        self._recipe = recipe

    def prepare(self) -> None:
        question, plan, cores, layout, reach = self._recipe
        if reach:
            self.space.sketch  # noqa: B018 (it gives the meters their reach)
        self._answer = Answer(self.space, **question)
        self._blocks = blocks = plan(self.space, self._answer, cores)
        self._position_of = np.empty(len(blocks.order), np.int64)
        self._position_of[blocks.order] = np.arange(len(blocks.order))
        if fingerprint((blocks.order, blocks.layout)) != layout:
            raise WorkerError(
                "a worker arranges the points otherwise than this process does, so their work cannot be "
                "merged; run on machines of one kind, with the same packages"
            )

    def serve(self, rounds: list[Any], rows: Any = None, radii: Any = None, rivals: Any = None) -> Any:
        answer, blocks = self._answer, self._blocks
        if answer.k:
            found, rows, rivals = answer.collector(), rows.copy(), rivals.copy()
            _fill_with_rivals(found, rows, radii.copy(), rivals)
            if blocks.refresh:
                blocks.refresh(self._position_of[rows])
        for items in rounds:
            self.space.map(blocks.task, items)
        if not answer.k:
            return answer.pairs(forget=True)
        counts, others = np.empty(len(rows), np.int32), np.empty(len(rows) * answer.k, np.int32)
        distances = np.empty(len(others))
        size = _gather_news(found, rows, rivals, counts, others, distances)
        gained = counts > 0
        return rows[gained], counts[gained], others[:size], distances[:size]


@jit
def _fill_with_rivals(found: Collector, rows: np.ndarray, radii: np.ndarray, rivals: np.ndarray) -> None:
    """Make each row k copies of its last neighbour, so that it wants what the true row wants."""
    for t, row in enumerate(rows):
        for place in range(found.indices.shape[1]):
            found.distances[row, place], found.indices[row, place] = radii[t], rivals[t]


@jit
def _gather_news(
    found: Collector,
    rows: np.ndarray,
    rivals: np.ndarray,
    counts: np.ndarray,
    others: np.ndarray,
    distances: np.ndarray,
) -> int:
    size = 0
    for t, row in enumerate(rows):
        place = 0
        while place < found.indices.shape[1] and found.indices[row, place] != rivals[t]:
            others[size], distances[size] = found.indices[row, place], found.distances[row, place]
            place, size = place + 1, size + 1
        counts[t] = place
    return size


@jit
def _merge(
    found: Collector, rows: np.ndarray, counts: np.ndarray, others: np.ndarray, distances: np.ndarray
) -> None:
    at = 0
    for t, row in enumerate(rows):
        for _ in range(counts[t]):
            offer(found, np.int64(row), np.int64(others[at]), distances[at])
            at += 1
