"""One run's threads, clock and tally, shared by all the spaces that it looks at."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from metricspace.blas import one_blas_thread
from metricspace.options import Options
from metricspace.progress import Listener, Progress, listening

_BEAT_SECONDS = 0.1


class Stopped(BaseException):
    """Unwinds a worker thread after another has failed, or the caller was interrupted."""


class Execution:
    """A run in progress. It owns no thread outside a `with` block, so it survives a fork."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.workers = options.cores
        self.meters: list[np.ndarray] = []
        self.phases: dict[str, int] = {}
        self.started = self._last_beat = time.perf_counter()
        self._phase: tuple[str, float | None, int] = ("", None, 0)
        self._charged = 0
        self._listener: Listener | None = None
        self._caller = threading.get_ident()
        self._pool: ThreadPoolExecutor | None = None
        self._exits = ExitStack()

    def __enter__(self) -> "Execution":
        self._caller = threading.get_ident()
        if self.options.progress:
            self._listener = self._exits.enter_context(listening(self.options.progress))
        if self.options.workers:
            self._exits.enter_context(one_blas_thread())
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._exits:
            if self._pool:
                self._pool.shutdown(wait=not failure)
            self._pool = self._listener = None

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
        self._phase = outer

    def beat(self, *, now: bool = False) -> None:
        """Tell the listener how things stand, if it is time and this is the caller's thread."""
        if self._listener is None or threading.get_ident() != self._caller:
            return
        clock = time.perf_counter()
        if now or clock - self._last_beat >= _BEAT_SECONDS:
            self._last_beat = clock
            name, total, before = self._phase
            fraction = min(1.0, (self.total("done") - before) / total) if total else None
            counts = self.total("evaluations"), self.total("screened")
            self._listener(Progress(name or "search", fraction, *counts, clock - self.started))

    def spread(self, task: Callable[[int, Any], Any], items: Sequence[Any]) -> list[Any]:
        """Run `task(worker, item)` on the threads, while the caller stays free for Ctrl-C and progress."""
        self._pool = self._pool or ThreadPoolExecutor(self.workers, thread_name_prefix="metricspace")
        results: list[Any] = [None] * len(items)
        tickets, stopping = iter(range(len(items))), threading.Event()

        def work(worker: int) -> None:
            for ticket in tickets:
                if stopping.is_set():
                    return
                results[ticket] = task(worker, items[ticket])

        futures = []
        try:
            for worker in range(min(self.workers, len(items))):
                futures.append(self._pool.submit(work, worker))
            while True:
                finished, running = wait(futures, _BEAT_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                self.beat()
                if not running:
                    return results
        except BaseException:
            stopping.set()
            for meters in self.meters:
                meters["stop"] = 1
            # Only a thread that is still compiling takes longer, and it stops at its first check.
            wait(futures, 1.0)
            raise
