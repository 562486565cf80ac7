"""Random points, for trials."""

import numpy as np
from pydantic import Field

import metricspace as ms


class Uniform(ms.Dataset):
    """Points drawn uniformly from the unit cube."""

    n: ms.Count = Field(ge=1, lt=2**31)
    """How many points."""
    dimension: ms.Count = Field(ge=1, lt=2**31)
    """How many coordinates each has."""
    seed: ms.Count = Field(0, ge=0)
    """The same seed gives the same points."""

    def load(self) -> ms.Data:
        what = f"{self.n:,} uniform points in dimension {self.dimension:,}"
        ms.require_room(8 * self.n * self.dimension, what, "lower n")
        return ms.Data(np.random.default_rng(self.seed).random((self.n, self.dimension)), summary=what)
