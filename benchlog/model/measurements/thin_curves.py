"""Thins a long curve for drawing, so that no spike and no gap is lost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Thinned:
    positions: list[int]
    values: list[float]
    levels: list[float] | None
    """The mean of the stretch around each position, since smoothing the extremes would be biased. None if all stay."""


def thin(values: Sequence[float], most: int, start: int = 0, end: int | None = None) -> Thinned:
    """Keep about `most` points from `start` to `end`: both ends, and each stretch's extremes and first gap."""
    end = len(values) if end is None else end
    if end - start <= most:
        return Thinned(list(range(start, end)), list(values[start:end]), None)
    positions: list[int] = []
    kept_values: list[float] = []
    levels: list[float] = []
    length = math.ceil((end - start) / max(most // 2, 1))
    for first in range(start, end, length):
        stretch = finite = list(values[first : min(first + length, end)])  # A list is quicker to search.
        kept = {0} if first == start else set()
        if first + length >= end:
            kept.add(len(stretch) - 1)
        if not math.isfinite(total := sum(stretch)):
            finite = [value for value in stretch if math.isfinite(value)]
            gaps = ((str(value), at) for at, value in reversed(list(enumerate(stretch))) if not math.isfinite(value))
            kept.update(dict(gaps).values())
            total = sum(finite)
        if finite:
            kept.update((stretch.index(min(finite)), stretch.index(max(finite))))
        positions += [first + at for at in sorted(kept)]
        kept_values += [stretch[at] for at in sorted(kept)]
        levels += [total / len(finite) if finite else math.nan] * len(kept)
    return Thinned(positions, kept_values, levels)
