"""What the session's first process does beside the tests: it starts them under a counter, and reports at the end."""

import os
import re
import sys
from collections.abc import Sequence

import pytest

from benchlog.api import pytest_sessions
from benchlog.api.checks import Confirm
from benchlog.errors import BenchlogError
from benchlog.model.runs import Status
from benchlog.model.verdicts import CheckInterrupted
from benchlog.record.journal.open_run import run_id
from benchlog.record.recorder import recorder
from benchlog.report import pytest_table, verdict_text
from benchlog.workspace import Workspace

_OPTION = re.compile(r"(?<= )--(budget|base)(?![\w-])")


def count(command: Sequence[str], started: float, config: pytest.Config) -> int:
    """Run pytest again under a counter, and return its status.

    Instructions can be counted only from a process's start, which also fixes its hash seed.
    """
    try:
        status = pytest_sessions.run_counted(command, os.environ)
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
    words, verdict = _summary(started, config, status, was_cut_short)
    return _with_own_options(words), verdict


def _with_own_options(words: str) -> str:
    """Make advice name pytest's options in place of those of `benchlog check`. A command to paste stays as it is."""
    words = re.sub(r"^(?! *benchlog check).*", lambda line: _OPTION.sub(r"--benchlog-\1", line[0]), words, flags=re.M)
    return words.replace('run "benchlog check"', "give --benchlog-confirm").replace(", or give --commit", "")


def _summary(started: float, config: pytest.Config, status: Status, was_cut_short: bool) -> tuple[str, int]:
    tree, confirms, base = recorder.tree, config.option.benchlog_confirm, config.option.benchlog_base
    assert tree is not None
    recorder.hand_off(status, is_exit=False)
    recorder.relabel("")
    could_not_judge = 2 if confirms else 0
    try:
        workspace = Workspace.at_root(tree.root, tree.folder)
        runs = [run for run in pytest_sessions.runs_since(workspace, started) if run.id == run_id(tree, run.benchmark)]
    except BenchlogError as error:
        return f"benchlog: {error}", could_not_judge
    if not runs:
        return "No test recorded anything. Use the benchmark fixture, its marker, or a WallTimeEvent.", could_not_judge
    try:
        if not confirms or status != "ok" or was_cut_short:
            return pytest_table.for_terminal(runs, pytest_sessions.check(workspace, runs, base)), could_not_judge
        check = pytest_sessions.check(workspace, runs, base, Confirm(config.option.benchlog_budget))
    except BenchlogError as error:
        return f"{pytest_table.for_terminal(runs, None)}\nbenchlog: {error}", could_not_judge
    except CheckInterrupted as interrupted:
        return f"{verdict_text.for_terminal(interrupted.known)}\nbenchlog: interrupted.", could_not_judge
    except KeyboardInterrupt:
        return "benchlog: interrupted. What was finished is kept.", could_not_judge
    return verdict_text.for_terminal(check), check.status(strict=True)
