"""The promises of a metric's definition. Two different points may be 0 apart: no method minds."""

import numpy as np

from metricspace.checks.trial import Trial

_QUADRUPLES = 4000


def identity(trial: Trial) -> None:
    allowed = trial.tolerance * np.median(trial.table) + trial.noise
    trial.require(trial.table.diagonal() <= allowed, lambda a: f"d(a, a) = {trial.table[a, a]:.9g}, not 0")


def repeatability(trial: Trial) -> None:
    again = trial.table.copy()
    for a in range(len(again)):
        again[a, a - 1] = trial.distance(a, (a - 1) % len(again))
    trial.require(
        again == trial.table, lambda a, b: f"d(a, b) was {trial.table[a, b]}, and then {again[a, b]}"
    )


def symmetry(trial: Trial) -> None:
    table = trial.table
    trial.require(
        np.abs(table - table.T) <= trial.tolerance * (table + table.T) + 2 * trial.noise,
        lambda a, b: f"d(a, b) = {table[a, b]:.9g}, but d(b, a) = {table[b, a]:.9g}",
    )


def triangle_inequality(trial: Trial) -> None:
    require_triangles(trial, trial.table, trial.tolerance, "")


def require_triangles(trial: Trial, table: np.ndarray, tolerance: float, advice: str) -> None:
    """With the slack that algorithms allow."""
    holds = np.empty((len(table),) * 3, bool)
    for a, row in enumerate(table):
        holds[a] = row <= (row[:, None] + table) * (1 + 3 * tolerance) + 3 * trial.noise
    trial.require(
        holds,
        lambda a, b, c: (
            f"d(a, c) = {table[a, c]:.9g} is more than d(a, b) + d(b, c) = "
            f"{table[a, b]:.9g} + {table[b, c]:.9g}{advice}"
        ),
    )


def hilbert(trial: Trial) -> None:
    """Schoenberg's test: in Hilbert space, Σ wᵢ wⱼ d(i, j)² is never positive if the weights sum to 0."""
    unit = trial.table.max() or 1.0
    table = (trial.table + trial.table.T) / 2 / unit
    squares = table**2
    errors = 3 * (trial.tolerance + 1e-13) * squares + 3 * trial.noise / unit * (table + trial.noise / unit)

    def fail(groups: np.ndarray) -> np.ndarray:
        cells, centring = (groups[:, :, None], groups[:, None]), np.eye(groups.shape[1]) - 1 / groups.shape[1]
        weights = np.linalg.eigh(centring @ squares[cells] @ centring)[1][:, :, -1] @ centring
        sums = np.einsum("gi,gij,gj->g", weights, squares[cells], weights)
        # Where nothing is positive, the best weights are all alike, and centring leaves only rounding.
        proper = (weights**2).sum(axis=1) > 0.99
        return proper & (sums > np.einsum("gi,gij,gj->g", abs(weights), errors[cells], abs(weights)))

    # Any three points of a metric space lie in a plane, so four is the least that can fail by itself.
    groups = trial.space.random().random((_QUADRUPLES, len(table))).argsort(axis=1)[:, :4]
    group = np.arange(len(table))
    if (failed := fail(groups)).any():
        group = np.sort(groups[failed.argmax()])
    elif not fail(group[None])[0]:
        return
    for point in group.tolist():
        rest = group[group != point]
        group = rest if len(rest) > 2 and fail(rest[None])[0] else group
    raise trial.broken(f"no Euclidean space holds these {len(group)} points at their distances", *group)
