"""Ties a ledger's folder to one metric and one list of points, and refuses any other."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from metricspace.atomic import whole_file
from metricspace.errors import LedgerError, LedgerMismatch
from metricspace.fingerprints import identity, point_marks
from metricspace.ledger import BENEATH
from metricspace.metrics import Metric

_FORMAT, _VERSION = "metricspace-ledger", 1
_MANIFEST, _MARKS, _LOCK = "ledger.json", "points.npy", ".ledger.lock"
_REMEDY = "A stored distance would be wrong here, so give this run a new ledger"


def manifest_of(folder: Path) -> dict[str, Any]:
    """What a ledger says of itself."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        ours, version = manifest["format"] == _FORMAT, manifest["version"]
    except (FileNotFoundError, NotADirectoryError):
        ours = False
    except (ValueError, LookupError, TypeError) as error:
        raise LedgerError(f"{folder / _MANIFEST} is damaged: {error}") from None
    if not ours:
        raise LedgerError(f"{folder} is not a ledger: it has no {_MANIFEST} of metricspace's")
    if version != _VERSION:
        raise LedgerError(f"the ledger {folder} has format {version}, and this metricspace reads {_VERSION}")
    return manifest


class Binding:
    """A run's claim to a folder. `check` writes nothing, so a run that is refused leaves no trace."""

    def __init__(self, folder: Path, metric: Metric, points: Any) -> None:
        self.folder, self._metric, self._marks = folder, identity(metric), point_marks(points)
        names = {path.name for path in folder.iterdir()} - {BENEATH} if folder.is_dir() else set()
        if folder.is_file() or (names and not names & {_LOCK, _MANIFEST}):
            raise LedgerError(f"{folder} exists and is not a ledger; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / _LOCK)

    def check(self) -> list[str]:
        """Refuse another metric or other points. Returns the marks of the code that has used the ledger."""
        with self._lock:
            return self._compare()[0]

    def record(self, code: str) -> None:
        """Make the ledger this run's too, with any points that it has appended."""
        with self._lock:
            codes, size = self._compare()
            if len(self._marks) > size:
                with whole_file(self.folder / _MARKS, overwrite=True) as partial, partial.open("wb") as file:
                    np.save(file, self._marks)
            if code not in codes:
                manifest = {
                    "format": _FORMAT,
                    "version": _VERSION,
                    "metric": self._metric,
                    "code": [*codes, code],
                }
                with whole_file(self.folder / _MANIFEST, overwrite=True) as partial:
                    partial.write_text(json.dumps(manifest, indent=2) + "\n")

    def _compare(self) -> tuple[list[str], int]:
        if not (self.folder / _MANIFEST).exists():
            if any(self.folder.glob("*.arrows")):
                raise LedgerError(f"the ledger {self.folder} has lost {_MANIFEST}, which names its metric")
            return [], 0
        manifest, own = manifest_of(self.folder), self._metric
        stored = manifest["metric"]
        for key, difference in (
            ("name", f"the metric {stored['name']}, not {own['name']}"),
            ("version", f"version {stored['version']} of {own['name']}, not version {own['version']}"),
            ("parameters", f"{own['name']} with other parameters"),
        ):
            if stored[key] != own[key]:
                raise LedgerMismatch(f"the ledger {self.folder} was made by {difference}. {_REMEDY}")
        try:
            marks = np.load(self.folder / _MARKS)
        except (ValueError, EOFError, FileNotFoundError) as error:
            raise LedgerError(f"{self.folder / _MARKS} is damaged: {error}") from None
        shared = min(len(marks), len(self._marks))
        if (changed := np.flatnonzero(marks[:shared] != self._marks[:shared])).size:
            raise LedgerMismatch(
                f"the ledger {self.folder} was made for other points: row {changed[0]} differs, and points "
                f"may only be appended. {_REMEDY}"
            )
        return manifest["code"], len(marks)

    def refuse_edit(self, i: int, j: int, stored: float, found: float) -> LedgerMismatch:
        return LedgerMismatch(
            f"the metric has changed since it made the ledger {self.folder}: rows {i} and {j} were "
            f"{stored!r} apart, and are now {found!r}. {_REMEDY}"
        )
