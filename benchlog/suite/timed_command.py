"""Times any command, or counts its instructions. It runs as it would from the shell."""

import os
from collections.abc import Sequence

from benchlog.errors import BenchlogError
from benchlog.process.command_recording import Recording
from benchlog.process.execution import Ending, execute, interruptible
from benchlog.process.instruction_counts import counting
from benchlog.record import launch
from benchlog.record.journal import folders, process_tree
from benchlog.record.problems import tell
from benchlog.workspace import Workspace


def time_command(
    workspace: Workspace,
    name: str,
    command: Sequence[str],
    warmup: int,
    repeats: int,
    output: int | None = None,
    count: bool = False,
) -> tuple[Ending, str | None]:
    """Return how the last execution ended, which is the first that failed, and the run's id if it is stored."""
    env = {variable: value for variable, value in os.environ.items() if variable != process_tree.VARIABLE}
    started = launch.of_command(command, folders.working_directory(), env) | {"name": name}
    with counting(count) as counter, interruptible() as interruption:
        recording = Recording(workspace, name, workspace.root, env | (counter.env if counter else {}), started)
        for number in range(warmup + repeats):
            if counter is None:
                ending = execute(command, env, interruption, output=output, watches_memory=True)
            elif number < warmup:  # It only fills caches, which it does much faster uncounted.
                ending = execute(command, env | {"BENCHMARK_LOG": ""}, interruption, output=output)
            else:
                counted = env | counter.env
                counted[process_tree.VARIABLE] = recording.tree.variable(name, counted)  # Its blocks join the run.
                ending = execute(counter.start(command), counted, interruption, output=output)
                try:
                    if ending.state == "ok":
                        recording.add_count(counter.finish(command, counted, None))
                except BenchlogError as error:
                    tell(f"{name}: {error}")
            recording.add_ending(ending)
            if ending.state != "ok":
                break
        recording.stop_watching()
        try:
            ids = recording.finish("interrupted" if interruption else ending.state, 0 if counter else warmup)
        except BenchlogError as error:
            tell(f"{error} The run is kept in its journal.")
            ids = []
    return ending, next(iter(ids), None)
