"""NumPy's files. Pickled objects in them are refused, since unpickling runs code."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, ClassVar

import numpy as np

import metricspace as ms
from metricspace_plugins.datasets.files import File, counted


class _Arrays(File):
    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """The file, for a block whose failures mean that it is damaged."""
        direct = self.path.is_file() and self.path.suffix.lower() != ".gz"
        with self.path.open("rb") if direct else io.BytesIO(self.read_bytes()) as file:
            try:
                yield file
            except ms.MetricSpaceError:
                raise
            except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                if "allow_pickle" in str(error):
                    raise ms.InputError(
                        f"{self.title} holds pickled objects, which are never opened; save numbers or strings"
                    ) from None
                raise ms.InputError(f"{self.title} is not a whole .{self.label()} file: {error}") from None

    def data(self, points: np.ndarray, name: str, ids: np.ndarray | None = None) -> ms.Data:
        """The data in one array, which messages call `name`."""
        if points.ndim == 0 or not len(points):
            raise ms.InputError(f"{name} has the shape {points.shape}, so it holds no points")
        summary = f"{name}: {counted(len(points), 'point')}, as {points.dtype} of shape {points.shape}"
        if points.ndim == 1 and points.dtype.kind in "US":
            strings = points.tolist()
            names = ids if ids is not None or points.dtype.kind == "S" else strings
            return ms.Data(strings, names, metric="edit_distance", summary=summary)
        return ms.Data(points, ids, summary=summary, place=lambda row: f"{name}, row {row}")


class Npy(_Arrays):
    """One NumPy array, with a row for each point."""

    extensions: ClassVar[tuple[str, ...]] = (".npy",)

    def load(self) -> ms.Data:
        with self.opened() as file:
            return self.data(np.lib.format.read_array(file, allow_pickle=False), self.title)


class Npz(_Arrays):
    """One array of a NumPy archive, with a row for each point."""

    extensions: ClassVar[tuple[str, ...]] = (".npz",)

    array: str | None = None
    """The array of points, where there are several."""
    id: str | None = None
    """An array that names each point."""

    def load(self) -> ms.Data:
        with self.opened() as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = [name for name in archive.files if name != self.id]
            for wanted in (self.array, self.id):
                if wanted is not None and wanted not in archive.files:
                    raise ms.InputError(
                        f"{self.title} has no array {wanted!r}; {ms.suggest(wanted, archive.files)}"
                    )
            if self.array is None and len(names) != 1:
                raise ms.InputError(
                    f"{self.title} has the arrays {', '.join(names)}; name the points' with the option array"
                )
            name = self.array or names[0]
            points = np.asarray(archive[name])
            ids = None if self.id is None else np.asarray(archive[self.id]).astype(str)
        if ids is not None and ids.shape != points.shape[:1]:
            raise ms.InputError(
                f"{self.title}: the ids have the shape {ids.shape}, the points {points.shape}"
            )
        return self.data(points, f"{self.title}, array {name}", ids)
