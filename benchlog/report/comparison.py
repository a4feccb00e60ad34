"""Puts a comparison into words and JSON."""

from dataclasses import asdict
from typing import Any

from benchlog.analysis.differences import Difference
from benchlog.judging.comparing import CONFIDENCE, Comparison, Pair
from benchlog.model.figures import amount, place
from benchlog.model.series import SeriesKey
from benchlog.report import why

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


def cells(pair: Pair) -> list[str]:
    notes = list(pair.notes)
    if any(pair.warmup_costs):
        notes.append("warm-up " + " to ".join(amount(cost or 0, "s") for cost in pair.warmup_costs))
    return [
        *pair.key[:2],
        place(pair.key.device, pair.key.machine),
        amount(pair.before, pair.unit),
        amount(pair.after, pair.unit),
        "" if pair.ratio is None else f"{pair.ratio:.3f}",
        "" if pair.interval is None else "{:.3f} to {:.3f}".format(*pair.interval),
        "" if pair.outcome == "unknown" else pair.outcome,
        "{}, {}".format(*pair.runs),
        "; ".join(notes),
    ]


def remarks(comparison: Comparison) -> list[str]:
    lines = []
    if (mean := comparison.geometric_mean) is not None:
        lines.append(f"Geometric mean over benchmarks: {mean:.3f} (above 1 is worse).")
    if any(pair.outcome == "unknown" for pair in comparison.pairs):
        lines.append("Where there is no interval, the noise between runs is unknown: run each side twice or more.")
    if comparison.differences:
        lines.append(f"Differs: {'; '.join(map(difference, comparison.differences))}.")
    for side, keys in (("before", comparison.only_before), ("after", comparison.only_after)):
        if keys:
            lines.append(f"Only {side}: {_named(keys)}.")
    for explanation in comparison.explanations:
        if explanation.causes:
            lines += ["", *why.in_full(explanation)]
    return lines


def difference(found: Difference) -> str:
    return f"{found.name} {found.before or 'unset'} to {found.after or 'unset'}"


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "results": [
            pair.key._asdict() | {k: v for k, v in vars(pair).items() if k != "key"} for pair in comparison.pairs
        ],
        "geometric_mean": comparison.geometric_mean,
        "differences": [asdict(each) for each in comparison.differences],
        "why": [why.as_json(each) for each in comparison.explanations],
        "only_before": [key._asdict() for key in comparison.only_before],
        "only_after": [key._asdict() for key in comparison.only_after],
    }


def _named(keys: list[SeriesKey]) -> str:
    more = f" and {len(keys) - _MOST_NAMED:,} more" if len(keys) > _MOST_NAMED else ""
    return ", ".join(f"{key.benchmark} {key.metric}" for key in keys[:_MOST_NAMED]) + more
