"""The table at the end of a pytest session."""

from collections.abc import Sequence

from benchlog.model.notes import COUNT_CAVEAT
from benchlog.model.runs import Metric, Run
from benchlog.model.text import amount, printable, scatter
from benchlog.model.verdicts import Check, Result
from benchlog.report import explanation_text, verdict_text
from benchlog.report.terminal import table

_HEADER = ("group", "test", "metric", ">value", ">spread", ">rounds", ">baseline", ">change", "verdict")


def for_terminal(runs: Sequence[Run], check: Check | None) -> str:
    results = {(result.benchmark, result.metric): result for result in check.results} if check else {}
    rows = [
        _row(run, metric, results.get((run.benchmark, metric.name if metric else "")))
        for run in sorted(runs, key=lambda run: (run.knobs.get("pytest.group", ""), run.time))
        for metric in run.metrics or [None]
    ]
    lines = [table(_HEADER, rows), ""]
    if check and any(result.baseline is not None for result in check.results):
        lines.append(printable(f"{verdict_text.tally(check)}: {verdict_text.subject(check)}"))
        for explanation in verdict_text.explanations(check):
            lines += map(printable, explanation_text.in_full(explanation))
        if any(result.suspect for result in check.results):
            lines.append("--benchlog-confirm runs the suspects again beside the base, and can fail a build.")
    elif check:
        lines.append("There is too little history for verdicts; --benchlog-confirm runs the base for them.")
    if any(metric.kind == "instructions" for run in runs for metric in run.metrics):
        lines.append(COUNT_CAVEAT)
    return "\n".join(lines)


def _row(run: Run, metric: Metric | None, result: Result | None) -> list[str]:
    figures = ["", "", "", ""]
    if metric:
        figures = [metric.name, amount(metric.value, metric.unit), scatter(metric), f"{metric.n:,}"]
    baseline = change = label = ""
    if result and result.baseline is not None:
        judged = verdict_text.row(result)
        baseline, change, label = judged.baseline, judged.change, judged.label
    if run.status != "ok":
        label = run.status
    return [run.knobs.get("pytest.group", ""), run.benchmark, *figures, baseline, change, label]
