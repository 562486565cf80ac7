"""Keys for a radius under 2: strings one edit apart become equal if each may lose a letter."""

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

# Each letter makes a key, and for longer strings the scan's bounds are the cheaper.
_LONGEST_MEAN = 64
_WEIGHTS = 256


def keys(text: compiled.Ragged, radius: float) -> compiled.Ragged | None:
    """The hashes of each string, and of each string that it gives by losing one letter."""
    size = len(text.offsets) - 1
    if radius >= 2 or len(text.values) > _LONGEST_MEAN * size:
        return None
    weights = np.random.default_rng(0).integers(-(2**63), 2**63, _WEIGHTS)
    hashes = compiled.Ragged(np.empty(len(text.values) + size, np.int64), text.offsets + np.arange(size + 1))
    _hash(text, weights, hashes)
    if radius < 1:
        return compiled.Ragged(hashes.values[hashes.offsets[1:] - 1], np.arange(size + 1))
    return hashes


@compiled.jit
def _hash(text: compiled.Ragged, weights: np.ndarray, hashes: compiled.Ragged) -> None:
    """A hash is the sum of each letter times the weight of its place. The whole string's comes last."""
    for index in range(len(text.offsets) - 1):
        string, out, code, behind = compiled.row(text, index), compiled.row(hashes, index), 0, 0
        for at in range(len(string)):
            code += simd.item(string, at) * simd.item(weights, at % _WEIGHTS)
        out[len(string)] = code
        for at in range(len(string) - 1, -1, -1):
            code += (behind - simd.item(string, at)) * simd.item(weights, at % _WEIGHTS)
            out[np.uint64(at)], behind = code, np.int64(simd.item(string, at))  # type: ignore[assignment]
