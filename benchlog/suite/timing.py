"""Times any command, which runs as it would from the shell."""

import os
from collections.abc import Sequence

from benchlog.errors import BenchlogError
from benchlog.record import folders, launch, process_tree
from benchlog.record.problems import tell
from benchlog.suite.process import Ending, execute, interruptible
from benchlog.suite.recording import Recording
from benchlog.workspace import Workspace


def time_command(
    workspace: Workspace, name: str, command: Sequence[str], warmup: int, repeats: int, output: int | None = None
) -> tuple[Ending, str | None]:
    """How the last execution ended, which is the first that failed, and the id of the run if it is in the store."""
    env = {variable: value for variable, value in os.environ.items() if variable != process_tree.VARIABLE}
    with interruptible() as interruption:
        recording = Recording(
            workspace,
            name,
            workspace.root,
            env,
            launch.of_command(command, folders.working_directory(), env) | {"name": name},
        )
        for _ in range(warmup + repeats):
            recording.add_ending(ending := execute(command, env, interruption, output=output))
            if ending.state != "ok":
                break
        recording.stop_watching()
        try:
            ids = recording.finish("interrupted" if interruption else ending.state, warmup)
        except BenchlogError as error:
            tell(f"{error} The run is kept in its journal.")
            ids = []
    return ending, next(iter(ids), None)
