"""The contract of a metric plugin: one required method, and optional steps that only make it faster."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from metricspace.plugin import Plugin

if TYPE_CHECKING:
    import numpy as np

    from metricspace.compiled.foreign import Foreign

TOLERANCE = 1e-5
"""The relative error allowed to a black box by default: about 80 roundings in float32."""


@dataclass(frozen=True)
class Kernel:
    """A compiled distance, with the points in the form that it reads."""

    function: Foreign
    """From `compiled.distance` or `compiled.batch`."""
    rows: Any
    """A C-ordered matrix or a `compiled.Ragged`. For `compiled.batch`, any tuple of arrays too."""
    parameters: Any = ()
    """An array, or a tuple of arrays, integers and floats, handed to the function."""
    tolerance: float = 1e-12
    """A bound on the relative rounding error: 0 for exact integers."""
    noise: float = 0.0
    """A bound on any absolute error beyond that."""
    pack: Callable[[Any], Any] | None = None
    """Makes `rows` for new queries, where these must share a coding with the points."""


@dataclass(frozen=True)
class Sketch:
    """Coordinates whose distance never exceeds the true one. A row depends on its own point alone."""

    coordinates: np.ndarray
    """A row for each point."""
    norm: Literal["l2", "l1", "max"] = "l2"
    error: float = 4e-6
    """How far rounding may have moved a row, as a share of its length. The default covers float32."""
    noise: float = 0.0
    """How far it may have moved beyond that."""
    reach: Foreign | None = None
    """From `compiled.reach`: the largest sketch distance at a true distance, where that is not the same."""
    tight: bool = False
    """Whether the sketch distance equals the true one (or its reach) but for rounding: an upper bound too."""

    def __post_init__(self) -> None:
        for name in ("error", "noise"):  # a NumPy float32 would round every bound that is worked out from it
            object.__setattr__(self, name, float(getattr(self, name)))


@dataclass(frozen=True)
class Tiles:
    """Points arranged in tiles for a `Scan`."""

    order: np.ndarray
    """The point at each position."""
    starts: np.ndarray
    """The first position of each tile, and then the number of points."""
    centres: np.ndarray
    """A few coordinates for each tile. Tiles with near centres meet first, which shrinks radii early."""
    data: Any
    """What the scan reads: a tuple of arrays, integers and floats."""


@dataclass(frozen=True)
class Scan:
    """A metric's own vector scan of one tile against another."""

    function: Foreign
    """From `compiled.scan`."""
    arrange: Callable[[Any], Tiles]
    """Arranges the prepared points, or new queries."""
    parameters: Any = ()
    exact: bool = True
    """Whether the scan reports distances. If not, it reports lower bounds, which the engine refines."""
    keys: Callable[[float], Any] | None = None
    """Given a radius, a `compiled.Ragged` of int64 hashes for each point, such that any two points within the
    radius share one. None where the radius is too large for a few keys to do that."""


class Metric(Plugin):
    """A distance, with the promise that it is symmetric and obeys the triangle inequality."""

    hilbert: ClassVar[bool] = False
    """Whether the space embeds in Hilbert space, which allows much stronger bounds."""
    tolerance: ClassVar[float] = TOLERANCE
    """A bound on the relative error of `distance`. A metric that returns `int` needs none."""
    declared: ClassVar[bool] = True
    """Whether the axioms are promised. Without them nothing can be pruned."""
    version: ClassVar[str | int] = 1
    """Change it whenever the distances change, and every ledger of the old ones is refused."""
    reads: ClassVar[str | None] = None
    """A hint to file readers on what a point is: "text", "symbols" or "places"."""

    @abstractmethod
    def distance(self, a: Any, b: Any) -> float:
        """The definition."""

    def prepare(self, points: Any) -> Any:
        """Check an array or a list of points, and return them as the other methods take them."""
        return points

    def fitted(self, points: Any) -> Metric:
        """Optional: this metric with what it learns from the prepared points, for all subsets and queries."""
        return self

    def distances(self, a: Any, b: Any, bounds: np.ndarray) -> Any:
        """Optional: the distance of each `a[t]` to `b[t]`. Above `bounds[t]`, any larger value will do."""
        raise NotImplementedError

    def kernel(self, points: Any) -> Kernel | None:
        """Optional: `distance`, compiled."""
        return None

    def sketch(self, points: Any) -> Sketch | np.ndarray | None:
        """Optional: a few coordinates for each point. A bare matrix stands for `Sketch(matrix)`."""
        return None

    def scan(self, points: Any) -> Scan | None:
        """Optional: a compiled scan of whole tiles."""
        return None


class Increasing(Metric):
    """A distance that is no metric, but an increasing function of one, as cosine is of the angle.

    Results hold its own values. Whatever needs the triangle inequality uses the underlying metric.
    """

    declared: ClassVar[bool] = False

    @abstractmethod
    def underlying(self) -> Any:
        """The metric: a name, a mapping or an instance. It gets the points as this one prepared them."""

    @abstractmethod
    def to_underlying(self, values: np.ndarray) -> np.ndarray:
        """The underlying distance at each of these values. It must also take values past the largest."""
