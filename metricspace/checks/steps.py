"""The promises of a metric's optional steps: each must agree with `distance`."""

from typing import Any

import numpy as np

from metricspace.answer import Answer
from metricspace.checks.axioms import require_triangles
from metricspace.checks.trial import Trial
from metricspace.compiled.decorators import jit
from metricspace.compiled.meter import Meter, reach_of
from metricspace.increasing import limits_beneath
from metricspace.metrics import Sketch

_NORMS: dict[str, Any] = {"l2": np.hypot, "l1": np.add, "max": np.maximum}


def agreement(trial: Trial) -> None:
    """The kernel or the batch gives the values of `distance`, to points and to queries."""
    space, table = trial.space, trial.table
    allowed = (trial.tolerance + trial.used_tolerance) * table + 2 * trial.noise
    step = "the kernel" if space.kernel else "`distances`"
    trial.require(
        np.abs(trial.used - table) <= allowed,
        lambda a, b: f"{step} gives {trial.used[a, b]:.9g}, but `distance` gives {table[a, b]:.9g}",
    )
    asked, rows = table.copy(), np.arange(1, len(table), 2)
    asked[rows] = space.against_rows(space, rows).distances(*np.indices((len(rows), len(table))))
    trial.require(
        np.abs(asked - table) <= allowed,
        lambda a, b: f"with a as a query, {step} gives {asked[a, b]:.9g}, but `distance` {table[a, b]:.9g}",
    )


def kernel_tolerance(trial: Trial) -> None:
    advice = " in the kernel; if this is rounding, raise its tolerance or noise"
    require_triangles(trial, trial.used, trial.used_tolerance, advice)


def bound(trial: Trial) -> None:
    """A distance up to its bound comes back as it is, and any other as something above the bound."""
    used = trial.used
    allowed = 2 * (trial.used_tolerance * used + trial.noise)
    for bounds in (used, np.nextafter(used, 0), 0 * used, used / 2, 2 * used, np.floor(0.9 * used)):
        got = trial.space.distances(*np.indices(used.shape), bounds=bounds)
        trial.require(
            np.where(used <= bounds, np.abs(got - used) <= allowed, got > bounds),
            lambda a, b, got=got, bounds=bounds: (
                f"d(a, b) = {used[a, b]}, but under the bound {bounds[a, b]} it comes back as {got[a, b]}"
            ),
        )


def sketch(trial: Trial) -> None:
    """No pair is further apart in the sketch than its distance allows."""
    own = trial.space.sketch
    assert own is not None
    rows, play = own.coordinates.astype(float), _play(own)
    apart = np.array([_lengths(own, rows - row) for row in rows])
    slack = play[:, None] + play + apart * (rows.shape[1] + 8) * 2.0**-53
    most = _reaches(trial, trial.used)
    trial.require(
        apart - slack <= most,
        lambda a, b: (
            f"a and b are {apart[a, b]:.9g} apart in the sketch, "
            f"but d(a, b) = {trial.used[a, b]:.9g} allows at most {most[a, b]:.9g}"
        ),
    )
    if own.tight:
        least = _reaches(trial, np.maximum(trial.used * (1 - 5 * trial.used_tolerance) - 5 * trial.noise, 0))
        trial.require(
            (apart + slack >= least) | (trial.used <= 5 * trial.noise),
            lambda a, b: f"it is not tight: a and b are {apart[a, b]:.9g} apart in it, not {most[a, b]:.9g}",
        )


def sketch_rows(trial: Trial) -> None:
    """A row depends on its own point alone, so that queries land in the same coordinates."""
    space, whole = trial.space, trial.space.sketch
    assert whole is not None
    for rows in (np.arange(1), np.arange(len(space) // 2, len(space))):
        part, holds = space.against_rows(space, rows).sketch, np.ones(len(space), bool)
        holds[rows] = False
        if part is not None and part.coordinates.shape[1] == whole.coordinates.shape[1]:
            moved = _lengths(whole, part.coordinates.astype(float) - whole.coordinates[rows])
            holds[rows] = moved <= _play(part) + _play(whole)[rows]
        trial.require(
            holds, lambda _: "the row of a changes with the other points; learn in `fitted` instead"
        )


def scan(trial: Trial) -> None:
    """The engine, which runs the scan, finds each point's neighbours and the pairs within a radius."""
    space, used, n = trial.space, trial.used, len(trial.table)
    method = space.execution.options.plugins.create("algorithm", "tile_join")
    radii = np.quantile(used, [0.02, 0.3, 1], method="nearest")
    for facing in (space, space.against_rows(space, np.arange(n))):
        table = used + np.diag(np.full(n, np.inf)) if facing is space else used
        for k, radius in [(1, np.inf), (min(7, n - 1), np.inf), *((0, radius) for radius in radii)]:
            answer, got = Answer(facing, k=k, radius=radius), np.full((n, n), np.inf)
            if facing is space:
                method.search(space, answer)
            else:
                method.index(space).search(facing, answer)
            found: Any = answer.result()
            if k:
                wanted = table.argsort(axis=1, kind="stable").argsort(axis=1) < k
                np.put_along_axis(got, np.minimum(found.indices, n - 1), found.distances, axis=1)
            else:
                wanted = np.triu(table <= radius, 1) if facing is space else table <= radius
                got[found.i, found.j] = found.distances
            question = f"k={k}" if k else f"radius {radius:.9g}"
            trial.require(
                np.isclose(got, np.where(wanted, table, np.inf), 2 * trial.used_tolerance, 2 * trial.noise),
                lambda a, b, got=got, question=question: (
                    f"d(a, b) = {used[a, b]:.9g}, but for {question} the scan "
                    + (f"reports b to a at {got[a, b]:.9g}" if got[a, b] < np.inf else "misses the pair")
                ),
            )


def increasing(trial: Trial, beneath: Trial) -> None:
    """`to_underlying` maps each value to the underlying metric's, and never falls."""
    used = trial.used
    least, most = np.reshape(limits_beneath(trial.space, beneath.space, used.ravel()), (2, *used.shape))
    trial.require(
        (least <= beneath.used) & (beneath.used <= most),
        lambda a, b: (
            f"`to_underlying` maps d(a, b) = {used[a, b]:.9g} to {most[a, b]:.6g}, "
            f"but the underlying metric gives {beneath.used[a, b]:.9g}"
        ),
    )
    order, rises = used.argsort(axis=None), np.ones(used.shape, bool)
    rises.flat[order] = most.flat[order] >= np.maximum.accumulate(least.flat[order])
    trial.require(
        rises, lambda a, b: f"`to_underlying` is lower at d(a, b) = {used[a, b]:.9g} than before it"
    )


def _lengths(sketch: Sketch, rows: np.ndarray) -> np.ndarray:
    return np.asarray(_NORMS[sketch.norm].reduce(np.abs(rows), axis=1))


def _play(sketch: Sketch) -> np.ndarray:
    """How far rounding may have moved each row."""
    return sketch.error * _lengths(sketch, sketch.coordinates.astype(float)) + sketch.noise


def _reaches(trial: Trial, distances: np.ndarray) -> np.ndarray:
    if trial.space.kernel is None and trial.space.sketch and not trial.space.sketch.reach:
        return distances * (1 + 2 * trial.tolerance)
    reaches = distances.copy()
    _apply_reach(trial.space.meter, reaches.reshape(-1))
    return reaches


@jit
def _apply_reach(meter: Meter, distances: np.ndarray) -> None:
    for t in range(len(distances)):
        distances[t] = reach_of(meter, distances[t])
