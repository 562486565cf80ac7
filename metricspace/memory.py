"""Memory that is quick to touch for the first time, and to read with vector code."""

import math
from typing import Any

import numpy as np

_LINE, _HUGE_PAGE = 64, 2**21


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An unset array that starts on a cache line, so that no vector load straddles two.

    From 4 MB, NumPy asks for huge pages. Such an array lies in whole ones: each small page costs a fault.
    """
    count, width = math.prod(shape), np.dtype(dtype).itemsize
    unit = _HUGE_PAGE if count * width >= 2 * _HUGE_PAGE else _LINE
    memory = np.empty((-(-count * width // unit) + 1) * unit // width, dtype)
    start = -memory.ctypes.data % unit // width
    return memory[start : start + count].reshape(shape)
