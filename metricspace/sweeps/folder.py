"""A sweep's table, and the folder that keeps it with each finished cell."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from metricspace.atomic import whole_file
from metricspace.errors import ConfigError, InputError

MANIFEST = "sweep.json"
_FORMAT, _VERSION = "metricspace-sweep", 1
_LOCK = ".metricspace.lock"


@dataclass(frozen=True, repr=False)
class Sweep:
    """What each cell of a sweep cost. `pandas.DataFrame(sweep.rows)` is its table."""

    rows: Sequence[Mapping[str, Any]]
    """A row for each cell and repeat, all with the same columns."""
    parameters: Sequence[str]
    """The columns, such as "algorithm.k", that hold the parameters that vary."""
    plots: Sequence[str] = ()
    """The names of the plots in the sweep's folder."""

    @property
    def failed(self) -> list[Mapping[str, Any]]:
        """The rows that have an `error` in place of a cost."""
        return [row for row in self.rows if row["error"]]

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.rows):,} cells, {len(self.failed):,} failed>"

    def write_table(self, file: IO[bytes], *, escape_formulas: bool = True) -> None:
        """Write the rows as CSV."""
        from metricspace.runs import tables

        columns = [tables.Column(name, [row[name] for row in self.rows]) for name in self.rows[0]]
        tables.write_columns(columns, file, tables.Style(escape_formulas=escape_formulas))


class SweepFolder:
    """Cells are written one by one as they finish, so that an interrupted sweep loses at most one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claimed(self, cells: Sequence[str], *, overwrite: bool) -> Iterator[None]:
        """Hold the folder for a sweep of these `cells`, which must include those of any earlier table."""
        path = self.path
        fresh = not (path / MANIFEST).is_file()
        if fresh and path.exists() and (path.is_file() or any(path.iterdir())):
            raise ConfigError(f"{path} exists and is not a sweep of metricspace; choose another output")
        if not (fresh or overwrite) and (lost := set(_read_manifest(path)["cells"]) - set(cells)):
            raise ConfigError(
                f"{path} holds another sweep, with {len(lost):,} cells that this one lacks; "
                "choose another output, or start afresh with the option overwrite"
            )
        made = [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=True)
        if fresh:
            self._write_manifest(cells=[])
        self._plots = _read_manifest(path).get("plots", [])
        try:
            lock = FileLock(path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ConfigError(f"another run is writing to {path}") from None
        try:
            with lock:
                for cell in path.glob("cells/*.json") if overwrite else ():
                    cell.unlink()
                yield
        finally:
            (path / _LOCK).unlink(missing_ok=True)
            if fresh and not (path / "cells").exists():
                (path / MANIFEST).unlink()
                with suppress(OSError):
                    for folder in made:
                        folder.rmdir()

    def recall(self, key: str) -> dict[str, Any] | None:
        """A finished cell's measures. One that is damaged is run again."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return dict(json.loads((self.path / "cells" / f"{key}.json").read_bytes())["measures"])
        return None

    def keep(self, key: str, cell: Mapping[str, Any], measures: Mapping[str, Any]) -> None:
        """Store a finished cell."""
        (self.path / "cells").mkdir(exist_ok=True)
        _write_json(self.path / "cells" / f"{key}.json", {"cell": cell, "measures": measures})

    def finish(self, sweep: Sweep, cells: Sequence[str], *, escape_formulas: bool, **about: Any) -> None:
        """Write the table and the manifest, and remove the plots that an earlier sweep left over."""
        with whole_file(self.path / "table.csv", overwrite=True) as partial, partial.open("wb") as file:
            sweep.write_table(file, escape_formulas=escape_formulas)
        self._write_manifest(**about, **asdict(sweep), cells=cells)
        for plot in self.path.glob("plot*.png"):
            if plot.name in self._plots and plot.name not in sweep.plots:
                plot.unlink()

    def _write_manifest(self, **entries: Any) -> None:
        _write_json(self.path / MANIFEST, {"format": _FORMAT, "version": _VERSION, **entries})


def load_sweep(folder: Path) -> Sweep:
    """The sweep that a folder holds."""
    manifest = _read_manifest(folder)
    if "rows" not in manifest:
        raise InputError(f"the sweep in {folder} is unfinished; run it again, and it resumes")
    return Sweep(manifest["rows"], manifest["parameters"], manifest["plots"])


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ours, newer = manifest["format"] == _FORMAT, manifest["version"] > _VERSION
    except (ValueError, LookupError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{folder / MANIFEST} is damaged, or is another program's")
    if newer:
        raise InputError(f"{folder} has format version {manifest['version']}; upgrade metricspace-knn")
    return dict(manifest)


def _write_json(path: Path, value: Any) -> None:
    with whole_file(path, overwrite=True) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")
