"""Races metricspace against its peers, each in a process of its own on the same cores.

A module `bench_<topic>.py` has a list `RACES` of `Race`, or a function `main(data)` that prints a table of
its own, or both. Import peers inside the functions that use them, and list them in the `benchmark` dependency
group. Run one topic with `python -m tests.benchmarks TOPIC --data FOLDER [--only TEXT]`.
"""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from metricspace.limits import peak_memory

CORES = len(os.sched_getaffinity(0))

# A peer whose first run takes this many seconds longer than the best is stopped.
_PATIENCE = 0.7

# By the first word of a peer's name: what it imports, which happens before the clock starts.
_MODULES = {
    "faiss": "faiss",
    "fpsample": "fpsample",
    "greedypermutation": "greedypermutation.knnsample",
    "NumPy": "numpy",
    "pyarrow": "pyarrow.csv",
    "pykdtree": "pykdtree.kdtree",
    "pynanoflann": "pynanoflann",
    "rapidfuzz": "rapidfuzz.process",
    "scikit-learn": "sklearn.neighbors",
    "scikit-learn-intelex": "sklearnex.neighbors",
    "SciPy": "scipy.spatial",
    "symscan": "symscan",
    "usearch": "usearch.index",
}

_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+f16c"}


@dataclass(frozen=True)
class Race:
    name: str
    load: Callable
    """load(data folder) gives the input. It is not timed."""
    ours: Callable
    """ours(input) gives an answer, through the public call."""
    peers: dict[str, Callable]
    """Likewise, the likely fastest first."""
    summary: Callable = np.asarray
    """summary(answer) gives an array on which we and the peers must agree. It is not timed."""
    tolerance: float = 1e-6
    """How far summaries may differ, as a share of the largest entry. Raise it for peers in float32."""
    must: float | None = None
    goal: float | None = None
    dense: float = 0
    """Where work is dense: the multiply-adds of a symmetric brute force."""


@dataclass(frozen=True)
class Lap:
    seconds: float
    megabytes: float
    summary: np.ndarray


def _compete(module, name, contestant, data, pipe):
    race = next(race for race in importlib.import_module(module).RACES if race.name == name)
    run, given, times = race.peers.get(contestant, race.ours), race.load(data), []
    importlib.import_module(_MODULES.get(contestant.replace(",", " ").partition(" ")[0], "metricspace"))
    pipe.send("loaded")
    # Our first call may compile, so we always get a second.
    while len(times) < (1 if contestant else 2) or (
        sum(times[1:]) < 0.6 and min(times) < 3 and len(times) < 30
    ):
        answer = None
        start = time.perf_counter()
        answer = run(given)
        times.append(time.perf_counter() - start)
        pipe.send("ran")
    megabytes = peak_memory() / 1e6
    pipe.send(Lap(min(times), megabytes, np.asarray(race.summary(answer), float)))


def _environment(contestant):
    """Lets each BLAS use its best kernel. The one inside faiss must be told."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if "faiss" in contestant:
        features = np._core._multiarray_umath.__cpu_features__
        if core := "SkylakeX" if features.get("AVX512_SKX") else "Haswell" if features.get("AVX2") else None:
            os.environ["OPENBLAS_CORETYPE"] = core
    os.environ["OMP_NUM_THREADS"] = str(CORES)


def lap(module: str, race: Race, contestant: str, data: Path, limit: float | None = None) -> Lap | None:
    """Time one peer, or us for "". None if its first run passes the limit."""
    _environment(contestant)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_compete, args=(module, race.name, contestant, data, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        if not ours.poll(limit):
            return None
        while not isinstance(message := ours.recv(), Lap):
            pass
        return message
    finally:
        process.kill()
        process.join()


def compete(module: str, race: Race, data: Path, *, avx2: bool) -> dict:
    """One row of the table. With `avx2`, we run once more, compiled for that alone. The peers do not."""
    ours, peers, narrow = lap(module, race, "", data), {}, None
    if avx2 and race.goal:
        with mock.patch.dict(os.environ, _AVX2):
            narrow = lap(module, race, "", data)
    agree = not narrow or np.array_equal(narrow.summary, ours.summary)
    for name in race.peers:
        best = min((peer.seconds for peer in peers.values() if peer), default=None)
        peers[name] = peer = lap(module, race, name, data, best and best + _PATIENCE)
        if peer:
            slack = race.tolerance * np.abs(ours.summary).max(initial=0)
            same_shape = peer.summary.shape == ours.summary.shape
            agree &= same_shape and bool(np.allclose(peer.summary, ours.summary, rtol=0, atol=slack))
    fastest = min((name for name in peers if peers[name]), key=lambda name: peers[name].seconds)
    return {
        "work": race.name,
        "seconds": ours.seconds,
        "megabytes": ours.megabytes,
        "peer": fastest,
        "peer_megabytes": peers[fastest].megabytes,
        "peers": {name: peer and peer.seconds for name, peer in peers.items()},
        "ratio": peers[fastest].seconds / ours.seconds,
        "avx2_ratio": narrow and peers[fastest].seconds / narrow.seconds,
        "must": race.must,
        "goal": race.goal,
        "agree": agree,
        "dense": race.dense,
    }
