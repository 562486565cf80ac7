"""A metric: its definition, and two steps in NumPy that make it fast."""

import math
from typing import Any, ClassVar

import numpy as np

import metricspace as ms


class Hellinger(ms.Metric):
    """The Euclidean distance between the square roots of two histograms, over √2."""

    hilbert: ClassVar[bool] = True

    def prepare(self, points: Any) -> np.ndarray:
        histograms = ms.as_vectors(points).astype(np.float64, copy=False)
        if histograms.min() < 0:
            raise ms.PointError(int(np.argwhere(histograms < 0)[0, 0]), "has a negative bin")
        return histograms

    def distance(self, a: np.ndarray, b: np.ndarray) -> float:
        return math.dist(np.sqrt(a), np.sqrt(b)) / math.sqrt(2)

    def distances(self, a: np.ndarray, b: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        gaps = np.sqrt(a) - np.sqrt(b)
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / 2)

    def sketch(self, points: np.ndarray) -> np.ndarray:
        return np.sqrt(points / 2)
