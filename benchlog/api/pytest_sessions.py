"""What the pytest plugin asks for."""

import subprocess
from collections.abc import Mapping, Sequence

from benchlog.api import checks
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Check
from benchlog.process.instruction_counts import counting
from benchlog.store import run_reader
from benchlog.store.run_reader import Selection
from benchlog.workspace import Workspace


def run_counted(command: Sequence[str], env: Mapping[str, str]) -> int:
    with counting(True) as counter:
        assert counter is not None
        return subprocess.run(counter.start(command), env={**env, **counter.env}).returncode


def runs_since(workspace: Workspace, started: float) -> list[Run]:
    with workspace.reading() as store:
        return list(run_reader.find(store, Selection(), since=started - 1))


def check(workspace: Workspace, runs: Sequence[Run], base: str, confirm: checks.Confirm | None = None) -> Check:
    """Judge these runs' series alone: a test that was not selected is not `missing`, and is not measured."""
    own = {(run.benchmark, run.device, run.machine) for run in runs}

    def is_own(key: SeriesKey) -> bool:
        return (key.benchmark, key.device, key.machine) in own

    judged = checks.check(workspace, Selection(), "", base, True, confirm, is_wanted=is_own)
    if confirm:
        checks.deliver(workspace, judged)
    return judged
