"""What every benchmark shares: scratch folders, child processes, and the verdict on a target."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchlog.record.machine import machine_name


class Targets:
    """Prints each figure beside its target, and exits with 1 if any was missed."""

    def __init__(self, title: str) -> None:
        self._missed = 0
        print(f"\n{title} ({machine_name()}, Python {sys.version.split()[0]})")

    def at_most(self, what: str, figure: float, limit: float) -> None:
        self._judge(what, figure, f"at most {limit:g}", figure <= limit)

    def at_least(self, what: str, figure: float, limit: float) -> None:
        self._judge(what, figure, f"at least {limit:g}", figure >= limit)

    def _judge(self, what: str, figure: float, target: str, is_met: bool) -> None:
        self._missed += not is_met
        print(f"  {'met   ' if is_met else 'MISSED'} {what}: {figure:.3g} ({target})", flush=True)

    def finish(self) -> None:
        sys.exit(int(self._missed > 0))


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    printed: str


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="benchlog-benchmark-") as folder:
        yield Path(folder)


def python(arguments: Sequence[str], env: Mapping[str, str]) -> Usage:
    """Run Python with none of the caller's benchlog settings, so that nothing reaches a real store or server."""
    own = ("BENCHLOG_", "BENCHMARK_LOG", "INFLUXDB_", "TINYBOARD", "GITHUB_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], env=inherited | dict(env), stdout=subprocess.PIPE) as child:
        printed = child.stdout.read().decode() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1, 2) or (child.returncode and not printed):
        sys.exit(f"python {' '.join(arguments)[:80]} failed with status {child.returncode}")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, printed)
