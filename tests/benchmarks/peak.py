"""A loop of nothing but independent float32 multiply-adds, which measures the processor's peak."""

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

# Eight vector registers keep two units with a latency of four cycles busy.
MULTIPLY_ADDS = 8 * simd.REGISTER_BYTES // 4
_START = np.arange(MULTIPLY_ADDS, dtype=np.float32)


@compiled.jit
def spin(steps):
    sums = simd.load(_START, 0, MULTIPLY_ADDS)
    for _ in range(steps):
        sums = simd.multiply_add(sums, 0.5, 1.0)
    return simd.total(sums)
