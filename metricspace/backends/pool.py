"""What every back end shares: state goes to each worker once, and small requests follow until none is left.

A request changes nothing on its worker, and its reply carries its own counts. So when a worker dies, another
can repeat the request, and nothing is counted twice.
"""

from __future__ import annotations

import pickle
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from metricspace.errors import ConfigError, PluginError, WorkerError
from metricspace.lazy import cached_property
from metricspace.memory import aligned

if TYPE_CHECKING:
    from metricspace.metrics import Metric

_ATTEMPTS = 3
_BEAT_SECONDS = 0.1
_MOST_AT_ONCE = 4096

Request = tuple[Any, tuple[Any, ...]]
"""A tag, which stays here and is handed back with the reply, and the arguments to send."""


class WorkerLost(Exception):
    """A worker died before it replied."""


class Parcel:
    """The recipe of a worker's state: `make()` gives the function that serves requests."""

    def __init__(self, make: Callable[[], Any], metric: Metric | None) -> None:
        """`metric` is the plugin that it uses, of which the worker must have the same version."""
        self._make, self._metric = make, metric

    @cached_property
    def serve(self) -> Any:
        """That function, in this process."""
        return self._make()

    def pack(self) -> list[Any]:
        """The recipe as frames of bytes. Lambdas and a notebook's functions go by value."""
        import cloudpickle

        buffers: list[pickle.PickleBuffer] = []
        try:
            head = cloudpickle.dumps((_versions(self._metric), self._make, self._metric), 5, buffers.append)
        except Exception as error:
            raise ConfigError(
                f"the metric or its points cannot be sent to a worker: {error}; "
                "open files, locks and connections inside the metric, or use the back end threads"
            ) from error
        return [np.frombuffer(frame, np.uint8) for frame in (head, *(each.raw() for each in buffers))]


class Unpacked:
    """A parcel on a worker."""

    def __init__(self, frames: list[Any], worker: str) -> None:
        # Compiled code holds the state by address, so Dask must not spill it, and a lock cannot be pickled.
        self._anchor = threading.Lock()
        try:
            sent, make, metric = pickle.loads(frames[0], buffers=map(_aligned, frames[1:]))
        except Exception as error:
            raise PluginError(
                f"{worker} cannot load the metric, the method or the points "
                f"({type(error).__name__}: {error}); install the same plugins and packages on every worker"
            ) from None
        if (found := _versions(metric)) != sent:
            raise PluginError(f"{worker} has {found}, but this run has {sent}; install the same everywhere")
        self.serve = make()


def _versions(metric: Metric | None) -> str:
    plugin = f" and version {metric.version} of {metric.label()}" if metric else ""
    return f"metricspace {version('metricspace-knn')}{plugin}"


def _aligned(frame: np.ndarray) -> np.ndarray:
    """A copy that is writable and starts on a cache line, as the arrays of compiled code are made."""
    memory = aligned((len(frame),), np.uint8)
    memory[:] = frame
    return memory


class Worker(ABC):
    """A thread, a process or a Dask worker."""

    name = "a thread"
    threads = 1

    @abstractmethod
    def call(self, parcel: Parcel, request: tuple[Any, ...]) -> Any:
        """Serve a request, or raise `WorkerLost`."""

    def release(self, parcel: Parcel) -> None:  # noqa: B027
        """Free a parcel."""


class Pool(ABC):
    """The workers of one run."""

    latency = 0.0
    """About how long an empty request takes, in seconds."""

    def __init__(self) -> None:
        self._waiters = ThreadPoolExecutor(_MOST_AT_ONCE, thread_name_prefix="metricspace")

    @abstractmethod
    def workers(self) -> list[Worker]:
        """Those that are alive: at least one."""

    @property
    def cores(self) -> int:
        return sum(worker.threads for worker in self.workers())

    def release(self, parcel: Parcel) -> None:
        """Let the workers free a parcel."""
        for worker in self.workers():
            worker.release(parcel)

    def close(self, *, failed: bool) -> None:
        """End what the pool started, and free what workers hold."""
        self._waiters.shutdown(wait=not failed)

    def run(
        self,
        parcel: Parcel,
        next_request: Callable[[Worker], Request | None],
        receive: Callable[[Any, Any], None],
        beat: Callable[[], None],
        *,
        shared: bool,
    ) -> None:
        """Keep every worker busy until no request is left. The callbacks run on the caller's thread.

        With `shared`, a worker gets a request for each of its threads, and otherwise one at a time.
        """
        running: dict[Future[Any], tuple[Worker, Request, int]] = {}
        again: list[tuple[Request, int]] = []
        load: dict[Worker, int] = {}
        while True:
            for worker in self.workers():
                while load.setdefault(worker, 0) < (worker.threads if shared else 1):
                    request, attempt = again.pop() if again else (next_request(worker), 1)
                    if request is None:
                        break
                    running[self._waiters.submit(worker.call, parcel, request[1])] = worker, request, attempt
                    load[worker] += 1
            if not running:
                return
            for future in wait(running, _BEAT_SECONDS, FIRST_COMPLETED).done:
                worker, request, attempt = running.pop(future)
                load[worker] -= 1
                try:
                    reply = future.result()
                except WorkerLost as loss:
                    if attempt == _ATTEMPTS:
                        raise WorkerError(
                            f"{_ATTEMPTS} workers in turn died on the same work, so the metric probably "
                            f"crashes or runs out of memory. The last was {worker.name}: {loss}"
                        ) from None
                    again.append((request, attempt + 1))
                else:
                    receive(request[0], reply)
            beat()


class _Thread(Worker):
    def call(self, parcel: Parcel, request: tuple[Any, ...]) -> Any:
        return parcel.serve(*request)


class Threads(Pool):
    """For a Python metric that releases the GIL."""

    latency = 2e-4

    def __init__(self, count: int) -> None:
        super().__init__()
        self._workers: list[Worker] = [_Thread() for _ in range(count)]

    def workers(self) -> list[Worker]:
        return self._workers
