"""An open ledger: it recalls what earlier runs evaluated, and appends what this one does."""

import logging
import os
import threading
import time
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from metricspace.errors import InputError, LedgerError, LedgerMismatch
from metricspace.fingerprints import code_mark
from metricspace.ledger import segments
from metricspace.ledger.binding import Binding, manifest_of
from metricspace.ledger.segments import Records, Segment
from metricspace.limits import require_room
from metricspace.metrics import Metric

_FLUSH_SECONDS = 0.5
_RECHECKS, _RECHECKS_AFTER_AN_EDIT = 8, 64
_ROUNDING = 1e-12
# A ledger that nobody asked for must not fill the disk with distances that are quicker to evaluate again.
_FREE_RECORDS, _SLOW_SECONDS = 2**22, 2e-5

_log = logging.getLogger("metricspace")

Evaluate = Callable[[np.ndarray, np.ndarray], np.ndarray]


def read_ledger(folder: str | os.PathLike[str]) -> pa.Table:
    """Every evaluation in a ledger, oldest first, as an Arrow table with the columns i, j and distance."""
    path = Path(folder).expanduser()
    with _explaining(path, "read"):
        manifest_of(path)
        pairs, distances, _ = Records.joined([segments.read(each)[0] for each in segments.paths(path)])
    return pa.table({"i": pairs >> 32, "j": pairs & 0xFFFFFFFF, "distance": distances})


@contextmanager
def _explaining(folder: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LedgerError(
            f"cannot {verb} the ledger {folder}: {error.strerror or error}. Its whole records are safe"
        ) from error


class _Waiting:
    """Records on their way to the segment."""

    def __init__(self, place: int) -> None:
        self.place = place
        """The byte at which they will start."""
        self.columns: Any = array("q"), array("d"), array("B")


class Ledger:
    """A pair is i << 32 | j, where i ≤ j are rows of the user's input."""

    def __init__(self, folder: Path, metric: Metric, points: Any, evaluate: Evaluate) -> None:
        """`evaluate` gives fresh distances, to recheck some of those that are stored."""
        self.folder = folder
        self.thrifty = False
        """Whether to stop growing once the metric has proved fast."""
        with _explaining(folder, "open"):
            binding, code = Binding(folder, metric, points), code_mark(metric)
            edited = code not in binding.check()
            self._known = known = self._load(len(points))
            self._recheck(binding, evaluate, _RECHECKS_AFTER_AN_EDIT if edited else _RECHECKS)
            binding.record(code)
        self._views = known.pairs.data, known.distances.data, known.integers.data
        self._waiting, self._segment = _Waiting(0), Segment(folder)
        self._lock = threading.RLock()
        self._opened = time.monotonic()
        self._due, self._written, self._closed = self._opened + _FLUSH_SECONDS, 0, False

    @classmethod
    def among(cls, parent: Path, metric: Metric, points: Any, evaluate: Evaluate) -> "Ledger | None":
        """The ledger in a checkpoint's folder that fits this run. Those of other runs stay as they are."""
        for number in count(1):
            try:
                ledger = cls(parent / f"ledger-{number}", metric, points, evaluate)
            except LedgerMismatch as mismatch:
                _log.info("%s", str(mismatch).partition(". ")[0] + "; it is passed over")
            except InputError as error:
                _log.warning("this run cannot be resumed: %s", error)
                break
            else:
                ledger.thrifty = True
                return ledger
        return None

    def _load(self, n: int) -> Records:
        files = segments.paths(self.folder)
        size = sum(path.stat().st_size for path in files)
        require_room(2 * size, f"reading the ledger {self.folder}", "remove some of its files")
        records = Records.joined([segments.read_and_tidy(path) for path in files])
        records = records.take((records.pairs & 0xFFFFFFFF) < n)
        return records.take(np.argsort(records.pairs))

    def _recheck(self, binding: Binding, evaluate: Evaluate, size: int) -> None:
        """An edited function keeps its name. Ranks from the nearest pair to the farthest catch most edits."""
        known = self._known
        if not len(known.pairs):
            return
        pool = np.arange(0, len(known.pairs), 1 + len(known.pairs) // 2**16)
        pool = np.union1d(pool, [known.distances.argmin(), known.distances.argmax()])
        ranked = pool[np.argsort(known.distances[pool], kind="stable")]
        pairs, stored, _ = known.take(ranked[np.unique(np.linspace(0, len(pool) - 1, size).astype(int))])
        i, j = pairs >> 32, pairs & 0xFFFFFFFF
        found = evaluate(i, j)
        for at in np.flatnonzero(~np.isclose(found, stored, rtol=_ROUNDING, atol=0))[:1]:
            raise binding.refuse_edit(i[at], j[at], float(stored[at]), float(found[at]))

    def __len__(self) -> int:
        """How many records earlier runs left."""
        return len(self._known.pairs)

    def recall(self, pairs: np.ndarray) -> tuple[np.ndarray, Records]:
        """Which of the pairs are stored, and their records. The ledger must not be empty."""
        places = self._known.pairs.searchsorted(pairs)
        stored = self._known.pairs.take(places, mode="clip") == pairs
        return stored, self._known.take(places[stored])

    def recall_one(self, pair: int) -> float | None:
        """A stored distance, as an integer if the metric gave it as one."""
        pairs, distances, integers = self._views
        at = bisect_left(pairs, pair)
        if at == len(pairs) or pairs[at] != pair:
            return None
        return int(distances[at]) if integers[at] else distances[at]

    def add(self, pairs: np.ndarray, distances: np.ndarray, integers: bool) -> None:
        """Log evaluations. What is no distance is left out: the run is about to stop on it."""
        if not (valid := (distances >= 0) & (distances < np.inf)).all():
            pairs, distances = pairs[valid], distances[valid]
        with self._lock:
            columns = pairs.tobytes(), distances.tobytes(), bytes([integers]) * len(pairs)
            for waiting, column in zip(self._waiting.columns, columns, strict=True):
                waiting.frombytes(column)
        if time.monotonic() > self._due:
            self.flush()

    def add_one(self, pair: int, distance: float, integer: bool) -> None:
        if 0 <= distance < np.inf:
            with self._lock:
                pairs, distances, integers = self._waiting.columns
                pairs.append(pair)
                distances.append(distance)
                integers.append(integer)
        if time.monotonic() > self._due:
            self.flush()

    def flush(self) -> None:
        """Records wait until they are written, so if Ctrl-C cuts this short, the next call does it again."""
        with self._lock, _explaining(self.folder, "write"):
            place, columns = self._waiting.place, self._waiting.columns
            size, now = len(columns[-1]), time.monotonic()  # Ctrl-C may have left the columns unequal
            self._due = now + _FLUSH_SECONDS
            fast = self._written > max(_FREE_RECORDS, (now - self._opened) / _SLOW_SECONDS)
            if size and not self._closed and not (self.thrifty and fast):
                place = self._segment.write(place, Records(*(np.array(each)[:size] for each in columns)))
                self._written += size
            self._waiting = _Waiting(place)

    def close(self) -> None:
        with self._lock, _explaining(self.folder, "write"):
            try:
                self.flush()
            except KeyboardInterrupt:
                self.flush()
                raise
            finally:
                self._closed = True
                self._segment.close(self._written)
