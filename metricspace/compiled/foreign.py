"""How a metric hands compiled code to algorithms that were compiled without it."""

import hashlib
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import types
from numba.core.ccallback import CFunc

from metricspace.compiled.cache import SourceCache
from metricspace.compiled.calls import Held, read
from metricspace.compiled.decorators import Compiled, inline
from metricspace.compiled.rows import row
from metricspace.compiled.simd import item, prefetch
from metricspace.lazy import cached_property

# How many rows are fetched from memory at once, before any is needed.
_AHEAD = 512
_LINE = 64
# Of a long row, so many lines are fetched shortly before its turn.
_LINES = 32

_REAL = float, np.floating
_HELD: dict[Any, Held] = {}


class Batch(NamedTuple):
    """Pairs to evaluate: `out[t]` gets the distance of left row `i[t]` to right row `j[t]`."""

    i: np.ndarray
    j: np.ndarray
    bounds: np.ndarray
    """Where a distance is above its bound, any value above the bound will do."""
    out: np.ndarray


class Meeting(NamedTuple):
    """Two tiles to scan. Points are numbered by their position in the `Tiles`.

    The scan must report each pair that either end wants, once. A point wants a partner that is nearer than
    its radius, or at the radius with an index, in `Tiles.order`, below its `rival`.
    """

    left_tile: int
    right_tile: int
    same: int
    """1 if the two are one tile, whose points must not meet themselves."""
    left_radii: np.ndarray
    right_radii: np.ndarray
    """By position. Negative where the right side wants nothing, as when the left holds queries."""
    left_rivals: np.ndarray
    right_rivals: np.ndarray
    left_found: np.ndarray
    right_found: np.ndarray
    distances: np.ndarray
    """The scan fills these three. They have room for every pair of the tiles, and 64 more."""
    counts: np.ndarray
    """The scan sets how many pairs it reported, evaluated and screened. The fourth entry, at first 0, is its
    bookmark: while it leaves one that is not 0, it is called again, with radii brought up to date."""


class Table:
    """An array, or nested tuples of arrays, integers and floats, laid out in memory as numba lays them."""

    def __init__(self, value: Any) -> None:
        self.value = value
        words: list[int] = []
        self.nbytes = 0
        """Of all its arrays."""
        self.shape = self._flatten(value, words)
        """What decides the numba type, and is cheaper to hash."""
        self._words = np.array(words or [0], dtype=np.int64)
        self.address: int = self._words.ctypes.data

    @cached_property
    def _numba_type_(self) -> Any:
        """A compiled function takes a table far sooner than its many arrays, and reads its `contents`."""
        if self.shape not in _HELD:
            _HELD[self.shape] = Held(_numba_type(self.value))
        return _HELD[self.shape]

    def _flatten(self, value: Any, words: list[int]) -> Any:
        if isinstance(value, np.ndarray):
            if not (value.flags.c_contiguous and value.dtype.isnative):
                raise ValueError("compiled code reads only C-ordered arrays in the machine's byte order")
            words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
            self.nbytes += value.nbytes
            return value.dtype, value.ndim
        if isinstance(value, tuple):
            return type(value), *[self._flatten(part, words) for part in value]
        words += (
            struct.unpack("q", struct.pack("d", value)) if isinstance(value, _REAL) else (int(value or 0),)
        )
        return value if value is None else isinstance(value, _REAL)


def _numba_type(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_numba_type(part) for part in value], type(value))
    return types.none if value is None else types.float64 if isinstance(value, _REAL) else types.int64


_INTEGERS, _FLOATS = np.empty(0, np.int64), np.empty(0)
_BATCH = Batch(_INTEGERS, _INTEGERS, _FLOATS, _FLOATS)
_MEETING = Meeting(0, 0, 0, _FLOATS, _FLOATS, *[_INTEGERS] * 4, _FLOATS, _INTEGERS)  # type: ignore[call-arg]


class Foreign:
    """A compiled function that algorithms call by address. It is compiled for each type of its data."""

    def __init__(self, function: Compiled, wrap: Callable[[Compiled], Compiled], request: Any) -> None:
        self.function = function if hasattr(function, "py_func") else inline(function)
        self.body = inline(wrap(self.function))
        """For compiled code that knows the function: `body(left, right, parameters, request)`."""
        self._request = request
        self._entries: dict[Any, Any] = {}

    def address(self, left: Table, right: Table, parameters: Table) -> int:
        """The entry point for these tables."""
        key = left.shape, right.shape, parameters.shape
        if key not in self._entries:
            kinds = map(_numba_type, (left.value, right.value, parameters.value, self._request))
            self._entries.setdefault(key, self._compile(repr(key), *kinds))
        return int(self._entries[key].address)

    def _compile(self, key: str, left_type: Any, right_type: Any, extra_type: Any, request_type: Any) -> Any:
        body = self.body

        def entry(left: int, right: int, extra: int, request: int) -> Any:
            return body(
                read(left, left_type),
                read(right, right_type),
                read(extra, extra_type),
                read(request, request_type),
            )

        # The name picks the cache file and the linker's symbol, so it must differ wherever the code does.
        source = self.function.py_func  # type: ignore[attr-defined]
        variant = "".join(map(repr, _closed_over(source))) + key + source.__module__
        entry.__qualname__ = f"{source.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
        options = {"_nrt": False, "error_model": "numpy"}
        compiled = CFunc(entry, ((types.int64,) * 4, types.float64), {}, options)
        compiled._cache = SourceCache(entry)
        compiled.compile()
        return compiled


def _closed_over(function: Any) -> Iterator[Any]:
    """What tells apart the functions that one factory makes."""
    yield function.__qualname__
    for cell in function.__closure__ or ():
        value = getattr(cell.cell_contents, "py_func", cell.cell_contents)
        yield from _closed_over(value) if hasattr(value, "__closure__") else (value,)


def _whole_request(function: Compiled) -> Compiled:
    def body(left: Any, right: Any, parameters: Any, request: Any) -> float:
        function(left, right, parameters, request)
        return 1.0

    return body


def _each_pair(function: Compiled) -> Compiled:
    def body(left: Any, right: Any, parameters: Any, pairs: Batch) -> float:
        for first in range(0, len(pairs.i), _AHEAD):
            last = min(first + _AHEAD, len(pairs.i))
            for t in range(first, last):
                ahead = row(right, item(pairs.j, t))
                prefetch(ahead, 0)
                prefetch(ahead, min(len(ahead) - 1, _LINE // ahead.itemsize))
            long = len(ahead) * ahead.itemsize > 3 * _LINE
            for t in range(np.uint64(first), np.uint64(last)):
                if long:
                    ahead = row(right, item(pairs.j, min(np.int64(t) + 2, last - 1)))
                    for at in range(
                        0, min(len(ahead), _LINES * _LINE // ahead.itemsize), _LINE // ahead.itemsize
                    ):
                        prefetch(ahead, at)
                pairs.out[t] = function(
                    row(left, pairs.i[t]), row(right, pairs.j[t]), parameters, pairs.bounds[t]
                )
        return 1.0

    return body


def _one_number(function: Compiled) -> Compiled:
    def body(left: Any, right: Any, parameters: Any, number: float) -> Any:
        return function(number, parameters)

    return body


def distance(function: Compiled) -> Foreign:
    """Compile `function(a, b, parameters, bound)`, the distance of two rows, for a `Kernel`.

    Here and below, a function that makes arrays must first be wrapped in `allocating`.
    """
    return Foreign(function, _each_pair, _BATCH)


def batch(function: Compiled) -> Foreign:
    """Compile `function(left, right, parameters, batch)`, which fills a `Batch`, for a `Kernel`."""
    return Foreign(function, _whole_request, _BATCH)


def scan(function: Compiled) -> Foreign:
    """Compile `function(left, right, parameters, meeting)`, which answers a `Meeting`, for a `Scan`."""
    return Foreign(function, _whole_request, _MEETING)


def reach(function: Compiled) -> Foreign:
    """Compile `function(distance, parameters)` for a `Sketch`. It gets the parameters of the `Kernel`."""
    return Foreign(function, _one_number, 0.0)
