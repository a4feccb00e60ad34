"""What the session's first process does beside the tests: it starts them under a counter, and reports at the end."""

import os
import re
import sys
from collections.abc import Sequence

import pytest

from benchlog.api import pytest_sessions
from benchlog.api.checks import Confirm
from benchlog.errors import BenchlogError
from benchlog.model.notes import COUNT_CAVEAT
from benchlog.model.runs import Metric, Run, Status
from benchlog.model.text import amount, printable, scatter
from benchlog.model.verdicts import Check, CheckInterrupted, Result
from benchlog.record.journal.open_run import run_id
from benchlog.record.recorder import recorder
from benchlog.report import explanation_text, verdict_text
from benchlog.report.terminal import table
from benchlog.workspace import Workspace

_HEADER = ("group", "test", "metric", ">value", ">spread", ">rounds", ">baseline", ">change", "verdict")
_OPTION = re.compile(r"(?<= )--(budget|base)(?![\w-])")


def count(started: float, config: pytest.Config) -> int:
    """Run pytest again under a counter, and return its status.

    Instructions can be counted only from a process's start, which also fixes its hash seed.
    """
    try:
        status = pytest_sessions.run_counted(
            [sys.executable, "-m", "pytest", *config.invocation_params.args], os.environ
        )
    except BenchlogError as error:
        print(f"benchlog: {error}", file=sys.stderr)
        return pytest.ExitCode.USAGE_ERROR
    if recorder.tree and recorder.tree.is_root_process():
        has_ended_well = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        words, verdict = summary(started, config, "ok" if has_ended_well else "failed")
        print(words)
        return status or verdict
    return status


def summary(
    started: float, config: pytest.Config, status: Status = "ok", was_cut_short: bool = False
) -> tuple[str, int]:
    """End the session's runs. Return their table and verdicts, and the exit status that --benchlog-confirm gives."""
    tree, confirms, base = recorder.tree, config.option.benchlog_confirm, config.option.benchlog_base
    assert tree is not None
    recorder.hand_off(status, is_exit=False)
    recorder.relabel("")
    runs: list[Run] = []
    verdict = 2 if confirms else 0  # Unless a check ends.
    try:
        workspace = Workspace.at_root(tree.root, tree.folder)
        runs = [run for run in pytest_sessions.runs_since(workspace, started) if run.id == run_id(tree, run.benchmark)]
        if not runs:
            words = "No test recorded anything. Use the benchmark fixture, its marker, or a WallTimeEvent."
        elif confirms and status == "ok" and not was_cut_short:
            check = pytest_sessions.check(workspace, runs, base, Confirm(config.option.benchlog_budget))
            words, verdict = verdict_text.for_terminal(check), check.status(strict=True)
        else:
            words = _table(runs, pytest_sessions.check(workspace, runs, base))
    except BenchlogError as error:
        words = f"{_table(runs, None)}\nbenchlog: {error}" if runs else f"benchlog: {error}"
    except CheckInterrupted as interrupted:
        words = f"{verdict_text.for_terminal(interrupted.known)}\nbenchlog: interrupted."
    except KeyboardInterrupt:
        words = "benchlog: interrupted. What was finished is kept."
    return _with_own_options(words), verdict


def _with_own_options(words: str) -> str:
    """Make advice name pytest's options in place of those of `benchlog check`. A command to paste stays as it is."""
    words = re.sub(r"^(?! *benchlog check).*", lambda line: _OPTION.sub(r"--benchlog-\1", line[0]), words, flags=re.M)
    return words.replace('run "benchlog check"', "give --benchlog-confirm").replace(", or give --commit", "")


def _table(runs: Sequence[Run], check: Check | None) -> str:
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
