"""The one piece of process-wide state that the library touches, and only while a call runs."""

import functools
import os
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


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, so that our own threads are all the busy cores, until the last call ends."""
    with _limit.lock:
        if not _limit.users:
            _limit.limiter = _controller().limit(limits=1)
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if not _limit.users:
                _limit.limiter.restore_original_limits()
