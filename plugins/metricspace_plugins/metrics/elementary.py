"""Elementary functions as power series, good to a few roundings.

The system's own neither work on vectors nor give the same last bit on every processor.
"""

import math
from typing import Any

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd

_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(12))
_ARCSINE = tuple(math.comb(2 * n, n) / (4**n * (2 * n + 1)) for n in range(24))
_SMALL_ARCSINE = _ARCSINE[:6]
_LOGARITHM = tuple(2 / (2 * n + 1) for n in range(10))
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(14))

_BITS_OF_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
# The logarithm of 2 in two parts, the first so short that its product with an exponent is exact.
_LOG_2, _REST_OF_LOG_2 = 0.693359375, -2.1219444005469057e-4


@compiled.inline
def series(x: Any, coefficients: tuple[float, ...]) -> Any:
    """A polynomial with an even number of coefficients, lowest first, as two chains that run side by side."""
    square, last = x * x, len(coefficients) - 2
    even, odd = x * 0.0 + coefficients[last], x * 0.0 + coefficients[last + 1]
    for step in range(1, len(coefficients) // 2):
        even = even * square + coefficients[last - 2 * step]
        odd = odd * square + coefficients[last - 2 * step + 1]
    return even + x * odd


@compiled.inline
def sine(x: Any) -> Any:
    """For a number or a vector, from −π/2 to π/2."""
    return x * series(x * x, _SINE)


@compiled.inline
def arc(haversine: Any) -> Any:
    """For a vector: the θ with sin²(θ/2) = `haversine`, up to 3/4. Past that, measure from the antipode."""
    half_chord, large = simd.sqrt(haversine), haversine > 2.0**-9
    small_angle = 2.0 * half_chord * series(haversine, _SMALL_ARCSINE)
    if not simd.bits(large):
        return small_angle
    acute, cosine = haversine <= 0.25, 1.0 - 2.0 * haversine
    square = simd.where(acute, haversine, cosine * cosine)
    arcsine = simd.where(acute, half_chord, cosine) * series(square, _ARCSINE)
    return simd.where(large, simd.where(acute, 2.0 * arcsine, np.pi / 2 - arcsine), small_angle)


@compiled.inline
def chord(angle: float) -> float:
    """The straight distance between two unit vectors that make this angle."""
    return 2 * sine(min(angle, np.pi) / 2)


@compiled.inline
def logarithm(x: Any) -> Any:
    """For a vector. 0 gives about −709, so that 0·log 0 is 0."""
    bits = simd.recast(x, np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    near_one = simd.recast(bits - (exponent << 52), np.float64)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    twos = simd.convert(simd.convert(exponent, np.int32), np.float64)
    return twos * math.log(2) + ratio * series(ratio * ratio, _LOGARITHM)


@compiled.inline
def exponential(x: Any) -> Any:
    """For a vector, up to 700. Anything below −700 counts as −700."""
    x = simd.maximum(x, -700.0)
    twos = simd.rint(x * (1 / math.log(2)))
    power = (simd.convert(simd.convert(twos, np.int32), np.int64) + 1023) << 52
    return simd.recast(power, np.float64) * series(x - twos * _LOG_2 - twos * _REST_OF_LOG_2, _EXPONENTIAL)
