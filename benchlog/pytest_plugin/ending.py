"""What the session's first process does beside the tests: it starts them under a counter, and reports at the end."""

import os
import sys
from collections.abc import Sequence

import pytest

from benchlog.api import sessions
from benchlog.errors import BenchlogError
from benchlog.record.recorder import recorder
from benchlog.record.runs import run_id
from benchlog.report import tests
from benchlog.workspace import Workspace


def count(command: Sequence[str], started: float) -> int:
    """Instructions can be counted only from a process's start, which also fixes its hash seed."""
    try:
        status = sessions.run_counted(command, os.environ)
    except BenchlogError as error:
        print(f"benchlog: {error}", file=sys.stderr)
        return pytest.ExitCode.USAGE_ERROR
    if recorder.tree and recorder.tree.is_root_process():
        print(summary(started, "ok" if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) else "failed"))
    return status


def summary(started: float, status: str = "ok") -> str:
    """Ends the session's runs, and gives their table and their verdicts."""
    tree = recorder.tree
    assert tree is not None
    recorder.hand_off(status, is_exit=False)
    recorder.relabel("")
    try:
        workspace = Workspace.at_root(tree.root, tree.folder)
        runs = [run for run in sessions.runs_since(workspace, started) if run.id == run_id(tree, run.benchmark)]
    except BenchlogError as error:
        return f"benchlog: {error}"
    if not runs:
        return "No test recorded anything. Use the benchmark fixture, its marker, or a WallTimeEvent."
    try:
        return tests.for_terminal(runs, sessions.check(workspace, runs))
    except BenchlogError as error:
        return f"{tests.for_terminal(runs, None)}\nbenchlog: {error}"
