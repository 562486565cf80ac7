"""How a run reports its progress to a host, or draws it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The state of a run. A callback that raises cancels the run with its own exception."""

    phase: str
    fraction: float | None
    """How much of the phase is done, where that is known."""
    evaluations: int
    screened: int
    seconds: float


Listener = Callable[[Progress], object]


@contextmanager
def listening(progress: bool | Listener | None) -> Iterator[Listener | None]:
    """The callback that the `progress` option stands for: True is a bar on standard error."""
    if progress is not True:
        yield progress or None
        return
    from tqdm.auto import tqdm

    with tqdm(
        total=1.0, leave=False, bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    ) as bar:

        def draw(state: Progress) -> None:
            bar.set_description_str(state.phase, refresh=False)
            bar.set_postfix_str(f"{state.evaluations:,} evaluations", refresh=False)
            bar.n = state.fraction or 0.0
            bar.refresh()

        yield draw
