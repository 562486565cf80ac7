"""The workers of a Dask cluster.

Each worker has a copy of a parcel under a key of its own, and its requests are pinned to it. Dask would drop
the replicas of a shared key whenever they were idle, and the points would travel again.
"""

import asyncio
import logging
import threading
import time
import uuid
from collections import deque
from concurrent.futures import CancelledError
from typing import Any
from weakref import WeakSet

from distributed import Client, KilledWorker, LocalCluster

from metricspace.backends.pool import Parcel, Pool, Unpacked, Worker, WorkerLost
from metricspace.errors import ConfigError, MetricSpaceError, WorkerError

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60
_ROLL_CALL_SECONDS = 2.0

_log = logging.getLogger("metricspace")


def _unpack(name: str, *frames: Any) -> Unpacked:
    return Unpacked(list(frames), name)


def _serve(unpacked: Unpacked, request: "_Sealed") -> Any:
    return unpacked.serve(*request.arguments)


class _Sealed:
    """Keeps Dask from searching a request for tasks."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


class _Member(Worker):
    def __init__(self, client: Any, address: str, threads: int) -> None:
        self.name, self.threads = f"the Dask worker {address}", threads
        self.gone = False
        self._held: dict[Parcel, Any] = {}
        self._recent: deque[Any] = deque(maxlen=threads)
        self._futures: WeakSet[Any] = WeakSet()
        self._client, self._address = client, address
        # Elsewhere a firewall may leave only the way through the scheduler, so the client's setting decides.
        self._direct = isinstance(client.cluster, LocalCluster) or None
        self._lock = threading.Lock()

    def call(self, parcel: Parcel, request: tuple[Any, ...]) -> Any:
        try:
            with self._lock:
                if parcel not in self._held:
                    frames = self._client.scatter(
                        parcel.pack(), workers=[self._address], hash=False, timeout=2, direct=self._direct
                    )
                    self._held[parcel] = self._submit(_unpack, self.name, *frames)
                    for frame in frames:
                        frame.release()
                unpacked = self._held[parcel]
            # The timeout of `Future.result` can race with the reply, so this waits for an event.
            future, done = self._client.sync(self._send, unpacked, request), threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(0.2):
                if self.gone:
                    raise CancelledError
            return self._client.gather(future, direct=self._direct)
        except (CancelledError, KilledWorker, OSError) as error:
            self.gone = True
            raise WorkerLost("it left the cluster") from error
        except MetricSpaceError:
            raise
        except Exception as error:
            raise WorkerError(
                f"{self.name} failed with {type(error).__name__}: {error}; the scheduler and every worker "
                "need the same metricspace and plugins"
            ) from error

    async def _send(self, unpacked: Any, request: tuple[Any, ...]) -> Any:
        """A client pauses for 10 ms after each message, so all of a batch should leave in one.

        Hence the brief wait for the other workers' requests, and the last reply is released only now.
        """
        await asyncio.sleep(0.001)
        self._recent.append(future := self._submit(_serve, unpacked, _Sealed(request)))
        return future

    def release(self, parcel: Parcel) -> None:
        self._held.pop(parcel, None)

    def close(self) -> None:
        """An error's traceback may refer to futures for long after the run."""
        self.gone = True
        for future in list(self._futures):
            future.release()

    def _submit(self, function: Any, *arguments: Any) -> Any:
        key = f"metricspace{function.__name__}-{uuid.uuid4().hex}"
        future = self._client.submit(function, *arguments, key=key, workers=[self._address])
        self._futures.add(future)
        return future


class Cluster(Pool):
    """Workers may come and go during a run."""

    latency = 0.01

    def __init__(self, backend: Any) -> None:
        super().__init__()
        self._own = isinstance(backend, str)
        try:
            self._client = (
                Client(backend, timeout=_CONNECT_SECONDS, set_as_default=False) if self._own else backend
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise ConfigError(f"cannot reach a Dask scheduler at {backend}: {error}") from error
        self._members: dict[str, _Member] = {}
        self._next_roll_call = 0.0

    def workers(self) -> list[Worker]:
        if time.monotonic() > self._next_roll_call or any(each.gone for each in self._members.values()):
            deadline = time.monotonic() + _PATIENCE_SECONDS
            if not self._call_roll():
                _log.info("waiting for a Dask worker")
            while not self._members:
                if time.monotonic() > deadline:
                    raise WorkerError(f"the Dask cluster has had no worker for {_PATIENCE_SECONDS} seconds")
                time.sleep(0.1)
                self._call_roll()
        return list(self._members.values())

    def _call_roll(self) -> bool:
        if self._client.status != "running":
            raise WorkerError("the Dask client is closed, or has lost its scheduler")
        try:
            present = self._client.nthreads()
        except OSError as error:
            raise WorkerError(f"the Dask scheduler does not answer: {error}") from error
        for address, member in self._members.items():
            member.gone |= address not in present
        alive = {address: member for address, member in self._members.items() if not member.gone}
        self._members = {
            address: alive.get(address) or _Member(self._client, address, threads)
            for address, threads in present.items()
        }
        self._next_roll_call = time.monotonic() + _ROLL_CALL_SECONDS
        return bool(present)

    def close(self, *, failed: bool) -> None:
        for member in self._members.values():
            member.close()
        super().close(failed=failed)
        if self._own:
            self._client.close()
