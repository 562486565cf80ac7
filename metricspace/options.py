"""The options that every run takes, whatever its algorithm."""

import os
from typing import TypedDict

from pydantic import Field, StrictBool

from metricspace.plugin import Count, Plugin
from metricspace.progress import Listener
from metricspace.registry import Registry, installed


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
