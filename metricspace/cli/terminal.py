"""What the command says on standard error, and how it ends when it is told to."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metricspace.results.base import Result

_log = logging.getLogger("metricspace")

# A file's text must not steer the terminal that shows it.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != ord("\n")}


def say(message: str) -> None:
    """Print a line on standard error, over any progress bar."""
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(erase + message.translate(_CONTROLS), file=sys.stderr, flush=True)


class _Speaker(logging.Handler):
    told_of_compiling = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "metricspace.compiling":
            say(record.getMessage())
        elif sys.stderr.isatty() and not self.told_of_compiling:
            self.told_of_compiling = True
            say("compiling for this machine, which takes some seconds; later runs reuse the code")


@contextmanager
def speaking(*, quiet: bool) -> Iterator[None]:
    """Print what the library logs."""
    speaker, compiling = _Speaker(), logging.getLogger("metricspace.compiling")
    _log.addHandler(speaker)
    _log.setLevel(logging.WARNING if quiet else logging.INFO)
    compiling.setLevel(logging.WARNING if quiet else logging.DEBUG)
    try:
        yield
    finally:
        _log.removeHandler(speaker)
        _log.setLevel(logging.NOTSET)
        compiling.setLevel(logging.NOTSET)


def summarise(result: Result, output: object) -> None:
    """Say what a run found, how, and at what cost."""
    cost = result.cost
    _log.info("%s, by %s%s", result.headline(), result.method, result.reason and f": {result.reason}")
    _log.info(
        f"{cost.evaluations:,} evaluations, {cost.per_element:,.1f} a point, "
        f"{100 * cost.share:.3g}% of all pairs, in {cost.seconds:.2f} s"
    )
    if cost.reused:
        _log.info(f"{cost.reused:,} more distances came from the ledger")
    for worker, size in cost.worker_bytes.items():
        _log.info(f"{worker} held up to {size / 1e6:,.0f} MB")
    if output:
        _log.info("wrote %s", output)
    if advice := result.advice():
        _log.warning("%s", advice)


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """On Ctrl-C or SIGTERM, unwind the block so that it tidies up, then end with the shell's usual status."""
    received: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def lost(unraisable: Any) -> None:
        # The compiler's callbacks and finalisers swallow an exception, so it is raised again.
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            threading.Timer(0.02, signal.raise_signal, received[:1]).start()
        elif not received:
            hook(unraisable)

    handlers = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, sys.unraisablehook = sys.unraisablehook, lost
    try:
        yield
    finally:
        if received:
            say("metricspace: interrupted")
            os._exit(128 + received[0])  # a normal exit would wait for a thread that is compiling
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)
