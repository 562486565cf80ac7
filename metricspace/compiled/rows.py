"""Points packed for a compiled metric: the rows of a matrix, or of a ragged array."""

from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic


class Ragged(NamedTuple):
    """Rows of any length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray


@intrinsic
def row(_: Any, rows: Any, index: Any) -> Any:
    """Row `index` of a C-ordered matrix or of a `Ragged`, as a view."""
    matrix = isinstance(rows, types.Array)
    kind = types.Array((rows if matrix else rows[0]).dtype, 1, "C")

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        def part(position: int) -> Any:
            return context.make_array(rows[position])(
                context, builder, builder.extract_value(values[0], position)
            )

        at = context.cast(builder, values[1], index, types.intp)
        if matrix:
            source = context.make_array(rows)(context, builder, values[0])
            size = builder.extract_value(source.shape, 1)
            start = builder.mul(at, size)
        else:
            source, offsets = part(0), builder.gep(part(1).data, [at])
            start = builder.load(offsets)
            size = builder.sub(builder.load(builder.gep(offsets, [at.type(1)])), start)
        view = context.make_array(kind)(context, builder)
        data = builder.gep(source.data, [start])
        step = source.itemsize
        context.populate_array(view, data=data, shape=[size], strides=[step], itemsize=step, meminfo=None)
        return view._getvalue()

    return kind(rows, index), emit
