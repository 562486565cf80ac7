"""A compiled search, stated as numbered blocks, so that the core can checkpoint it or ship it to workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metricspace.answer import Answer
from metricspace.compiled.meter import Meter
from metricspace.space import Space

if TYPE_CHECKING:
    from metricspace.checkpoint import Checkpoint


class Blocks(NamedTuple):
    """A search in parts. Between them they hand each pair that a row could want to the answer, once."""

    rounds: Iterable[Sequence[Any]]
    """Small values, one for each block. For k neighbours, no two blocks of a round may write to one row."""
    task: Callable[[Meter, Any], None]
    """Runs one block."""
    order: np.ndarray
    """The row at each position."""
    positions: Callable[[Sequence[Any]], np.ndarray]
    """The positions whose rows some blocks may write to, each once."""
    refresh: Callable[[np.ndarray], None] | None = None
    """Called with positions whose rows the core has changed."""
    layout: Any = ()
    """Whatever, besides `order`, decides what a block means. Work under another layout is never merged."""
    brief: bool = False
    """As for `Space.map`."""

    def unfinished(self, finished: set[int]) -> Iterator[list[tuple[int, Any]]]:
        """Each round's blocks with their numbers, less those whose number is in `finished`."""
        first = 0
        for items in self.rounds:
            yield [(number, item) for number, item in enumerate(items, first) if number not in finished]
            first += len(items)


Plan = Callable[[Space, Answer, int], Blocks]


def run_blocks(space: Space, answer: Answer, plan: Plan, *, on_workers: Plan | None = None) -> None:
    """Fill `answer` by the blocks of `plan(space, answer, cores)`, with the run's back end and checkpoint.

    Workers call `plan` too, or `on_workers` if that cannot be pickled, and must get the same blocks.
    """
    options = space.execution.options
    if not ((options.remote or options.checkpoint) and space.is_compiled):
        blocks = plan(space, answer, space.workers)
        for items in blocks.rounds:
            space.map(blocks.task, items, brief=blocks.brief)
        return
    from metricspace.checkpoint import Checkpoint

    answer.collector()  # rows that no block has reached must be empty, not unset
    pool = space.execution.pool if options.remote else None
    cores = pool.cores if pool else space.workers
    checkpoint = Checkpoint(space, answer, plan) if options.checkpoint else None
    if checkpoint:
        cores = checkpoint.cores = checkpoint.cores or cores
    blocks = plan(space, answer, cores)
    if checkpoint and checkpoint.restore((blocks.order, blocks.layout)) and blocks.refresh:
        blocks.refresh(np.arange(len(blocks.order)))
    if pool:
        from metricspace.backends.shipping import ship_search

        ship_search(answer, blocks, on_workers or plan, cores, checkpoint)
    elif checkpoint:
        _run_with_pauses(space, blocks, checkpoint)
    if checkpoint:
        checkpoint.finish()


def map_blocks(space: Space, task: Callable[[Space, Meter, Any], Any], items: Sequence[Any]) -> list[Any]:
    """The results of a picklable `task(space, meter, item)`, from this machine's threads or from workers."""
    if not (space.execution.options.remote and space.is_compiled):
        return space.map(partial(task, space), items)
    from metricspace.backends.shipping import ship_map

    return ship_map(space, task, items)


def _run_with_pauses(space: Space, blocks: Blocks, checkpoint: Checkpoint) -> None:
    """When a save is due the threads take no new block, so the answer holds only finished ones."""

    def task(meter: Meter, block: tuple[int, Any]) -> None:
        if not checkpoint.due:
            blocks.task(meter, block[1])
            checkpoint.finished.add(block[0])

    for waiting in blocks.unfinished(checkpoint.finished):
        while waiting:
            space.map(task, waiting, brief=blocks.brief)
            waiting = [block for block in waiting if block[0] not in checkpoint.finished]
            if checkpoint.due:
                checkpoint.save()
