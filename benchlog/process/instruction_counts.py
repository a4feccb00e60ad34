"""`--count`: runs a command so that the instructions of its blocks are counted, or else those of all of it."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.runs import COMMAND
from benchlog.probes import callgrind
from benchlog.probes.instructions import CPU_COUNTERS, HAS_BLOCKS, CpuCounter, counter_name, has_cpu_counter

VARIABLE = "BENCHLOG_COUNTING"
SLOWDOWN = 40
"""About how many times as long a command takes under valgrind."""
_PYTHON = re.compile(r"(?<![^\s'\"])(?:[\w./~+-]*/)?python[\d.]*(?![^\s'\"])")


@dataclass(frozen=True)
class CommandCount:
    counter: str
    instructions: int
    by_function: dict[str, object] | None
    """As an attachment of the journal."""


@functools.cache
def tool() -> str:
    """Name what counts here, such as "counters" or "valgrind-3.19.0".

    Raises BenchlogError if this machine cannot count.
    """
    wanted = os.environ.get("BENCHLOG_COUNTER", "").strip()
    if wanted not in ("", "cpu", "valgrind"):
        raise BenchlogError(f'BENCHLOG_COUNTER is "{wanted}"; write cpu or valgrind, or leave it unset.')
    if wanted != "valgrind" and has_cpu_counter():
        return CPU_COUNTERS
    if wanted == "cpu":
        cure = "set kernel.perf_event_paranoid to 2 or less, or unset BENCHLOG_COUNTER to use valgrind"
        raise BenchlogError(f"this machine does not let benchlog read the CPU's counters; {cure}.")
    if not shutil.which("valgrind"):
        raise BenchlogError(
            "--count needs valgrind here, and it is not on PATH. Install it with "
            '"sudo apt-get install valgrind", "sudo dnf install valgrind" or "conda install -c conda-forge valgrind".'
        )
    version = subprocess.run(["valgrind", "--version"], capture_output=True, text=True, errors="replace").stdout
    if not (named := re.match(r"valgrind-[\w.]+", version)):
        raise BenchlogError('"valgrind --version" does not work; install valgrind again.')
    return named[0]


@contextmanager
def counting(is_wanted: bool) -> Iterator["Counting | None"]:
    if not is_wanted:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="benchlog-count-", ignore_cleanup_errors=True) as folder:
        yield Counting(tool(), Path(folder))


class Counting:
    """Call `start` for each execution, and `finish` after it."""

    def __init__(self, tool: str, folder: Path) -> None:
        self._tool, self._folder = tool, folder
        self._counter: CpuCounter | None = None
        # The order of a set, and so the work of a program, follows from the hashes of its strings.
        self.env = {VARIABLE: f"{tool}:{folder}", "PYTHONHASHSEED": "0"}

    def start(self, command: Sequence[str]) -> Sequence[str]:
        """Get ready to count, and return the command to run in place of this one."""
        for path in self._folder.iterdir():
            path.unlink()
        if self._tool == CPU_COUNTERS:
            self._counter = CpuCounter.of_commands()
            return command
        return [shutil.which("valgrind") or "valgrind", *callgrind.options(str(self._folder)), "--", *command]

    def finish(self, command: Sequence[str], env: Mapping[str, str], folder: Path | None) -> CommandCount | None:
        """Return the command's count.

        It is None if the program counted its own blocks, since the whole would then hold benchlog's own work too.
        """
        if (self._folder / HAS_BLOCKS).exists():
            return None
        if self._counter:
            total, by_function = self._counter.pause(), None
        else:
            paths = list(self._folder.glob("*.dump*"))
            totals = [callgrind.total_of(path.read_bytes()) for path in paths]
            total = None if None in totals else sum(filter(None, totals))
            by_function = callgrind.snapshot_of(COMMAND, (path.read_bytes() for path in paths))
        if not total:
            raise BenchlogError("its instructions could not be counted; see that it kills none of its own processes.")
        return CommandCount(counter_name(self._tool, _python_of(command, env, folder)), total, by_function)


def _python_of(command: Sequence[str], env: Mapping[str, str], folder: Path | None) -> str:
    """Return the version and build of the Python that the command names, or else of the one on PATH."""
    named = _PYTHON.search(" ".join(command))
    asking = [os.path.expanduser(named[0]) if named else "python3", "-c", "import sys; print(sys.version)"]
    try:
        return subprocess.run(asking, capture_output=True, text=True, env=env, cwd=folder).stdout.strip() or "none"
    except OSError:
        return "none"
