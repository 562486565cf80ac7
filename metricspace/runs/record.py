"""What a run notes of itself: its running log, and the entries of run.json that say how it was made."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from metricspace.dataset import Data
from metricspace.metrics import Metric
from metricspace.progress import Listener, Progress
from metricspace.runs.config import Job, describe, option_keys, plain

_LONGEST_PAUSE = 10.0


@contextmanager
def logging_to(path: Path, listener: Listener | None) -> Iterator[Listener]:
    """A callback that appends to log.jsonl, ever more rarely as a run grows long, and calls `listener`."""
    last: Progress | None = None
    with path.open("a", encoding="utf-8", buffering=1) as log:

        def note(state: Progress) -> None:
            nonlocal last
            pause = min(state.seconds / 100, _LONGEST_PAUSE)
            if last is None or state.phase != last.phase or state.seconds - last.seconds >= pause:
                log.write(json.dumps(asdict(state)) + "\n")
                last = state
            if listener and state.phase != "done":
                listener(state)

        yield note


def resolved_config(job: Job, metric: Metric) -> dict[str, Any]:
    """The config with every default filled in and every path absolute."""
    registry = job.options.plugins
    return {
        **{key: plain(value) for key, value in job.config if key not in ("dataset", "metric", "algorithm")},
        "dataset": describe("dataset", job.dataset, registry),
        "metric": describe("metric", metric, registry),
        "algorithm": describe("algorithm", job.algorithm, registry),
        **{key: plain(getattr(job.options, key)) for key in option_keys()},
    }


def describe_input(job: Job, data: Data) -> dict[str, Any]:
    """The input's size, and the SHA-256 of its file or, without one, of its points."""
    path = getattr(job.dataset, "path", None)
    if isinstance(path, Path) and path.is_file():
        with path.open("rb") as file:
            source, digest = "file", hashlib.file_digest(file, "sha256")
    elif isinstance(data.points, np.ndarray) and not data.points.dtype.hasobject:
        source, digest = "points", hashlib.sha256(np.ascontiguousarray(data.points).data)
    else:
        source, digest = "points", hashlib.sha256()
        for point in data.points:
            digest.update(repr(plain(point) if isinstance(point, np.ndarray) else point).encode() + b"\n")
    return {"n": len(data.points), "sha256": digest.hexdigest(), "of": source, "read": data.summary}
