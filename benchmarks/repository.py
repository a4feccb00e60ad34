"""What the end-to-end benchmarks share: a scratch git repository, and a load that comes and goes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

from benchmarks.harness import scratch

# Every process draws the same spells of 0.5 to 4 s, so the load comes and goes as one.
_LOAD = """
import random, time
spells = random.Random(0)
end = time.monotonic()
while True:
    end += spells.uniform(0.5, 4)
    while time.monotonic() < end: pass
    end += spells.uniform(0.5, 4)
    time.sleep(max(end - time.monotonic(), 0))
"""


@contextmanager
def load_in_spells() -> Iterator[None]:
    """One process for each CPU, which takes all of it for half of the time."""
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", _LOAD])).kill)
        yield


@contextmanager
def in_new_repository() -> Iterator[Path]:
    with scratch() as folder, chdir(folder):
        git("init", "--initial-branch", "main")
        yield folder


def git(*arguments: str) -> str:
    who = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    return subprocess.run(["git", *who, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit(files: dict[str, str]) -> str:
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    git("add", *files)
    git("commit", "--message", "work")
    return git("rev-parse", "HEAD")


def library(number: int, work: int) -> dict[str, str]:
    """A module whose `step` takes a time in proportion to `work`.

    The `number` makes each commit's code its own, so that it is measured and does not pass as identical.
    """
    return {"library.py": f"VERSION = {number}\ndef step():\n    for _ in range({work}):\n        sum(range(150))\n"}


def stepping_program(blocks: int) -> str:
    """Return a benchmark of that many steps of the library, which adds a byte to the file $LAUNCHES each time."""
    return f"""
import library, os
from benchlog import BenchEvent, WallTimeEvent
with open(os.environ["LAUNCHES"], "a") as launches:
    launches.write(".")
for _ in range({blocks}):
    with WallTimeEvent(BenchEvent.STEP):
        library.step()
"""
