"""A disk cache for compiled functions, keyed on the sources of everything that they call.

numba's own key is the time stamp of one file, so it serves stale code after a callee elsewhere changes, and
it never hits for a closure over a compiled function.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import CompileResultCacheImpl, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

from metricspace.lazy import cached_property

_log = logging.getLogger("metricspace.compiling")

# Their code is part of numba's own key, or is not compiled from source.
_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "llvmlite"}
# Operators on vectors reach this file through no name.
_ALWAYS = str(Path(__file__).with_name("vector.py"))


class SourceCache(NullCache):
    """Stands in for a numba dispatcher's cache. Where nothing can be stored, the function just compiles."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _store(self) -> tuple[Any, str] | None:
        try:
            return CompileResultCacheImpl(self._function), _digest(self._function)
        except (RuntimeError, OSError):  # no writable folder, or no source file
            return None

    def _file(self, signature: Any, codegen: Any) -> Any:
        # A file for each signature and processor, so that two processes never rewrite each other's index.
        assert self._store is not None
        store, digest = self._store
        key = hashlib.sha256(f"{signature}{codegen.magic_tuple()}".encode()).hexdigest()[:12]
        return IndexDataCacheFile(store.locator.get_cache_path(), f"{store.filename_base}.{key}", digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # All that cached code needs. numba would load its whole compiler here, and SciPy, for 0.3 s.
        rtsys.initialize(context)
        if self._store is not None:
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                stored = self._file(signature, context.codegen()).load(None)
                if stored is not None and stored[0] == self._store[1]:
                    return self._store[0].rebuild(context, stored[1])
        _log.debug("compiling %s", self._function.__qualname__)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store is not None and not compiled.library.has_dynamic_globals:
            store, digest = self._store
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                store.locator.ensure_cache_path()
                self._file(signature, compiled.codegen).save(None, (digest, store.reduce(compiled)))


@functools.cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _digest(function: FunctionType) -> str:
    """A hash of the files of the functions that `function` reaches, and of the constants that they read."""
    parts, seen, waiting = {_file_digest(_ALWAYS)}, {function}, [function]
    while waiting:
        caller = waiting.pop()
        parts.add(_file_digest(caller.__code__.co_filename))
        for name, value in _references(caller):
            value = getattr(value, "__wrapped__", value)  # a dispatcher's or an intrinsic's Python function
            if isinstance(value, FunctionType):
                if value not in seen and _is_source(value.__module__):
                    seen.add(value)
                    waiting.append(value)
            elif isinstance(value, int | float | str | tuple | np.generic | np.dtype):
                parts.add(f"{name}={value!r}")
            elif isinstance(value, np.ndarray):
                parts.add(f"{name}={value.tobytes().hex()}")
            elif isinstance(value, type) and issubclass(value, tuple):
                parts.add(f"{name}={getattr(value, '_fields', ())}")
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


def _is_source(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in _LIBRARIES - {"__main__"}


def _references(function: FunctionType) -> Iterator[tuple[str, Any]]:
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    yield from zip(function.__code__.co_freevars, cells, strict=True)
    names, scopes, seen = set(_names(function.__code__)), [function.__globals__], set()
    while scopes:
        scope = scopes.pop()
        for name in names & scope.keys():
            value = scope[name]
            if not isinstance(value, ModuleType):
                yield name, value
            elif value not in seen and _is_source(value.__name__):
                seen.add(value)
                scopes.append(vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
