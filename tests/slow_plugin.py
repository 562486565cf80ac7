"""A slow metric that tallies its calls in files, so that they can be counted across processes."""

import os
import time
from pathlib import Path

import metricspace as ms


class Slow(ms.Metric):
    """Manhattan distance, after `spins` turns of a loop and `seconds` of sleep."""

    seconds: float = 0.0
    spins: int = 0
    tally: ms.ConfigPath | None = None
    """A folder, which gets a file for each process and a byte for each call."""
    gate: ms.ConfigPath | None = None
    """While this folder exists, no process gets past 1,100 tallied calls, so the run cannot end."""

    def prepare(self, points):
        return [tuple(point) for point in points.tolist()]

    def distance(self, a, b):
        if self.tally:
            with Path(self.tally, str(os.getpid())).open("ab") as file:
                file.write(b".")
                while self.gate and file.tell() > 1100 and self.gate.exists():
                    time.sleep(0.02)
        for _ in range(self.spins):
            pass
        if self.seconds:
            time.sleep(self.seconds)
        return sum(abs(x - y) for x, y in zip(a, b, strict=True))


@ms.hookimpl
def metricspace_metrics():
    return {"slow": Slow}
