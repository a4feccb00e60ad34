"""Thins a long curve for drawing, so that no spike and no gap is lost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Thinned:
    positions: list[int]
    levels: list[float] | None
    """The mean of the stretch around each position, since smoothing the extremes would be biased. None if all stay."""


def thin(values: Sequence[float], most: int, start: int = 0) -> Thinned:
    """About `most` of the positions from `start` on: both ends, and each stretch's extremes and first gap."""
    if len(values) - start <= most:
        return Thinned(list(range(start, len(values))), None)
    positions: list[int] = []
    levels: list[float] = []
    length = math.ceil((len(values) - start) / max(most // 2, 1))
    for first in range(start, len(values), length):
        stretch = finite = values[first : first + length]
        kept = {0} if first == start else set()
        if first + length >= len(values):
            kept.add(len(stretch) - 1)
        if not math.isfinite(total := sum(stretch)):
            finite = [value for value in stretch if math.isfinite(value)]
            gaps = ((str(value), at) for at, value in reversed(list(enumerate(stretch))) if not math.isfinite(value))
            kept.update(dict(gaps).values())
            total = sum(finite)
        if finite:
            kept.update((stretch.index(min(finite)), stretch.index(max(finite))))
        positions += [first + at for at in sorted(kept)]
        levels += [total / len(finite) if finite else math.nan] * len(kept)
    return Thinned(positions, levels)
