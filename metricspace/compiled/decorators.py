"""The three ways to compile a function. All release the GIL, and compile on first use."""

from collections.abc import Callable
from typing import Any

import numba

from metricspace.compiled.cache import SourceCache

Compiled = Callable[..., Any]

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cached(function: Compiled, *, counted: bool) -> Compiled:
    dispatcher = numba.njit(function, _nrt=counted, **OPTIONS)
    dispatcher._cache = SourceCache(function)
    return dispatcher


def jit(function: Compiled) -> Compiled:
    """Compile a function that neither makes nor returns an array, and cache it on disk.

    It keeps no reference counts, whose atomic updates would otherwise dominate a loop that passes arrays.
    """
    return _cached(function, counted=False)


def allocating(function: Compiled) -> Compiled:
    """Like `jit`, for a function that makes or returns arrays."""
    return _cached(function, counted=True)


def inline(function: Compiled) -> Compiled:
    """Like `jit`, for a small helper that only compiled code calls. It melts into its callers."""
    return numba.njit(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **OPTIONS)
