"""Puts a check into words and JSON. The terminal and Markdown both use these cells."""

from collections import Counter
from typing import Any

from benchlog.analysis.verdict import LEAST_HISTORY
from benchlog.analysis.why import Explanation
from benchlog.judging.rules import Check, Result
from benchlog.model.figures import amount, percent, place
from benchlog.model.text import counted, printable, short
from benchlog.report import why
from benchlog.report.table import table

HEADER = ("verdict", "benchmark", "metric", "on", ">value", ">baseline", ">change", ">detectable", "note")
_QUIET_ROWS = 20


def tally(check: Check) -> str:
    """Such as "1 regressed, 28 unchanged"."""
    return ", ".join(
        f"{n:,} {verdict}" for verdict, n in Counter(each.judgement.verdict for each in check.results).items()
    )


def subject(check: Check) -> str:
    commit = (short(check.commit) or "the newest runs") + " with uncommitted changes" * check.dirty
    fork = check.base_commit not in ("", check.commit) and f" up to {short(check.base_commit)}"
    return f"{commit} against {check.base_ref or 'earlier runs'}{fork or ''}"


def advice(check: Check) -> list[str]:
    lines = [f"{note[0].upper()}{note[1:]}." for note in check.notes]
    if not check.has_baseline and not check.is_paired:
        lines.append(
            f"Nothing was judged: a verdict needs {LEAST_HISTORY} earlier runs of {check.base_ref or 'the base'} "
            "on the same device and machine. On a throwaway runner, set INFLUXDB_HOST so that they can be pulled."
        )
    return lines


def explanations(check: Check) -> list[Explanation]:
    """Once each, though several metrics of a phase regress together."""
    found = {
        (each.key.machine, each.why.benchmark, each.why.device, each.why.phase): each.why
        for each in check.results
        if each.why
    }
    return list(found.values())


def is_notable(result: Result) -> bool:
    return result.judgement.verdict != "unchanged" or result.judgement.more_runs > 0


def cells(result: Result) -> list[str]:
    judged, key = result.judgement, result.key
    value, baseline = ("" if each is None else amount(each, result.unit) for each in (judged.value, judged.baseline))
    detectable = "" if judged.detectable is None else "any" if judged.detectable < 5e-4 else f"{judged.detectable:.1%}"
    return [
        judged.verdict,
        key.benchmark,
        key.metric,
        place(key.device, key.machine),
        value,
        baseline,
        percent(judged.change),
        detectable,
        _note(result),
    ]


def _note(result: Result) -> str:
    judged, notes = result.judgement, list(result.notes)
    if judged.more_runs and judged.verdict == "regressed":
        notes.insert(0, "one run can be a spike: a second run would confirm it")
    elif judged.more_runs:
        notes.insert(0, f"doubtful: {counted(judged.more_runs, 'more run')} would settle it")
    return "; ".join(notes)


def for_terminal(check: Check) -> str:
    quiet = [each for each in check.results if not is_notable(each)]
    shown = [each for each in check.results if is_notable(each)] + quiet[:_QUIET_ROWS]
    rows = [cells(each) for each in shown]
    lines = [printable(f"{tally(check)}: {subject(check)}")]
    if len({row[3] for row in rows}) == 1 and rows[0][3]:
        lines[0] += printable(f", on {rows[0][3]}")
        rows = [[*row[:3], "", *row[4:]] for row in rows]
    lines += ["", table(HEADER, rows)]
    if len(quiet) > _QUIET_ROWS:
        lines.append(f"({len(quiet) - _QUIET_ROWS:,} more unchanged; --json lists all)")
    for explanation in explanations(check):
        lines += ["", *map(printable, why.in_full(explanation))]
    if notes := advice(check):
        lines += ["", *map(printable, notes)]
    return "\n".join(lines)


def as_json(check: Check) -> dict[str, Any]:
    base = {"ref": check.base_ref, "commit": check.base_commit or None}
    return {
        "results": [result_json(each) for each in check.results],
        "commit": check.commit,
        "base": base,
        "notes": advice(check),
    }


def result_json(result: Result) -> dict[str, Any]:
    own = {name: getattr(result, name) for name in ("unit", "better", "runs", "high_sd", "notes")}
    return result.key._asdict() | vars(result.judgement) | own | {"why": result.why and why.as_json(result.why)}
