"""Processes on this machine. Each has a loky executor to itself, so that one death spares the others."""

import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from metricspace.backends.pool import Parcel, Pool, Unpacked, Worker, WorkerLost

_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # loky would take a large parcel for a leak, and replace the worker that holds it.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}

_held: dict[int, Unpacked] = {}
"""In a worker: the parcels that it has been sent."""


def _begin(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(key: int, frames: list[Any] | None, request: tuple[Any, ...]) -> Any:
    if frames:
        _held[key] = Unpacked(frames, "a worker process")
    return _held[key].serve(*request)


def _forget(key: int) -> None:
    del _held[key]


class _Process(Worker):
    def __init__(self, number: int) -> None:
        self.name = f"process {number}"
        self._lock = threading.Lock()
        self._executor: Any = None
        self._sent: set[Parcel] = set()
        self._closed = False

    def call(self, parcel: Parcel, request: tuple[Any, ...]) -> Any:
        frames = None if parcel in self._sent else parcel.pack()
        try:
            with self._lock:
                if self._closed:
                    raise WorkerLost("the run has ended")
                self._executor = self._executor or ProcessPoolExecutor(
                    1, initializer=_begin, initargs=(os.getpid(),), env=_ENVIRONMENT
                )
                future = self._executor.submit(_serve, id(parcel), frames, request)
            reply = future.result()
        except BrokenProcessPool as error:
            self._executor, self._sent = None, set()
            codes = [line for line in str(error).splitlines() if "exit codes" in line]
            raise WorkerLost(codes[0] if codes else str(error)) from None
        self._sent.add(parcel)
        return reply

    def release(self, parcel: Parcel) -> None:
        if parcel in self._sent:
            self._sent.remove(parcel)
            with suppress(BrokenProcessPool):
                self._executor.submit(_forget, id(parcel))

    def close(self, *, kill: bool) -> None:
        with self._lock:
            self._closed, executor, self._executor = True, self._executor, None
        if executor:
            executor.shutdown(kill_workers=kill)


class Processes(Pool):
    """They start with their first request, and end with the run."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._processes = [_Process(number + 1) for number in range(count)]

    def workers(self) -> list[Worker]:
        return list(self._processes)

    def close(self, *, failed: bool) -> None:
        for closing in [self._waiters.submit(each.close, kill=failed) for each in self._processes]:
            closing.result()
        super().close(failed=failed)
