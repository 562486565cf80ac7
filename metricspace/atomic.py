"""Writes a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from metricspace.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def making_parents(path: Path) -> Iterator[None]:
    """Make the folders above `path`, and remove them again if the block fails."""
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()
        raise


@contextmanager
def whole_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """A path to write to, which becomes `path` if the block ends well and is removed if not."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it exists, and is not a file")
    if target.exists() and not overwrite:
        raise InputError(f"{path} exists; choose another name, or ask to overwrite it")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with making_parents(target):
            try:
                yield partial
                partial.replace(target)
            finally:
                if partial.exists():
                    partial.unlink()
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}"
        ) from error
