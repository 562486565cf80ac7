"""Moves the chosen lanes of a vector to its front, one register at a time.

LLVM's own compress cannot be given a whole wide vector: it splits one into an aligned store at an unaligned
address (seen in LLVM 22), and without AVX-512 it goes through memory lane by lane.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from metricspace.compiled.vector import call_llvm, lane_numbers

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def compressed(builder: Any, vector: Any, mask: Any, lane_bits: int, register_bytes: int) -> Iterator[Any]:
    """For each part of the vector, its chosen lanes at the front, and its part of the mask as an integer."""
    count = vector.type.count
    lanes = register_bytes * 8 // lane_bits
    if lane_bits < 32 or register_bytes < 32 or count % lanes:
        lanes = 1
    every = builder.zext(builder.bitcast(mask, ir.IntType(count)), _I64)
    for first in range(0, count, lanes):
        numbers = lane_numbers(range(first, first + lanes))
        part = builder.shuffle_vector(vector, vector, numbers)
        chosen = builder.and_(builder.lshr(every, _I64(first)), _I64(2**lanes - 1))
        if lanes > 1 and register_bytes == 64:
            flags, blank = builder.shuffle_vector(mask, mask, numbers), part.type(ir.Undefined)
            part = call_llvm(builder, "experimental.vector.compress", part.type, part, flags, blank)
        elif lanes > 1:
            part = _permuted(builder, part, chosen, lanes)
        yield part, chosen


def _permuted(builder: Any, part: Any, chosen: Any, lanes: int) -> Any:
    """A permutation of eight 32-bit words, looked up by the mask. LLVM makes it one instruction."""
    words = ir.VectorType(_I32, 8)
    flags = np.arange(2**lanes)[:, None] >> np.arange(lanes) & 1
    sources = np.argsort(1 - flags.repeat(8 // lanes, axis=1), axis=1, kind="stable").astype(np.uint8)
    name = f"compress_{lanes}"
    table = builder.module.globals.get(name) or cgutils.global_constant(
        builder.module, name, cgutils.make_bytearray(sources.tobytes())
    )
    entry = ir.VectorType(ir.IntType(8), 8)
    order = builder.load(builder.gep(builder.bitcast(table, entry.as_pointer()), [chosen]), align=1)
    order, source, moved = builder.zext(order, words), builder.bitcast(part, words), words(ir.Undefined)
    for word in map(_I32, range(8)):
        moved = builder.insert_element(
            moved, builder.extract_element(source, builder.extract_element(order, word)), word
        )
    return builder.bitcast(moved, part.type)
