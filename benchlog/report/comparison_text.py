"""Puts a comparison into words."""

from benchlog.model.text import amount, listed, place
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


def row(result: ComparedSeries) -> list[str]:
    """Return a compared series as text, in the order of HEADER."""
    return [
        result.benchmark,
        result.metric,
        place(result.device, result.machine),
        amount(result.before, result.unit),
        amount(result.after, result.unit),
        "" if result.ratio is None else f"{result.ratio:.3f}",
        "" if result.interval is None else "{:.3f} to {:.3f}".format(*result.interval),
        "" if result.label == "unknown" else result.label,
        "{}, {}".format(*result.runs_of_sides),
        note(result),
    ]


def note(result: ComparedSeries) -> str:
    notes = list(result.notes)
    if any(result.warmup_costs):
        notes.append("warm-up " + " to ".join(amount(cost or 0, "s") for cost in result.warmup_costs))
    return "; ".join(notes)


def remarks(comparison: Comparison) -> list[str]:
    lines = []
    if (mean := comparison.geometric_mean) is not None:
        lines.append(f"Geometric mean over benchmarks: {mean:.3f} (above 1 is worse).")
    if any(result.label == "unknown" and result.interval is None for result in comparison.results):
        lines.append("Where there is no interval, the noise between runs is unknown: run each side twice or more.")
    if comparison.differences:
        moved = (f"{each.name} {each.before or 'unset'} to {each.after or 'unset'}" for each in comparison.differences)
        lines.append(f"Differs: {'; '.join(moved)}.")
    for side, keys in (("before", comparison.only_before), ("after", comparison.only_after)):
        if names := [f"{key.benchmark} {key.metric} on {key.machine}" for key in keys]:
            lines.append(f"Only {side}: {listed(names, _MOST_NAMED)}.")
    for explanation in comparison.why:
        if explanation.causes:
            lines += ["", *explanation_text.in_full(explanation)]
    return lines
