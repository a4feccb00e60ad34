"""Measures what it takes to import each of the project's modules that the tests used, in a new Python."""

import os
import re
import subprocess
import sys
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from benchlog.model.pytest_names import IMPORT, IMPORT_TIME, OWN_LINES, PEAK_MEMORY, is_negligible
from benchlog.record.call_timer import TEST_TIME
from benchlog.record.clock import perf_counter
from benchlog.record.journal import folders
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_MOST_MODULES = 5
_MOST_TRIES, _ENOUGH_SECONDS, _TIMEOUT = 3, 0.15, 120
_OF_TESTS = re.compile(r"_*(tests?|testing|bench(es|marks?)?|conftest)_*|test_.*|.*_test", re.I)
_OF_RECORDING = ("BENCHLOG_PARENT", "BENCHLOG_TURNS", "BENCHMARK_LOG", "TINYBOARD")
# It loads nothing that the module may load too. The time for which other programs had its core is left out.
# That is read within the timed part, or a delay just outside it would be subtracted too.
_MEASURE = """
import sys, time
def figure(file, before, place):
    try:
        with open(file, "rb") as opened:
            return int(opened.read().split(before)[-1].split()[place])
    except OSError:
        return 0
name, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
held, started = figure("/proc/self/status", b"VmRSS:", 0), time.perf_counter()
delay = figure("/proc/self/schedstat", b":", 1)
__import__(name)
delay = figure("/proc/self/schedstat", b":", 1) - delay
seconds = time.perf_counter() - started - delay / 1e9
import os
os.write(1, b"\\n%r %d" % (seconds, 1024 * (figure("/proc/self/status", b"VmHWM:", 0) - held)))
os._exit(0)
"""
_PROFILE = f"""
import sys
name, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from benchlog import WallTimeEvent
with WallTimeEvent({IMPORT!r}):
    __import__(name)
"""


def of_project(test_files: Collection[Path]) -> list[str]:
    """List the top-level modules that are loaded, are the repository's own, and are no part of its tests.

    If there are too many, packages come before single files.
    """
    root = Path(folders.repository_root()).resolve()
    names = [name for name, module in list(sys.modules.items()) if _is_own(name, module, root, test_files)]
    return sorted(names, key=lambda name: ("__path__" not in vars(sys.modules[name]), name))[:_MOST_MODULES]


def _is_own(name: str, module: object, root: Path, test_files: Collection[Path]) -> bool:
    if "." in name or name in sys.stdlib_module_names or name == "__main__" or _OF_TESTS.fullmatch(name):
        return False
    spec = vars(module).get("__spec__") if type(module) is type(sys) else None
    if not (spec and spec.name == name and spec.has_location):
        return False
    path = Path(spec.origin).resolve()
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):  # It may be there by "pip install .".
        return any((folder / name / "__init__.py").is_file() for folder in (root, root / "src"))
    is_inside = path.is_relative_to(root) and path not in test_files
    return is_inside and not any(map(_OF_TESTS.fullmatch, path.relative_to(root).parent.parts))


def can_find(module: str) -> bool:
    return module in sys.modules or (module.isidentifier() and find_spec(module) is not None)


def record(module: str) -> None:
    """Record the module's import under the current label. A small figure is recorded only in a side of a pair."""
    command = [sys.executable, "-c", _MEASURE, module, *sys.path]
    env = {name: value for name, value in os.environ.items() if name not in _OF_RECORDING}
    if os.environ.get("BENCHLOG_PROFILE") == IMPORT:
        subprocess.run([sys.executable, "-c", _PROFILE, *command[3:]], stdin=subprocess.DEVNULL, timeout=_TIMEOUT)
        return
    if "PYTHONPROFILEIMPORTTIME" in env:  # The lines of pytest's own imports stand around the child's.
        os.write(2, f"\n{OWN_LINES}\n".encode())
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, timeout=_TIMEOUT)
        os.write(2, f"\n{OWN_LINES}\n".encode())
        return
    samples: list[dict[str, float]] = []
    enough = min(_ENOUGH_SECONDS, _MOST_TRIES * float(os.environ.get(TEST_TIME, "1")))
    while len(samples) < _MOST_TRIES and sum(sample[IMPORT_TIME] for sample in samples) < enough:
        if recorder.turns_address:
            recorder.take_turn(IMPORT_TIME)
        if (sample := _sample(command, env, module)) is None:
            return
        samples.append(sample)
        if not any(map(is_wanted, sample, sample.values())):
            return
    for name in samples[0]:
        # A busy machine makes some tries far slower, and none faster. One stray pair would cost ten more.
        if is_wanted(name, least := min(sample[name] for sample in samples)):
            add_sample(name, IMPORT, least)


def add_sample(metric: str, event: str, value: float) -> None:
    unit, kind = ("B", "total_memory") if metric == PEAK_MEMORY else ("s", "wall")
    if channel := recorder.channel("metric", metric, unit=unit, better="lower", event=event, measures=kind, warmup="0"):
        recorder.sample(channel, perf_counter(), value)


def is_wanted(metric: str, value: float) -> bool:
    """Say whether to record a figure. A side records each, since the other side's may be the large one."""
    return TEST_TIME in os.environ or not is_negligible(recorder.label, metric, value)


def _sample(command: list[str], env: dict[str, str], module: str) -> dict[str, float] | None:
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
        done.check_returncode()
        seconds, size = map(float, done.stdout.rpartition(b"\n")[2].split())
    except (OSError, ValueError, subprocess.SubprocessError):
        tell(f'"import {module}" does not work by itself, so its time and memory are not measured.')
        return None
    memory = {PEAK_MEMORY: max(size, 4096)} if sys.platform == "linux" else {}
    return {IMPORT_TIME: max(seconds, 1e-6), **memory}
