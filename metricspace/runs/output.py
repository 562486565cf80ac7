"""An output appears whole or not at all, and replaces nothing but an earlier result, on request."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from metricspace.atomic import making_parents
from metricspace.errors import ConfigError
from metricspace.runs.formats import WRITERS

FORMAT = "metricspace-result"
MANIFEST = "run.json"

_LOCK = ".metricspace.lock"
_REPLACED = ".replaced"
_OUR_FILES = {MANIFEST, "arrays.npz", "ids.json", "result.csv", "points.csv", "log.jsonl", "report.html"}
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # what a file browser leaves in a folder that it shows
_FILE_ENDINGS = {
    *WRITERS,
    *(f".{end}" for end in ["csv", "tsv", "txt", "json", "npy", "npz", "xls", "xlsx", "html", "pkl", "h5"]),
}


def require_free(output: Path, *, overwrite: bool) -> None:
    """Refuse a folder whose replacement would lose something."""
    if output.resolve() == Path.cwd():
        raise ConfigError(f"{output} is the working folder; name a new folder inside it")
    if output.suffix.lower() in _FILE_ENDINGS and not output.exists():
        raise ConfigError(
            f"{output.name} is named like a file, but a whole result is a folder; leave out the ending. "
            f"A run or an export can instead write one .csv, .tsv, {', '.join(WRITERS)} file"
        )
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    if not _is_result(output):
        raise ConfigError(f"{output} exists and is not a result of metricspace; choose another output")
    if not overwrite:
        raise ConfigError(
            f"{output} holds an earlier result; choose another output, or give the option overwrite"
        )
    if strangers := sorted({entry.name for entry in output.iterdir()} - _OUR_FILES - _LITTER):
        raise ConfigError(
            f"{output} also holds {strangers[0]}, which would be lost; move it, or choose another output"
        )


def _is_result(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / MANIFEST).read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, LookupError, TypeError):
        return False


@contextmanager
def staged(output: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """An empty folder OUTPUT.partial, which becomes `output` if the block succeeds and goes if it fails."""
    output = output.resolve()
    require_free(output, overwrite=overwrite)
    partial = output.with_name(output.name + ".partial")
    # The lock file also marks the folder as one that a killed run left, and so as safe to clear.
    if partial.exists() and not (partial / _LOCK).exists() and (partial.is_file() or any(partial.iterdir())):
        raise ConfigError(f"{partial} is in the way, and metricspace did not make it; move it")
    with making_parents(partial), _holding(partial, output):
        yield partial
        require_free(output, overwrite=overwrite)
    _move(partial, output)


@contextmanager
def _holding(partial: Path, output: Path) -> Iterator[None]:
    """Keep other runs out of the folder."""
    partial.mkdir(exist_ok=True)
    lock = FileLock(partial / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ConfigError(f"another run is writing to {output}") from None
    try:
        _clear(partial)
        yield
    except BaseException:
        _clear(partial)
        lock.release()
        (partial / _LOCK).unlink(missing_ok=True)
        with suppress(OSError):
            partial.rmdir()
        raise
    lock.release()
    (partial / _LOCK).unlink(missing_ok=True)


def _clear(partial: Path) -> None:
    for entry in partial.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != _LOCK:
            entry.unlink()


def _move(partial: Path, output: Path) -> None:
    """The earlier result goes only once the new one is in place."""
    if output.exists():
        output.rename(partial / _REPLACED)
    partial.rename(output)
    shutil.rmtree(output / _REPLACED, ignore_errors=True)
