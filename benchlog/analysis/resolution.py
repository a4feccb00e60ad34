"""The smallest change that means anything in a series, however quiet it is."""

import math
from collections.abc import Sequence

DEFAULT_MIN_CHANGE = 0.01
"""A choice and not a measurement: few teams act on less than 1%. The rule `min_change` replaces it."""
MIN_CHANGE_OF_TOTAL, MIN_SECONDS_OF_TOTAL = 0.1, 0.05
"""Choices too. A compiler's phase is measured once in a run, with its imports and first calls, so it varies more."""
PROCESS_START_NOISE = {"s": 0.002, "B": 1 << 20}
"""By unit, how much the mere start of a process varies. Measured with `benchlog time -- true`."""
_TIMER_TICKS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
_MEASURED_UNITS = ("s", "ms", "us", "µs", "ns", "B")
_ROUNDING = 1e-12  # 0.1 + 0.2 is not 0.3 in floating point.


def effective_min_change(
    values: Sequence[float],
    level: float,
    unit: str,
    *,
    chosen: float | None = None,
    default: float = DEFAULT_MIN_CHANGE,
    is_command: bool = False,
) -> float:
    """Return the share of `level` up to which nothing has happened.

    `chosen` is the team's `min_change`, if it has one.
    """
    shares = [_ROUNDING, _last_digit(values, level) if unit == "s" else 0]
    if chosen is not None:
        shares.append(chosen)
    elif not is_count(values, unit):
        shares.append(default)
        if is_command and level:
            shares.append(PROCESS_START_NOISE.get(unit, 0) / abs(level))
    return max(shares)


def is_count(values: Sequence[float], unit: str) -> bool:
    """Say whether the values are whole numbers of things, such as kernels, for which any move is a change."""
    return unit not in _MEASURED_UNITS and "/" not in unit and not any(value % 1 for value in values)


def _last_digit(values: Sequence[float], level: float) -> float:
    """Return the smallest step that the values' rounding lets one trust.

    A timer that reads 212 ms and then 213 ms may only have rounded the other way, so it takes two ticks.
    """
    for tick in _TIMER_TICKS:
        if all(abs(math.remainder(value, tick)) < tick * 1e-6 for value in values):
            # Below ten ticks, one tick is over 10%: too much to ignore, and 1 ms is more likely exact than rounded.
            return 1.5 * tick / abs(level) if round(abs(level) / tick, 0) >= 10 else 0
    return 0
