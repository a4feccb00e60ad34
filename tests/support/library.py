"""A repository whose benchmark takes exactly the time that its library says, by a clock that it moves itself."""

import os
import sys

BENCH = """
import os, time
clock = [1024.0]
time.perf_counter = lambda: clock[0]
from benchlog import BenchEvent, WallTimeEvent
import library
spike = float(os.environ.get("TERM_SPIKE", 1))  # Benchlog takes it for the terminal's, so no later run has it.
with WallTimeEvent(BenchEvent.STEP):
    clock[0] += library.SECONDS * spike
"""
COMMAND = [sys.executable, "bench.py"]


def commit(project, seconds, path="library.py", text="SECONDS = {}"):
    """A new commit, at which a step takes that many seconds."""
    if not (project.folder / ".git").exists():
        project.git("init", "-b", "main")
        project.write("bench.py", BENCH)
        project.git("add", "bench.py")
    # Each commit has a constant of its own, since one that runs the same code as its base would get no pairs.
    unique = f"VERSION = '{os.urandom(8).hex()}'" if path.endswith(".py") else f"# {os.urandom(8).hex()}"
    project.write(path, f"{text.format(seconds)}\n{unique}\n")
    project.git("add", path)
    return project.commit(f"takes {seconds}")


def with_history(project, commits=6, **where):
    """Commits on main that take a second, each with a run. Gives the last."""
    made = [commit(project, 1.0, **where) for _ in range(commits)]
    project.execute(COMMAND)
    (last,) = project.export()
    about = {key: last[key] for key in ("benchmark", "metric", "device", "machine", "ref", "value", "commit_time")}
    project.load(about | {"commit": earlier, "time": last["commit_time"]} for earlier in made[:-1])
    return made[-1]
