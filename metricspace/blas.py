"""The one piece of process-wide state that the library touches, and only while a call runs."""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limit:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None

    def after_fork(self) -> None:
        """The calls in progress stay behind in the parent."""
        if self.users:
            self.limiter.restore_original_limits()
        self.lock, self.users = threading.Lock(), 0


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


@functools.lru_cache(maxsize=1)
def _controller(modules: int) -> Any:
    """The search for libraries is slow, so it is repeated only after an import, which may have loaded one."""
    return ThreadpoolController().select(user_api="blas")


def _let_go(controller: Any) -> None:
    """threadpoolctl lets no other thread set OpenBLAS's limit, until the one that did leaves a `with`."""
    with controller.limit():
        pass


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, so that our own threads are all the busy cores, until the last call ends."""
    controller = _controller(len(sys.modules))
    with _limit.lock:
        # These libraries keep a limit for each thread, which the last call, on another, could not restore.
        this_thread = controller.select(internal_api="mkl", threading_layer="openmp").limit()
        if not _limit.users:
            _limit.limiter = controller.limit(limits=1)
            _let_go(controller)
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            this_thread.restore_original_limits()
            if not _limit.users:
                _limit.limiter.restore_original_limits()
            _let_go(controller)
