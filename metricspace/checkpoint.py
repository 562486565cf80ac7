"""Saves which blocks of a compiled search are finished, together with the answer that they gave."""

import logging
import os
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from metricspace.answer import Answer
from metricspace.atomic import whole_file
from metricspace.errors import InputError
from metricspace.fingerprints import fingerprint, identity
from metricspace.lazy import cached_property
from metricspace.space import Space

_PATTERN = "blocks-*.npz"
SHORTEST_PAUSE = 2.0
"""Between saves, in seconds. A large answer waits longer, so that saving is a small share of the run."""

_FORMAT = 1
_SHARE = 0.03
_BYTES_A_SECOND = 5e8
_RECHECKS = 8

_log = logging.getLogger("metricspace")


class Checkpoint:
    """One search's file, named for all that decides its answer. A short search writes and hashes nothing."""

    def __init__(self, space: Space, answer: Answer, plan: Any) -> None:
        self._space, self._answer = space, answer
        self._method = getattr(plan, "func", plan).__qualname__
        self._folder = Path(space.execution.options.checkpoint or "")
        self.finished: set[int] = set()
        self._layout: Any = None
        self._saved = self._load() if any(self._folder.glob(_PATTERN)) else {}
        self.cores = int(self._saved.get("cores", 0))
        """How many the blocks were cut for, which a resumed run keeps to."""
        self._on_disk = 0
        self._done_before = space.execution.total("done")
        self._wait(2 * answer.distances.nbytes / _BYTES_A_SECOND)

    def _wait(self, saving_seconds: float) -> None:
        self._next = time.monotonic() + max(SHORTEST_PAUSE, saving_seconds / _SHARE)

    @property
    def due(self) -> bool:
        return time.monotonic() > self._next

    @cached_property
    def _path(self) -> Path:
        space, answer = self._space, self._answer
        question = answer.k, answer.radius, answer.any_ties
        made_by = _FORMAT, version("metricspace-knn"), self._method
        key = fingerprint((made_by, identity(space.metric), space.points, space.queries, question))
        return self._folder / _PATTERN.replace("*", key[:32])

    def _load(self) -> dict[str, np.ndarray]:
        try:
            with np.load(self._path) as file:
                return dict(file)
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            _log.warning("the checkpoint %s is damaged, so its search starts again: %s", self._path, error)
            return {}

    def restore(self, layout: Any) -> bool:
        """Bring back a saved answer for blocks of this layout. Returns whether there was one."""
        self._layout, saved, self._saved, answer = layout, self._saved, {}, self._answer
        if not saved:
            return False
        if str(saved["layout"]) != fingerprint(layout) or not self._still_true(saved):
            _log.warning(
                "the checkpoint %s is of another metric or machine; its search starts again", self._path
            )
            return False
        if answer.k:
            answer.collector()
            answer.distances[:], answer.indices[:] = saved["distances"], saved["others"]
        else:
            answer.keep_pairs(saved["others"], saved["distances"])
        self.finished.update(saved["finished"].tolist())
        self._on_disk = len(self.finished)
        self._space.meter["done"] += int(saved["done"])
        _log.info(f"resuming from {self._path.parent}, where {len(self.finished):,} blocks are finished")
        return True

    def _still_true(self, saved: dict[str, np.ndarray]) -> bool:
        """An edited kernel keeps its name."""
        distances, k = saved["distances"].ravel(), self._answer.k
        places = np.flatnonzero(distances < np.inf)
        places = places[:: 1 + len(places) // _RECHECKS]
        ends = saved["others"].ravel()[places]
        i, j = (places // k, ends) if k else (ends >> 32, ends & 0xFFFFFFFF)
        return bool(np.array_equal(self._space.distances(i, j), distances[places]))

    def save(self) -> None:
        """No block may be running."""
        clock, answer = time.monotonic(), self._answer
        if len(self.finished) > self._on_disk:
            others, distances = (answer.indices, answer.distances) if answer.k else answer.pairs()
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot write the checkpoint {self._folder}: {error.strerror}") from error
            with whole_file(self._path, overwrite=True) as partial, partial.open("wb") as file:
                np.savez(
                    file,
                    format=_FORMAT,
                    cores=self.cores,
                    layout=fingerprint(self._layout),
                    finished=np.array(sorted(self.finished)),
                    done=self._space.execution.total("done") - self._done_before,
                    others=others,
                    distances=distances,
                )
                file.flush()
                os.fsync(file.fileno())
            self._on_disk = len(self.finished)
        self._wait(time.monotonic() - clock)

    def finish(self) -> None:
        """A search that was worth saving is saved whole, for a run that fails in a later phase."""
        if self._on_disk:
            self.save()
