"""The files of records. Each run appends to an Arrow stream of its own, so no two runs share a file."""

import logging
import os
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from metricspace.atomic import whole_file
from metricspace.errors import InputError

_SUFFIX = ".arrows"
_BATCH = 4096
_SYNC_SECONDS = 10.0
_MOST_BYTES_A_RECORD = 24
_SCHEMA = pa.schema(
    [
        pa.field(name, kind, nullable=False)
        for name, kind in (
            ("i", pa.int32()),
            ("j", pa.int32()),
            ("integer", pa.uint8()),
            ("check", pa.uint32()),
            ("distance", pa.float64()),
        )
    ]
)
_END = b"\xff\xff\xff\xff\0\0\0\0"

_log = logging.getLogger("metricspace")


class Records(NamedTuple):
    """Evaluations, in the order in which they were made."""

    pairs: np.ndarray
    """i << 32 | j."""
    distances: np.ndarray
    integers: np.ndarray
    """Whether the metric returned an integer. A rerun must know, to prune the same ties."""

    @classmethod
    def joined(cls, parts: list["Records"]) -> "Records":
        nothing = np.empty(0, np.int64), np.empty(0), np.empty(0, np.uint8)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, which: np.ndarray | slice) -> "Records":
        return Records(*(column[which] for column in self))

    def checks(self) -> np.ndarray:
        """32 bits by which each record vouches for itself. Bytes that are all 0 or all 1 do not pass."""
        mixed = self.integers + np.uint64(0x2545F491)
        for column in (self.pairs, self.distances):
            mixed = (mixed ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        return mixed.astype(np.uint32)


def _encoded(records: Records) -> bytes:
    batches = []
    for start in range(0, len(records.pairs), _BATCH):
        part = records.take(slice(start, start + _BATCH))
        ends = (part.pairs >> 32).astype(np.int32), part.pairs.astype(np.int32)
        columns = (*ends, part.integers, part.checks(), part.distances)
        # `pa.array` would import pandas.
        arrays = [
            pa.Array.from_buffers(kind, len(column), [None, pa.py_buffer(column)])
            for kind, column in zip(_SCHEMA.types, columns, strict=True)
        ]
        batches.append(pa.RecordBatch.from_arrays(arrays, schema=_SCHEMA).serialize())
    return b"".join(batches)


def _decoded(batch: pa.RecordBatch) -> tuple[Records, int]:
    """The records of a batch that pass their check, and how many do not."""
    i, j, integers, checks, distances = (
        np.frombuffer(column.buffers()[1], kind, len(batch))
        for column, kind in zip(batch.columns, ("<i4", "<i4", "u1", "<u4", "<f8"), strict=True)
    )
    records = Records(i.astype(np.int64) << 32 | j, distances, integers)
    whole = records.checks() == checks
    return records.take(whole), len(batch) - int(whole.sum())


def read(path: Path) -> tuple[Records, bool]:
    """The whole records of a segment, and whether it holds nothing else."""
    content, parts, sound = path.read_bytes(), [], True
    # The filling completes a batch that was cut off, so that its whole records can be read.
    source = pa.BufferReader(content + b"\xff" * (_BATCH * _MOST_BYTES_A_RECORD))
    at = 0
    while at < len(content) and content[at : at + len(_END) + 1] != _END:
        source.seek(at)
        try:
            message, broken = pa.ipc.read_message(source), 0
            if message.type != "schema":
                records, broken = _decoded(pa.ipc.read_record_batch(message, _SCHEMA))
                parts.append(records)
        except (pa.ArrowException, OSError, EOFError, ValueError, TypeError):
            broken = 1
        if not broken and source.tell() <= len(content):
            at = source.tell()
        else:  # its length may be wrong too, but every message starts with this marker
            sound, at = False, content.find(_END[:4], at + 1)
            if at < 0:
                break
    return Records.joined(parts), sound


def paths(folder: Path) -> list[Path]:
    """A ledger's segments, oldest first."""
    return sorted(folder.glob(f"*{_SUFFIX}"))


def read_and_tidy(path: Path) -> Records:
    """Read a segment. Unless a run is writing it, rewrite it if it is damaged or mostly headers."""
    lock = _lock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return read(path)[0]
    try:
        records, sound = read(path)
        if not sound:
            _log.warning(f"{path} was cut off or damaged; its {len(records.pairs):,} whole records are kept")
        if not sound or path.stat().st_size > _MOST_BYTES_A_RECORD * len(records.pairs) + 1024:
            # On a full disk the segment stays as it is.
            with (
                suppress(InputError),
                whole_file(path, overwrite=True) as partial,
                partial.open("wb") as file,
            ):
                file.writelines((_SCHEMA.serialize(), _encoded(records), _END))
                file.flush()
                os.fsync(file.fileno())
        return records
    finally:
        lock.release()


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.stem}.lock"), thread_local=False)


class Segment:
    """The file that this run appends to. It is made with its first records."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(4)}{_SUFFIX}"
        self._lock = _lock(self.path)
        self._file: BinaryIO | None = None
        self._synced = time.monotonic()

    def write(self, place: int, records: Records) -> int:
        """Put records at a byte, over any earlier attempt, and return the byte after them.

        Once this returns, they outlive the process. Within seconds they outlive the machine.
        """
        content = (b"" if place else _SCHEMA.serialize().to_pybytes()) + _encoded(records)
        if self._file is None:
            self._lock.acquire()
            self._file = self.path.open("wb")
        self._file.seek(place)
        self._file.write(content)
        self._file.flush()
        if time.monotonic() > self._synced + _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
        return place + len(content)

    def close(self, count: int) -> None:
        """End the stream, which holds `count` records."""
        if self._file is None:
            return
        try:
            with self._file as file:
                file.write(_END)
                file.flush()
                os.fsync(file.fileno())
        finally:
            self._lock.release(force=True)
        if self.path.stat().st_size > _MOST_BYTES_A_RECORD * count + 1024:
            read_and_tidy(self.path)
