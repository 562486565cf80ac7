"""One cell of a sweep: what identifies it, and what is measured of it."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from metricspace.dataset import Data
from metricspace.errors import ConfigError
from metricspace.metrics import Metric
from metricspace.points import as_points, take
from metricspace.runs.config import Job, plain
from metricspace.runs.record import describe_input
from metricspace.runs.runner import read, solve
from metricspace.sweeps.grid import PLUGINS

MEASURES = ("method", "n", "evaluations", "per_element", "share", "screened", "seconds", "result", "answer")


@dataclass(frozen=True)
class Input:
    """Points that have been read, for all the cells that share them."""

    data: Data
    metric: Metric
    fingerprint: list[str]

    @classmethod
    def of(cls, job: Job) -> "Input":
        data, metric = read(job)
        hashes = [describe_input(job, data)["sha256"], *_file_hashes(job.dataset), *_file_hashes(metric)]
        return cls(data, metric, [version("metricspace-knn"), *hashes])


@dataclass(frozen=True)
class Cell:
    """One plain config, and which of its repeats this is."""

    config: Mapping[str, Any]
    job: Job
    first: int | None
    """How many of the dataset's points it takes, if not all."""
    repeat: int

    def described(self) -> dict[str, Any]:
        """What the cell runs, as it was written, so that a sweep can move to another folder or machine."""
        plugins = {key: self.config.get(key) for key in PLUGINS}
        part = {"first": self.first} if self.first else {}
        return plain(plugins) | part | {"seed": self.job.options.seed, "repeat": self.repeat}

    def name(self) -> str:
        """The same for the same cell of another sweep."""
        return _digest(self.described())

    def key(self, source: Input) -> str:
        """Changes with the cell, and with the contents of any file that it reads."""
        return _digest([self.described(), source.fingerprint, _file_hashes(self.job.algorithm)])

    @property
    def recognisable(self) -> bool:
        """False if it holds a Python object, such as a function, which no later run could identify."""
        try:
            json.dumps([self.config.get(key) for key in PLUGINS], default=os.fspath)
        except TypeError:
            return False
        return True

    def measure(self, source: Input) -> dict[str, Any]:
        """Run the cell. Repeat 0 takes the points as they are, and each later one shuffles them."""
        data = replace(source.data, ids=None)
        if self.first or self.repeat:
            points = as_points(data.points)
            if (self.first or 0) > len(points):
                raise ConfigError(f"first={self.first} is more than the dataset's {len(points):,} points")
            order = np.arange(self.first or len(points))
            if self.repeat:
                np.random.default_rng([self.job.options.seed, self.repeat]).shuffle(order)
            data = replace(data, points=take(points, order), place=None if self.repeat else data.place)
        result = solve(self.job, data, source.metric)
        cost, distances = result.cost, getattr(result, "distances", None)
        return {
            "method": result.method,
            "n": int(cost.n),
            "evaluations": int(cost.evaluations),
            "per_element": cost.per_element,
            "share": cost.share,
            "screened": int(cost.screened),
            "seconds": round(cost.seconds, 4),
            "result": result.headline(),
            # Neither the order of the points nor the tie rule changes this.
            "answer": None if distances is None else _digest(np.sort(distances, axis=None))[:12],
            **{f"evaluations.{phase}": int(count) for phase, count in cost.phases.items()},
        }


def _digest(value: Any) -> str:
    source = value.data if isinstance(value, np.ndarray) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(source).hexdigest()[:24]


def _file_hashes(plugin: Any) -> list[str]:
    hashes = []
    for _, value in plugin:
        if isinstance(value, Path) and value.is_file():
            with value.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashes
