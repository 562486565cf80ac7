"""The TEXMEX formats: each vector is its dimension, as a 32-bit integer, and then its values."""

from typing import ClassVar

import numpy as np

import metricspace as ms
from metricspace_plugins.datasets.files import File, counted


class _Vecs(File):
    value_type: ClassVar[str]

    def load(self) -> ms.Data:
        contents = self.read_bytes()
        dimension = int.from_bytes(contents[:4], "little")
        size = 4 + dimension * np.dtype(self.value_type).itemsize
        if not dimension or size > len(contents):
            raise ms.InputError(
                f"{self.title} is no .{self.label()} file: it starts with the dimension {dimension:,}, "
                f"and has {len(contents):,} bytes"
            )
        n, left_over = divmod(len(contents), size)
        dimensions = np.ndarray(n, "<i4", contents, strides=size)
        if (wrong := np.flatnonzero(dimensions != dimension)).size:
            raise ms.InputError(
                f"{self.title}: row {wrong[0]} has the dimension {dimensions[wrong[0]]}, not {dimension}"
            )
        if left_over:
            raise ms.InputError(f"{self.title} is cut off in row {n}")
        records = np.frombuffer(contents, np.uint8).reshape(n, size)
        return ms.Data(
            records[:, 4:].copy().view(self.value_type),
            summary=f"{self.title}: {counted(n, 'vector')} of dimension {dimension:,}",
            place=lambda row: f"{self.title}, row {row}",
        )


class Fvecs(_Vecs):
    """Vectors of 32-bit floats, as the SIFT and GIST benchmarks store them."""

    extensions: ClassVar[tuple[str, ...]] = (".fvecs",)
    value_type: ClassVar[str] = "<f4"


class Bvecs(_Vecs):
    """Vectors of bytes, as the SIFT benchmarks store them."""

    extensions: ClassVar[tuple[str, ...]] = (".bvecs",)
    value_type: ClassVar[str] = "u1"


class Ivecs(_Vecs):
    """Vectors of 32-bit integers, as the SIFT and GIST benchmarks store them."""

    extensions: ClassVar[tuple[str, ...]] = (".ivecs",)
    value_type: ClassVar[str] = "<i4"
