"""Puts a comparison into words."""

from typing import NamedTuple

from benchlog.model.explanations import Difference
from benchlog.model.figures import amount, place
from benchlog.model.measurements.series import SeriesKey
from benchlog.model.text import listed
from benchlog.model.verdicts import CONFIDENCE, ComparedSeries, Comparison
from benchlog.report import explanation_text

HEADER = (
    "benchmark",
    "metric",
    "on",
    ">before",
    ">after",
    ">ratio",
    f">{CONFIDENCE:.0%} interval",
    "",
    ">runs",
    "note",
)
NAME_COLUMNS = (0, 1, 2)
_MOST_NAMED = 5


class Row(NamedTuple):
    """A compared series as text, in the order of HEADER."""

    benchmark: str
    metric: str
    place: str
    before: str
    after: str
    ratio: str
    interval: str
    label: str
    runs: str
    note: str


def row(result: ComparedSeries) -> Row:
    notes = list(result.notes)
    if any(result.warmup_costs):
        notes.append("warm-up " + " to ".join(amount(cost or 0, "s") for cost in result.warmup_costs))
    return Row(
        benchmark=result.benchmark,
        metric=result.metric,
        place=place(result.device, result.machine),
        before=amount(result.before, result.unit),
        after=amount(result.after, result.unit),
        ratio="" if result.ratio is None else f"{result.ratio:.3f}",
        interval="" if result.interval is None else "{:.3f} to {:.3f}".format(*result.interval),
        label="" if result.label == "unknown" else result.label,
        runs="{}, {}".format(*result.runs_of_sides),
        note="; ".join(notes),
    )


def remarks(comparison: Comparison) -> list[str]:
    lines = []
    if (mean := comparison.geometric_mean) is not None:
        lines.append(f"Geometric mean over benchmarks: {mean:.3f} (above 1 is worse).")
    if any(result.label == "unknown" and result.interval is None for result in comparison.results):
        lines.append("Where there is no interval, the noise between runs is unknown: run each side twice or more.")
    if comparison.differences:
        lines.append(f"Differs: {'; '.join(map(difference, comparison.differences))}.")
    for side, keys in (("before", comparison.only_before), ("after", comparison.only_after)):
        if keys:
            lines.append(f"Only {side}: {_named(keys)}.")
    for explanation in comparison.why:
        if explanation.causes:
            lines += ["", *explanation_text.in_full(explanation)]
    return lines


def difference(setting: Difference) -> str:
    return f"{setting.name} {setting.before or 'unset'} to {setting.after or 'unset'}"


def _named(keys: list[SeriesKey]) -> str:
    return listed([f"{key.benchmark} {key.metric} on {key.machine}" for key in keys], _MOST_NAMED)
