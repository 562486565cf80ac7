"""Turns an L2 sketch to its principal axes, and drops those that hardly tell neighbours apart.

Any orthonormal axes keep the sketch a lower bound. Good ones let a filter reject most pairs after a few
coordinates, and show the tree the low dimension that real data often has.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms

_SAMPLE = 2048
_PROBES = 64
_POINTS_A_NEIGHBOUR = 400

LOSS = 0.03
"""The dropped axes may carry this share of the squared distance to a near neighbour."""


class Turn(NamedTuple):
    axes: np.ndarray
    """Those to keep, as rows, most variance first."""
    depth: float
    """About what share of them the dense filter reads before it can drop a block of pairs."""


def principal_axes(coordinates: np.ndarray, k: int = 0) -> Turn | None:
    """None where turning would not pay."""
    n, dimension = coordinates.shape
    size = min(n, max(_SAMPLE, 3 * dimension))
    # Against the n²·dimension/2 of a join, whose steps are some forty times cheaper.
    cost = 200 * dimension * (dimension + size // 16)
    if n * n < 2 * cost:
        return None
    sample = coordinates[np.sort(np.random.default_rng(0).choice(n, size, replace=False))].astype(np.float64)
    with np.errstate(all="ignore"):
        sample -= np.median(sample[:: 1 + size // 64], axis=0)
        sizes = np.abs(sample).max(axis=1, keepdims=True)
        sample /= np.maximum(sizes, np.quantile(sizes, 0.9))  # so that no outlier claims an axis
    if not np.isfinite(sample).all():
        return None
    sample -= sample.mean(axis=0)
    with ms.one_blas_thread():
        rough = sample.astype(np.float32)
        lengths = np.einsum("ij,ij->i", rough, rough)
        squares = lengths[:_PROBES, None] - 2 * rough[:_PROBES] @ rough.T + lengths
        nearest = np.argpartition(squares, 2, axis=1)[:, :3]
        gaps = (sample[nearest] - sample[:_PROBES, None]).reshape(-1, dimension)
        # The less a neighbour stands out from any other point, the more axes it takes to tell them apart.
        closeness = np.median(np.square(gaps).sum(axis=1)) / max(float(np.median(squares)), 1e-30)
        depth = min(3 * min(float(closeness), 1) ** 2, 0.9)
        if n * n * (1 - depth) < cost:
            return None
        variances, axes = np.linalg.eigh((rough.T @ rough).astype(np.float64))
        variances, axes = variances[::-1], np.ascontiguousarray(axes.T[::-1])
        if variances[: dimension // 4].sum() < 0.55 * variances.sum():
            return None
        shares = (gaps @ axes.T) ** 2
    # A loose sketch costs evaluations in proportion to k, and saves steps in proportion to n.
    if n < _POINTS_A_NEIGHBOUR * k:
        return Turn(axes, depth)
    shares = (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    kept = (
        int(np.searchsorted(np.cumsum(shares), (1 - LOSS) * shares.sum())) + 1 if shares.any() else dimension
    )
    return Turn(axes[: kept + kept // 8 + 1], depth)
