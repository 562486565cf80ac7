"""One run's threads, clock and tally, shared by all the spaces that it looks at."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from metricspace.blas import one_blas_thread
from metricspace.errors import BudgetExceeded
from metricspace.options import Options
from metricspace.progress import Listener, Progress, listening

if TYPE_CHECKING:
    from metricspace.backends import Pool

_BEAT_SECONDS = 0.1

_log = logging.getLogger("metricspace")


class Stopped(BaseException):
    """Unwinds a worker thread after another has failed, or the caller was interrupted."""


class Execution:
    """A run in progress. It owns no thread outside a `with` block, so it survives a fork."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.workers = options.cores
        self.meters: list[np.ndarray] = []
        self.phases: dict[str, int] = {}
        self.reused = 0
        self.worker_bytes: dict[str, int] = {}
        self._shared: dict[Any, Any] = {}
        self._ledger = options.ledger
        self._stopped = False
        self.started = self._last_beat = time.perf_counter()
        self._phase: tuple[str, float | None, int] = ("", None, 0)
        self._charged = 0
        self._listener: Listener | None = None
        self._caller = threading.get_ident()
        self._pool: ThreadPoolExecutor | None = None
        self._exits = ExitStack()

    def __enter__(self) -> Execution:
        self._caller = threading.get_ident()
        if self.options.progress:
            self._listener = self._exits.enter_context(listening(self.options.progress))
        if self.options.workers:
            self._exits.enter_context(one_blas_thread())
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        shared, self._shared = self._shared, {}
        with self._exits:
            if self._pool:
                self._pool.shutdown(wait=not failure)
            self._pool = self._listener = None
            if "pool" in shared:
                shared["pool"].close(failed=bool(failure))
            elif self.options.remote and not failure and self.total("evaluations"):
                _log.warning(
                    "the back end was not used: with a compiled metric, this method runs in one process"
                )
        if not failure:
            self.require_budget()

    def shared(self, key: Any, make: Callable[[], Any]) -> Any:
        """The run's one object for a key, which is made on first use."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def at_exit(self, close: Callable[[], None]) -> None:
        self._exits.callback(close)

    @property
    def pool(self) -> Pool | None:
        """The workers of the back end, if one was asked for."""
        if self.options.backend is None:
            return None
        from metricspace.backends import open_pool

        return self.shared("pool", lambda: open_pool(self.options.backend, self.workers))

    def claim_ledger(self) -> Path | None:
        """The ledger's folder, for the run's first input alone."""
        folder, self._ledger = self._ledger, None
        return folder

    def note_memory(self, worker: str, size: int) -> None:
        self.worker_bytes[worker] = max(size, self.worker_bytes.get(worker, 0))

    def allowance(self) -> int:
        """How many more evaluations the budget allows."""
        return max(0, (self.options.budget or 0) - self.total("evaluations"))

    def require_budget(self) -> None:
        """For compiled code, which is asked only now and then."""
        if self.options.budget is not None and self.total("evaluations") > self.options.budget:
            raise self.over_budget()

    def over_budget(self) -> BudgetExceeded:
        options = self.options
        kept = options.ledger or options.checkpoint
        return BudgetExceeded(
            f"the run needs more than its budget of {options.budget:,} evaluations. "
            + (
                f"Run it again to continue from what {kept} holds"
                if kept and kept.exists()
                else "With a ledger, a later run would continue where this one stopped"
            )
        )

    def total(self, counter: str) -> int:
        """The sum of one counter over all threads and spaces."""
        return sum(sum(meters[counter].tolist()) for meters in self.meters)

    def charge(self) -> None:
        """Put the evaluations since the last charge down to the current phase."""
        evaluations, name = self.total("evaluations"), self._phase[0] or "search"
        if evaluations > self._charged or self._phase[0]:
            self.phases[name] = self.phases.get(name, 0) + evaluations - self._charged
        self._charged = evaluations

    @contextmanager
    def phase(self, name: str, total: float | None) -> Iterator[None]:
        self.charge()
        outer, self._phase = self._phase, (name, total, self.total("done"))
        self.beat(now=True)
        yield
        self.charge()
        self.beat(now=True)
        # A phase with a total counts in its own units, which are no part of the phase around it.
        own = self.total("done") - self._phase[2] if total else 0
        self._phase = *outer[:2], outer[2] + own

    def beat(self, *, now: bool = False) -> None:
        """Tell the listener how things stand, if it is time and this is the caller's thread."""
        if self._stopped and threading.get_ident() != self._caller:
            raise Stopped
        if self._listener is None or threading.get_ident() != self._caller:
            return
        clock = time.perf_counter()
        if now or clock - self._last_beat >= _BEAT_SECONDS:
            self._last_beat = clock
            name, total, before = self._phase
            fraction = min(1.0, (self.total("done") - before) / total) if total else None
            counts = self.total("evaluations"), self.total("screened")
            self._listener(Progress(name or "search", fraction, *counts, clock - self.started))

    def spread(
        self, task: Callable[[int, Any], Any], items: Sequence[Any], *, brief: bool = False
    ) -> list[Any]:
        """Run `task(worker, item)` on the threads, while the caller stays free for Ctrl-C and progress.

        If the tasks are `brief`, the caller is worker 0, and sees to those between its tasks.
        """
        self._pool = self._pool or ThreadPoolExecutor(self.workers, thread_name_prefix="metricspace")
        results: list[Any] = [None] * len(items)
        tickets, stopping = iter(range(len(items))), threading.Event()

        def work(worker: int) -> None:
            for ticket in tickets:
                if stopping.is_set():
                    return
                results[ticket] = task(worker, items[ticket])
                if brief and worker == 0:
                    attend([future for future in futures if future.done()])

        def attend(finished: Iterable[Future[None]]) -> None:
            for future in finished:
                future.result()
            self.beat()
            self.require_budget()

        futures: list[Future[None]] = []
        try:
            for worker in range(brief, min(self.workers, len(items))):
                futures.append(self._pool.submit(work, worker))
            if brief:
                work(0)
            while True:
                finished, running = wait(futures, _BEAT_SECONDS, FIRST_EXCEPTION)
                attend(finished)
                if not running:
                    return results
        except BaseException:
            stopping.set()
            self._stopped = True
            for meters in self.meters:
                meters["stop"] = 1
            # Only a thread that is still compiling takes longer, and it stops at its first check.
            wait(futures, 1.0)
            raise
