"""Sums up a track, so that a page can list and draw it without all its points.

A track is a curve, or the samples of a metric taken as a curve whose steps are their positions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from benchlog.model import directions
from benchlog.model.plain import Bounds, number
from benchlog.model.runs import CHARTS, Curve, Metric, Run

MOST_POINTS = 2000
"""Of one track, as it is drawn."""
SAMPLES = "samples"
"""The `chart` of a track of samples. Its title is the metric's name."""
TrackKey = tuple[str, str, str]
"""A track's title, series and chart."""


@dataclass(frozen=True)
class Thinned:
    positions: list[int]
    values: list[float]
    levels: list[float] | None
    """The mean of the stretch around each position, since smoothing the extremes would be biased. None if all stay."""


def thin(values: Sequence[float], most: int, start: int = 0, end: int | None = None) -> Thinned:
    """Thin a curve for drawing, so that no spike and no gap is lost.

    Keep about `most` points from `start` to `end`: both ends, and each stretch's extremes and first gap.
    """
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


@dataclass(frozen=True, slots=True)
class Points:
    """Those points of a track that are drawn."""

    x: Sequence[float]
    y: Sequence[float]
    seconds: Sequence[float]
    """Since the run began. It is empty if they are not known."""
    levels: Sequence[float] | None
    """The mean of the stretch that each point stands for, or None if no point was left out."""


@dataclass(frozen=True, slots=True)
class Outline:
    title: str
    series: str
    chart: Annotated[str, Bounds(pattern=f"^({'|'.join((*CHARTS, SAMPLES))})$")]
    count: int = 0
    last: float = math.nan
    lowest: float = math.inf
    highest: float = -math.inf
    points: Points | None = None

    @property
    def key(self) -> TrackKey:
        return self.title, self.series, self.chart

    def extended(self, values: Sequence[float]) -> "Outline":
        """Return the outline once these values have been added to its track."""
        if not values:
            return self
        finite = values if math.isfinite(sum(values)) else list(filter(math.isfinite, values))
        lowest = min(self.lowest, min(finite, default=math.inf))
        highest = max(self.highest, max(finite, default=-math.inf))
        return replace(self, count=self.count + len(values), last=values[-1], lowest=lowest, highest=highest)

    def listed(self) -> list[object]:
        """Return what a list of runs shows of a curve, as JSON can hold it."""
        figures = map(number, (self.last, self.lowest, self.highest))
        return [self.title, self.series, *figures, directions.of_curve(self.title, self.series)]


@dataclass(frozen=True, slots=True)
class LiveRun:
    """A run that is not in the store yet, with all its samples and curves so far."""

    run: Run
    edition: str
    """Changes when points that the run had are withdrawn."""
    outlines: tuple[Outline, ...]
    """Of its curves, without points."""
    duration: float | None
    """The seconds from its start to the last thing that it recorded."""
    rank_points: int = 0
    """If it has ranks, how many points they have all given. A later rank's can change a sample that has been shown."""

    @property
    def shown_edition(self) -> str:
        """Changes when a point that a page has been given is withdrawn or changed."""
        return f"{self.edition}, {self.rank_points} points of ranks"


def key_of(track: Curve) -> TrackKey:
    return track.title, track.series, track.chart


def as_track(metric: Metric) -> Curve:
    return Curve(metric.name, "", range(len(metric.samples)), metric.samples, chart=SAMPLES)


def outline_of(track: Curve, start_ns: int) -> Outline:
    """Return it with its points. `start_ns` is when the run began."""
    outline = Outline(*key_of(track))
    points = points_of(track, start_ns)
    if track.chart != SAMPLES:  # A metric has a summary already.
        outline = outline.extended(points.y)  # The extremes and the last point are among those that are drawn.
    return replace(outline, count=len(track.values), points=points)


def points_of(track: Curve, start_ns: int, most: int = MOST_POINTS, positions: range | None = None) -> Points:
    """Return about `most` of the points at these positions, or of all."""
    if positions is None:
        positions = range(len(track.values))
    kept = thin(track.values, most, positions.start, positions.stop)
    seconds = [round((track.times_ns[at] - start_ns) / 1e9, 6) for at in kept.positions] if track.times_ns else []
    return Points([float(track.steps[at]) for at in kept.positions], kept.values, seconds, kept.levels)
