"""Quantiles of Student's t, which the standard library lacks.

This and the rank tests of `pair_ratios.py` are our own for the time of every `check`, whose other imports take 0.2 s
of CPU: `scipy.special` takes 0.33 s to import, and `scipy.stats` 0.94 s. With NumPy it is also 186 MB to install.

The distribution function is the finite series of Abramowitz and Stegun 26.7.3 and 26.7.4, inverted by bisection.
"""

import functools
import math

_MOST_FREEDOM = 200  # The series has a term for every two, and past this the quantile changes by under 2%.


def upper_quantile(tail: float, freedom: float) -> float:
    """Return the value that t exceeds with probability `tail`. The degrees of freedom are rounded down, to be safe."""
    return _quantile(tail, min(max(int(freedom), 1), _MOST_FREEDOM))


@functools.lru_cache(maxsize=4096)
def _quantile(tail: float, freedom: int) -> float:
    low, high = 0.0, math.pi / 2
    for _ in range(45):
        angle = (low + high) / 2
        low, high = (angle, high) if (1 - _within(angle, freedom)) / 2 > tail else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def _within(angle: float, freedom: int) -> float:
    """Return P(|t| < sqrt(freedom) * tan(angle)). For whole degrees of freedom it is a finite series."""
    is_odd = freedom % 2
    term, total, square = math.cos(angle) if is_odd else 1.0, 0.0, math.cos(angle) ** 2
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= square * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total
