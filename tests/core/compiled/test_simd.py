import numpy as np
import pytest

from metricspace import compiled
from metricspace.compiled import simd


@compiled.jit
def _select(values, limit, out):
    vector = simd.load(values, 0, 32)
    return simd.store_selected(out, 1, vector, vector < limit), simd.smallest(vector), simd.largest(vector)


@compiled.jit
def _products(a, b, out):
    simd.store(
        out, 0, simd.add_pair_products(simd.load(out, 0, 16), simd.load(a, 0, 32), simd.load(b, 0, 32))
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint16])
def test_selected_lanes_are_stored_in_order(dtype):
    rng = np.random.default_rng(0)
    for limit in range(0, 110, 3):
        values, out = rng.integers(0, 100, 32).astype(dtype), np.zeros(33, dtype)
        count, least, greatest = _select(values, limit, out)
        assert out[1 : 1 + count].tolist() == values[values < limit].tolist()
        assert (least, greatest) == (values.min(), values.max())


def test_pair_products():
    a, b = np.random.default_rng(1).integers(-32_000, 32_000, (2, 32)).astype(np.int16)
    out = np.arange(16, dtype=np.int32)
    _products(a, b, out)
    assert out.tolist() == (np.arange(16) + (a.astype(int) * b).reshape(16, 2).sum(axis=1)).tolist()
