"""A square matrix as a parameter: its rows, or the file that holds them."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, TypeAdapter, ValidationInfo

import metricspace as ms
from metricspace_plugins.metrics.forms import LARGEST_DIMENSION

Rows = tuple[tuple[float, ...], ...]


def _read(path: Path) -> Any:
    # On use, since the readers of tables take long to import.
    from metricspace_plugins.datasets.arrays import Npy, Npz
    from metricspace_plugins.datasets.text import Text

    readers: dict[str, Any] = {".npy": Npy, ".npz": Npz}
    try:
        return readers.get(path.suffix.lower(), Text)(path=path).load().points
    except OSError as error:
        raise ms.InputError(f"cannot read the matrix {path}: {error.strerror}") from None


def _rows(value: Any, info: ValidationInfo) -> Rows:
    """As tuples, which unlike an array leave a model hashable and comparable."""
    if isinstance(value, str | Path):
        value = _read(TypeAdapter(ms.ConfigPath).validate_python(value, context=info.context))
    if not np.iterable(value) or isinstance(value, Mapping | Set):
        raise ValueError("should be a list of rows, or the path of a file")
    try:
        matrix = ms.as_vectors(value)
    except ms.InputError as error:
        raise ValueError(f"is no matrix: {error}") from None
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"should be square, not {matrix.shape[0]} by {matrix.shape[1]}")
    if len(matrix) > LARGEST_DIMENSION:
        raise ValueError(f"has {len(matrix):,} rows, and the limit is {LARGEST_DIMENSION:,}")
    return tuple(map(tuple, matrix.astype(float).tolist()))


Matrix = Annotated[Any, PlainValidator(_rows, json_schema_input_type=list[list[float]] | str)]
