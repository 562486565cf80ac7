"""How a run reports its progress to a host, or draws it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_WITH_FRACTION = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
_WITHOUT_FRACTION = "{desc} {elapsed}{postfix}"


@dataclass(frozen=True)
class Progress:
    """The state of a run. A callback that raises cancels the run with its own exception."""

    phase: str
    """The part of the method that is running."""
    fraction: float | None
    """How much of the phase is done, where that is known."""
    evaluations: int
    """The pairs handed to the metric so far."""
    screened: int
    """The pairs tested against a cheaper bound so far."""
    seconds: float
    """The time since the run began."""


Listener = Callable[[Progress], object]


@contextmanager
def listening(progress: bool | Listener | None) -> Iterator[Listener | None]:
    """The callback that the `progress` option stands for: True is a bar on standard error."""
    if progress is not True:
        yield progress or None
        return
    from tqdm.auto import tqdm

    class Bar(tqdm):
        # tqdm's own monitor thread would outlive the run, and its lock fixes multiprocessing's start method.
        monitor_interval = 0

    Bar.set_lock(threading.RLock())
    with Bar(total=1.0, leave=False, bar_format=_WITHOUT_FRACTION) as bar:

        def draw(state: Progress) -> None:
            bar.set_description_str(state.phase, refresh=False)
            bar.set_postfix_str(f"{state.evaluations:,} evaluations", refresh=False)
            bar.bar_format = _WITHOUT_FRACTION if state.fraction is None else _WITH_FRACTION
            bar.n = state.fraction or 0.0
            bar.refresh()

        yield draw
