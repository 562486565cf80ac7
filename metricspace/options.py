"""The options that every run takes, whatever its algorithm."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from metricspace.plugin import ConfigPath, Count, Plugin
from metricspace.progress import Listener
from metricspace.registry import Registry, installed


def _backend(value: Any) -> Any:
    dask = sys.modules.get("distributed")  # whoever has a client has imported it
    if dask and isinstance(value, dask.Client):
        if value.asynchronous:
            raise ValueError("should be a Dask client that is not asynchronous")
    elif value is not None and not (isinstance(value, str) and (value in _LOCAL or ":" in value)):
        raise ValueError("should be threads, processes, a Dask client, or an address such as tcp://host:8786")
    return value


def _not_empty(value: Any) -> Any:
    if value == "":
        raise ValueError("should name a folder")
    return value


_LOCAL = ("threads", "processes")
# Absolute, since a sample evaluates later, perhaps in another working folder.
_Folder = Annotated[ConfigPath, BeforeValidator(_not_empty), AfterValidator(lambda path: path.absolute())]


class Options(Plugin):
    """How a run is carried out. No option changes an exact result."""

    workers: Count | None = Field(None, ge=1, le=1024)
    """How many cores to use. The default is all that this process may run on."""
    seed: Count = Field(0, ge=0)
    """Seeds every random choice."""
    progress: StrictBool | Listener | None = None
    """True for a bar, or a function that gets a `Progress` about ten times a second."""
    registry: Registry | None = None
    """Where names are looked up. The default holds the installed plugins."""
    backend: Annotated[Any, AfterValidator(_backend)] = None
    """Where the metric runs: threads, processes, a Dask client, or a Dask scheduler's address."""
    ledger: _Folder | None = None
    """A folder that keeps every distance, so that no later run pays for it again."""
    checkpoint: _Folder | Literal[False] | None = None
    """A folder that keeps what a stopped run needs to resume. A config's default is OUTPUT.checkpoint."""
    budget: Count | None = Field(None, ge=0)
    """The most evaluations that the run may make. One that needs more raises `BudgetExceeded`."""

    @property
    def remote(self) -> bool:
        """Whether the back end is other processes."""
        return self.backend not in (None, "threads")

    @property
    def cores(self) -> int:
        """`workers`, with the default filled in."""
        allowed = getattr(os, "sched_getaffinity", None)
        return self.workers or (len(allowed(0)) if allowed else os.cpu_count() or 1)

    @property
    def plugins(self) -> Registry:
        """`registry`, with the default filled in."""
        return self.registry or installed()


class RunOptions(TypedDict, total=False):
    """`Options`, as the keywords of a call."""

    workers: int | None
    seed: int
    progress: bool | Listener | None
    registry: Registry | None
    backend: Any
    ledger: str | Path | None
    checkpoint: str | Path | Literal[False] | None
    budget: int | None
