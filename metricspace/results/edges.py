"""What graphs and pairs share: they are edges with distances, and other programs can take them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from metricspace.atomic import StrPath
from metricspace.errors import ConfigError
from metricspace.execution import Execution
from metricspace.extras import needs_extra
from metricspace.options import Options
from metricspace.plugin import Count, Plugin
from metricspace.results.base import Result, counted

if TYPE_CHECKING:
    from pandas import DataFrame
    from scipy.sparse import csr_matrix

Symmetry = Literal["directed", "symmetric", "mutual"]
Mode = Literal["distance", "connectivity"]

_CELLS_A_TASK = 2**16


class Block(NamedTuple):
    """Some edges, each from `i` to `j`."""

    i: np.ndarray
    j: np.ndarray
    distances: np.ndarray


class Adjacency(NamedTuple):
    """Each row's edges, nearest first, in arrays that the caller owns."""

    distances: np.ndarray
    columns: np.ndarray
    starts: np.ndarray


class Layout(Plugin):
    """The options of `to_sparse`."""

    symmetry: Symmetry
    mode: Mode
    include_self: bool
    workers: Count | None = Field(ge=1, le=1024)


def by_rows(matrix: np.ndarray, task: Callable[[int, slice], None], workers: int | None) -> None:
    """Run `task(worker, rows)` on slices of a matrix, each small enough for the cache."""
    step = 1 + _CELLS_A_TASK // max(1, matrix.shape[1])
    parts = [slice(start, start + step) for start in range(0, len(matrix), step)]
    with Execution(Options(workers=workers)) as execution:
        execution.spread(task, parts, brief=True)


def _exports() -> Any:
    """Imported on first use, since it loads Arrow."""
    return import_module("metricspace.results.exports")


@dataclass(frozen=True, kw_only=True, eq=False)
class Edges(Result, ABC):
    """The base of `Graph` and `Pairs`. A distance of zero is an edge like any other, in every export."""

    index_size: int = 0
    """For the answer to queries, the number of points in the index. 0 within one set."""

    point_columns: ClassVar[tuple[str, ...]] = ("source", "target")

    def table(self) -> dict[str, np.ndarray]:
        nobody = np.empty(0, np.int64)
        edges = next(self.blocks(max(self.size, 1)), Block(nobody, nobody, np.empty(0)))
        return {"source": edges.i, "target": edges.j, "distance": edges.distances}

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of edges."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The number of rows, which are points or queries, and the number of points."""

    @abstractmethod
    def blocks(self, size: int = 2**16) -> Iterator[Block]:
        """The edges in order, about `size` at a time."""

    @abstractmethod
    def _adjacency(self, layout: Layout) -> Adjacency: ...

    @property
    def directed(self) -> bool:
        """Whether an edge from i to j says nothing of one from j to i."""
        return True

    def to_sparse(
        self,
        *,
        symmetry: Symmetry = "directed",
        mode: Mode = "distance",
        include_self: bool = False,
        workers: int | None = None,
    ) -> csr_matrix:
        """A SciPy CSR matrix of the distances, or of ones. Each row's entries are stored nearest first.

        "symmetric" joins two points if either lists the other, and "mutual" if both do. Pairs within one set
        are symmetric as they are. `include_self` starts each row with the point itself, as scikit-learn's
        `metric="precomputed"` expects. Do not call `eliminate_zeros`: it would cut duplicates apart.
        """
        with needs_extra("sklearn", "to_sparse"):
            from scipy.sparse import csr_matrix

        given = {"symmetry": symmetry, "mode": mode, "include_self": include_self, "workers": workers}
        layout = Layout.create(given, place="to_sparse")
        if layout.include_self or symmetry != "directed":
            self._require_one_set("include_self" if include_self else f"symmetry={symmetry!r}")
        adjacency = self._adjacency(layout)
        if mode == "connectivity":
            adjacency.distances.fill(1.0)
        return csr_matrix(tuple(adjacency), shape=self.shape)

    def to_frame(self) -> DataFrame:
        """A pandas edge list: `source`, `target`, `distance`, and with ids `source_id` and `target_id`."""
        return _exports().frame(self)

    def to_parquet(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the columns of `to_frame` to a Parquet file."""
        _exports().write_parquet(self, path, overwrite=overwrite)

    def to_matrix_market(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the matrix of `to_sparse` to a Matrix Market file."""
        _exports().write_matrix_market(self, path, overwrite=overwrite)

    def to_graphml(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a GraphML file. Nodes are row numbers, with any id as `label`. Edges have a `distance`."""
        _exports().write_graphml(self, path, overwrite=overwrite)

    def _rows_in_words(self) -> str:
        return counted(self.shape[0], *(("query", "queries") if self.index_size else ("point",)))

    def _require_one_set(self, feature: str) -> None:
        if self.index_size:
            raise ConfigError(f"{feature} needs neighbours within one set, but these rows are queries")

    def _index_type(self) -> type[np.signedinteger]:
        """The narrowest type that SciPy takes without a copy, with room for both directions and self."""
        entries = 2 * self.size + max(self.shape)
        return np.int32 if entries < 2**31 else np.int64
