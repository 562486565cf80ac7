"""A dataset. Its fields are its parameters in YAML, and their docstrings are its help."""

import numpy as np
from pydantic import Field

import metricspace as ms


class Histograms(ms.Dataset):
    """Random histograms that sum to 1."""

    n: ms.Count = Field(ge=1)
    """How many."""
    bins: ms.Count = Field(8, ge=2)
    """The length of each."""
    seed: ms.Count = Field(0, ge=0)
    """The same seed gives the same histograms."""

    def load(self) -> ms.Data:
        ms.require_room(8 * self.n * self.bins, f"{self.n:,} histograms", "lower n")
        points = np.random.default_rng(self.seed).dirichlet(np.ones(self.bins), self.n)
        return ms.Data(points, ids=[f"h{row}" for row in range(self.n)], metric="hellinger")
