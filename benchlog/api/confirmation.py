"""Measures a check's suspects again."""

import time

from benchlog.api import push_and_pull
from benchlog.model import progress
from benchlog.pairs import confirm
from benchlog.pairs.plan import Confirmation
from benchlog.pairs.plan import for_check as for_check
from benchlog.process.execution import interruptible
from benchlog.stages import stage_runner
from benchlog.workspace import Workspace


def carry_out(workspace: Workspace, planned: Confirmation) -> bool:
    """Measure as planned, store the proofs and deliver them. Return False if there was nothing to do.

    At Ctrl-C it stores what is known, and raises KeyboardInterrupt.
    """
    has_commands = bool(planned.timed.commands or planned.counted.commands)
    if not (has_commands or planned.impossible):
        return False
    start = time.monotonic()
    with stage_runner.exclusive(workspace), interruptible() as interruption:
        confirm.confirm(workspace, planned, interruption)
    if interruption:
        raise KeyboardInterrupt
    if has_commands:
        progress.say(f"confirming took {time.monotonic() - start:.0f} s.")
    with workspace.writing() as store:
        if problem := push_and_pull.deliver(store):
            progress.say(problem)
    return True
